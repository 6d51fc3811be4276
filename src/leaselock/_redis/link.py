"""The pipelined connection that carries commands."""

import asyncio
from collections import deque
from collections.abc import Iterable
from typing import Any, Protocol

from hiredis import ReplyError

from leaselock._redis.call import Call, RedisFailure, pack
from leaselock._redis.endpoint import Endpoint
from leaselock._redis.pipe import Pipe
from leaselock._redis.script import SCRIPTS


class LinkOwner(Protocol):
    def link_opened(self, link: "Link") -> None: ...
    def link_drained(self, link: "Link") -> None: ...
    def link_returned(self, link: "Link", calls: Iterable[Call], *, fatal: bool) -> None: ...
    def link_refused(self, link: "Link", call: Call, error: str) -> None: ...


class Probe(Call):
    """A question for one server, which is never routed or sent again."""

    __slots__ = ()


class Link(Pipe[Call]):
    _also_awaited = ""

    def __init__(self, endpoint: Endpoint, patience: float, owner: LinkOwner | None = None):
        super().__init__(endpoint, patience)
        self.reloading = False
        """The server forgot its scripts. New calls wait, so that none overtakes a refused one."""
        self._owner = owner
        self._known_scripts: set[object] = set()
        self._early: list[Probe] = []

    @property
    def usable(self) -> bool:
        return self.wire is not None and not self.reloading

    def send(self, call: Call, more: bool = False) -> None:
        command = call.command
        if command[0] == b"EVALSHA" and command[1] not in self._known_scripts:
            self._known_scripts.add(command[1])
            command = (b"EVAL", SCRIPTS[command[1]].source, *command[2:])
        self._write(pack(command), call, more)

    def ask(self, *command: bytes | int) -> asyncio.Future[Any]:
        """The future gets the reply, or a `RedisFailure` as its result."""
        probe = Probe(b"", command)
        if self.wire is None:
            self._early.append(probe)
        else:
            self._send_probe(probe)
        return probe.future

    def close(self) -> None:
        super().close()
        self._fail_early()

    def _send_probe(self, probe: Probe) -> None:
        self.send(probe)

    def _on_open(self) -> None:
        self._known_scripts.clear()
        early, self._early = self._early, []
        for probe in early:
            self._send_probe(probe)
        if self._owner is not None:
            self._owner.link_opened(self)

    def _on_replies(self, replies: list[Any]) -> None:
        pending, wire = self.pending, self.wire
        for reply in replies:
            if self.wire is not wire:  # an earlier reply made us drop the connection
                return
            if type(reply) is ReplyError:
                self._on_error(pending.popleft(), str(reply))
            else:
                pending.popleft().reply(reply)
        if self.reloading and not pending and self._owner is not None:
            self.reloading = False
            self._owner.link_drained(self)

    def _on_error(self, call: Call, error: str) -> None:
        if error.startswith("NOSCRIPT"):
            self.reloading = True
            self._known_scripts.clear()
        if isinstance(call, Probe) or self._owner is None:
            passing = error.startswith(("LOADING", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "NOAUTH"))
            call.fail(RedisFailure(f"{self.endpoint} answered: {error}", transient=passing))
        else:
            self._owner.link_refused(self, call, error)
        if error.startswith("NOAUTH"):
            self.drop("authentication required", fatal=not self.endpoint.has_login)

    def _on_down(self, unanswered: deque[Call], *, fatal: bool) -> None:
        self.reloading = False
        self._fail_early()
        for call in unanswered:
            call.in_doubt = True
        self._hand_back(unanswered, fatal=fatal)

    def _hand_back(self, calls: Iterable[Call], *, fatal: bool) -> None:
        routed = []
        for call in calls:
            if isinstance(call, Probe):
                call.fail(RedisFailure(self.trouble))
            else:
                routed.append(call)
        if self._owner is not None:
            self._owner.link_returned(self, routed, fatal=fatal)

    def _fail_early(self) -> None:
        early, self._early = self._early, []
        for probe in early:
            probe.fail(RedisFailure(self.trouble))

    def fail_overdue(self, clock: float) -> None:
        """Fail calls that are out of time, unless replies are still flowing."""
        if self._silence == 0:
            return
        overdue = [c for c in self.pending if not isinstance(c, Probe) and c.deadline <= clock]
        if overdue:
            ignored, gone = Probe(b"", ()), set(overdue)
            self.pending = deque(ignored if call in gone else call for call in self.pending)
            for call in overdue:
                call.in_doubt = True
                call.fail(RedisFailure(f"no answer from {self.endpoint}{self._also_awaited}"))

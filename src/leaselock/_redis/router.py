"""Takes each call to the master of its key, and rides out outages and moves on the way."""

import asyncio
import contextvars
import logging
import re
from collections.abc import Callable
from operator import attrgetter
from time import monotonic
from typing import Any, Literal

from leaselock._redis.atlas import Atlas
from leaselock._redis.call import Call, Command, RedisFailure, Role
from leaselock._redis.endpoint import Target
from leaselock._redis.intake import Intake
from leaselock._redis.node import Node
from leaselock._redis.script import without_spare_keys

logger = logging.getLogger("leaselock")

Replicas = int | Literal["auto"]

# Before Redis 7, an error inside a script is wrapped, with a dash before its code.
_PASSING = re.compile(
    r"(^|-)(NOSCRIPT|NOAUTH|LOADING|BUSY|READONLY|MASTERDOWN|CLUSTERDOWN|NOREPLICAS)\b"
)
_MIGRATING = re.compile(r"^TRYAGAIN|non local key|during rehashing|cluster is down")
_MIGRATION_RETRY = 0.01


class Router:
    def __init__(
        self,
        target: Target,
        *,
        timeout: float,
        patience: float,
        replicas: Replicas,
        on_reconnect: Callable[[], None],
    ) -> None:
        """A call fails after `timeout`; a connection is replaced after `patience` of silence."""
        self.patience = patience
        self.replicas = replicas
        self.timeout = timeout
        self.on_reconnect = on_reconnect
        self.clustered: bool | None = None
        """Unknown until the first survey."""
        self.atlas = Atlas(self, target)
        self.channels = self.atlas.channels
        self.intake = Intake(self.submit, self.atlas.node_for)
        self._loop = asyncio.get_running_loop()
        self._parked: list[Call] = []
        self._warned: set[str] = set()
        self._retrying: asyncio.TimerHandle | None = None
        # Runs only while the loop does, so that a blocked loop is not taken for a silent server.
        self._clock = 0.0
        self._tick_length = min(0.1, patience / 5)
        self._ticker: asyncio.TimerHandle | None = None

    @property
    def busy(self) -> bool:
        """Whether any lock is still being taken, renewed or released."""
        parked = bool(self.intake.waiting) or any(
            call.role is not Role.QUERY for call in self._parked
        )
        return parked or any(node.busy for node in self.atlas.nodes.values())

    def submit(self, call: Call, more: bool = False) -> None:
        """With `more`, another call follows in this pass and should share the write."""
        call.born = call.sent = monotonic()
        call.deadline = self._clock + self.timeout
        call.in_doubt = False
        call.confirmed = True
        node = self.atlas.sole or self.atlas.node_for(call.key)
        if node is not None and node.direct:
            node.link.send(call, more)
        else:
            self._dispatch(call, node, more=more)

    async def call(self, key: bytes, command: Command) -> Any:
        call = Call(key, command)
        self.submit(call)
        answer = await call.future
        if isinstance(answer, RedisFailure):
            raise answer
        return answer

    def close(self) -> None:
        """Drop every connection. A later `submit` opens them again."""
        for timer in (self._ticker, self._retrying):
            if timer is not None:
                timer.cancel()
        self._ticker = self._retrying = None
        self.atlas.close()
        self._parked += self.intake.waiting
        self.intake.waiting.clear()
        self._fail_parked(lambda call: True, RedisFailure("the client is closed", transient=False))

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("%s", message)

    # Calls that can't be sent yet

    def park(self, call: Call, trouble: str) -> None:
        call.trouble = trouble
        self._parked.append(call)

    def retry(self) -> None:
        self._retrying = None
        calls, self._parked = self._parked, []
        now = monotonic()
        for call in sorted(calls, key=attrgetter("born")):
            call.sent = now
            self._dispatch(call, self.atlas.node_for(call.key))

    def refused(self, node: Node, call: Call, error: str) -> None:
        trouble = f"{node.endpoint} answered: {error[:300]!r}"
        migrating = _MIGRATING.search(error)
        if migrating and not error.startswith(("TRYAGAIN", "CLUSTERDOWN")):
            call.in_doubt = True  # the script stopped part-way
        if error.startswith(("MOVED ", "ASK ")) and self.clustered:
            successor = self.atlas.follow(node, error)
            if call.deadline <= self._clock:
                call.fail(RedisFailure(trouble))
            else:
                self._dispatch(call, successor, asking=error.startswith("ASK"))
        elif (migrating or error.startswith("NOPERM")) and (
            lean := without_spare_keys(call.command)
        ):
            call.command = lean
            self._dispatch(call, self.atlas.node_for(call.key))
        elif migrating:
            self.park(call, trouble)
            if self._retrying is None:
                self._retrying = self._loop.call_later(_MIGRATION_RETRY, self.retry)
        elif _PASSING.search(error):
            self.park(call, trouble)
        else:
            if error.startswith(("MOVED", "CROSSSLOT")):
                trouble += "; on a cluster the user needs the right +cluster|slots"
            call.fail(RedisFailure(trouble, transient=False))

    def _dispatch(
        self, call: Call, node: Node | None, *, more: bool = False, asking: bool = False
    ) -> None:
        if self._ticker is None:
            self._schedule_tick()
            self.atlas.open()
        call.confirmed = True
        trouble = node.offer(call, more=more, asking=asking) if node else self.atlas.trouble
        if trouble:
            self.park(call, trouble)

    def _fail_parked(
        self, chosen: Callable[[Call], bool], failure: RedisFailure | None = None
    ) -> None:
        calls, self._parked = self._parked, []
        failing: list[Call] = []
        for call in calls:
            (failing if chosen(call) else self._parked).append(call)
        for call in failing:
            call.fail(failure or RedisFailure(call.trouble))

    # What the nodes report

    def node_ready(self, *, reconnected: bool) -> None:
        self.retry()
        if reconnected:
            self.on_reconnect()

    def connection_failed(self, node: Node, trouble: str, *, fatal: bool) -> None:
        if fatal:
            failure = RedisFailure(trouble, transient=False)
            self._fail_parked(lambda call: self.atlas.node_for(call.key) in (node, None), failure)
        self.atlas.survey_soon()

    def channels_forbidden(self) -> None:
        self.warn_once(
            "channels",
            "Redis refuses SUBSCRIBE, so waiters poll. To wake them at once, give the user the "
            "ACL rule: &redisson_* &leaselock_* +subscribe +unsubscribe +publish",
        )

    # The clock

    def _schedule_tick(self) -> None:
        self._ticker = self._loop.call_later(
            self._tick_length, self._tick, monotonic(), context=contextvars.Context()
        )

    def _tick(self, previous: float) -> None:
        self._schedule_tick()
        elapsed = min(monotonic() - previous, 2 * self._tick_length)
        self._clock += elapsed
        self.atlas.tick(elapsed, self._clock)
        self._fail_parked(lambda call: call.withdrawn or call.deadline <= self._clock)
        if self._parked or self.atlas.in_doubt:
            self.retry()
            self.atlas.survey_soon()

"""The second link to a master with replicas: each batch on it ends with one WAIT.

WAIT counts only writes made on its own connection, and blocks whatever follows it there. That is
why grants and renewals come here, and releases stay on the first link.
"""

from collections import deque
from typing import Any, Protocol

from leaselock._redis.call import Call
from leaselock._redis.endpoint import Endpoint
from leaselock._redis.link import Link, LinkOwner, Probe

_LARGEST_BATCH = 256


class Master(LinkOwner, Protocol):
    reports_replicas: bool

    def confirmations_needed(self, call: Call) -> int: ...
    def still_master(self, report: object) -> bool: ...
    def cannot_wait(self, error: str) -> None: ...


class ConfirmingLink(Link):
    _also_awaited = " or its replicas"

    def __init__(self, endpoint: Endpoint, patience: float, master: Master) -> None:
        super().__init__(endpoint, patience, master)
        self.queued: deque[Call] = deque()
        self._master = master
        self._needs: list[int] = []
        self._replies: list[Any] = []

    def enqueue(self, call: Call) -> None:
        if not self.queued and not self.pending:
            self._loop.call_soon(self._send_batch)
        self.queued.append(call)

    def _send_probe(self, probe: Probe) -> None:
        self.enqueue(probe)

    def _send_batch(self) -> None:
        """One batch at a time, or a stalled replica's timeouts would add up."""
        if self.pending or not self.queued or self.wire is None:
            return
        batch = [self.queued.popleft() for _ in range(min(len(self.queued), _LARGEST_BATCH))]
        self._needs = [self._master.confirmations_needed(call) for call in batch]
        wait = (b"WAIT", max(self._needs), max(1, int(self._patience * 500)))
        report = (b"INFO", b"replication") if self._master.reports_replicas else (b"PING",)
        for call in (*batch, Probe(b"", wait), Probe(b"", report)):
            self.send(call, more=True)
        self.flush()

    def _on_replies(self, replies: list[Any]) -> None:
        self._replies += replies
        if len(self._replies) < len(self.pending):
            return
        replies, self._replies = self._replies, []
        acknowledged, report = replies[-2:]
        if not isinstance(acknowledged, int):
            self._master.cannot_wait(str(acknowledged))
            acknowledged = 0
        if not self._master.still_master(report):
            acknowledged = -1
        for call, need in zip(self.pending, self._needs, strict=False):
            call.confirmed = acknowledged >= need
        super()._on_replies(replies)
        self._send_batch()

    def _on_error(self, call: Call, error: str) -> None:
        super()._on_error(call, error)
        if self.reloading:  # those behind must not overtake it
            self._hand_back_queued()

    def _on_down(self, unanswered: deque[Call], *, fatal: bool) -> None:
        self._replies = []
        super()._on_down(unanswered, fatal=fatal)
        self._hand_back_queued()

    def _hand_back_queued(self) -> None:
        queued, self.queued = self.queued, deque()
        self._hand_back(queued, fatal=False)

    def fail_overdue(self, clock: float) -> None:
        super().fail_overdue(clock)
        oldest = next((call for call in self.queued if not isinstance(call, Probe)), None)
        if oldest is not None and self._silence and oldest.deadline <= clock:
            self._hand_back_queued()

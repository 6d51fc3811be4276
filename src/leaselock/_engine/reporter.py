"""Events for `on_event`, and warnings for the log."""

import asyncio
import logging
import weakref
from collections.abc import Callable
from contextvars import ContextVar
from time import monotonic
from typing import Any

from leaselock._engine.entry import Entry
from leaselock._engine.ledger import Ledger
from leaselock._engine.tenure import CLOSED, LEASE_OVER
from leaselock._errors import quoted
from leaselock._events import EventType, LockEvent

logger = logging.getLogger("leaselock")

Hook = Callable[[LockEvent], object]

lineage: ContextVar[tuple[weakref.ref[Any], ...]] = ContextVar("leaselock_lineage", default=())
"""The current task and those that spawned it. It serves one warning, and never gives ownership."""

_PARENT_WARNING_AFTER = 2.0
_WARNINGS_PER_SECOND = 20
_CAPACITY_WARNINGS_KEPT = 1000


def extend_lineage(task: weakref.ref[Any]) -> tuple[weakref.ref[Any], ...]:
    lineage.set(tasks := (task, *lineage.get()[:7]))
    return tasks


class Reporter:
    def __init__(self, hook: Hook | None, ledger: Ledger) -> None:
        self.hook = hook
        self._ledger = ledger
        self._second = 0
        self._warnings = 0
        self._other_capacity: dict[bytes, None] = {}

    def emit(self, what: EventType, entry: Entry, since: float, reason: str | None = None) -> None:
        if self.hook is not None:
            event = LockEvent(what, entry.name, entry.terms.kind.label, monotonic() - since, reason)
            try:
                self.hook(event)
            except Exception:
                self._warn(entry, "the on_event hook raised", exc_info=True)

    def lost(self, entry: Entry, reason: str) -> None:
        self.emit("lost", entry, entry.started, reason)
        left_to_run_out = entry.lease is not None and entry.block is None
        if not (left_to_run_out and reason in (LEASE_OVER, CLOSED)):
            self._warn(entry, f"lost: {reason}")

    def renewal_failed(self, entry: Entry, reason: str) -> None:
        self.emit("renewal_failed", entry, entry.started, reason)
        self._warn(entry, f"renewal failed and will be tried again: {reason}")

    def forgotten(self, entry: Entry) -> None:
        self._warn(entry, "its task ended without releasing it, so it is left to expire")

    def other_capacity(self, entry: Entry, stored: int) -> None:
        warned, key = self._other_capacity, entry.slot[1]
        if key not in warned:
            warned[key] = None
            if len(warned) > _CAPACITY_WARNINGS_KEPT:
                del warned[next(iter(warned))]
            self._warn(
                entry,
                f"permits={entry.terms.permits} is ignored, since the semaphore is stored with "
                f"{stored}. set_permits changes that",
            )

    def watch_for_own_parent(self, entry: Entry) -> tuple[asyncio.TimerHandle, ...]:
        if len(entry.ancestors) == 1 or not self._parent_holds(entry):
            return ()
        loop = asyncio.get_running_loop()
        return (loop.call_later(_PARENT_WARNING_AFTER, self._warn_of_parent, entry),)

    def _parent_holds(self, entry: Entry) -> bool:
        _, key, owner = entry.slot
        return any(
            (side, key, task) in self._ledger.held
            for side in entry.terms.kind.rivals
            for task in entry.ancestors[1:]
            if task != owner
        )

    def _warn_of_parent(self, entry: Entry) -> None:
        if self._parent_holds(entry):
            self._warn(
                entry,
                f"task {quoted(entry.task_name)} is waiting for the task that spawned it. If that "
                "one waits for it in turn, they are stuck: pass owner=hold.owner to share the hold",
            )

    def _warn(self, entry: Entry, message: str, *, exc_info: bool = False) -> None:
        """One outage can cost 100,000 holds at once; logging them all would stall the loop."""
        if (second := int(monotonic())) != self._second:
            self._second, self._warnings = second, 0
        self._warnings += 1
        if self._warnings <= _WARNINGS_PER_SECOND:
            more = " (further warnings this second are left out)"
            more = more if self._warnings == _WARNINGS_PER_SECOND else ""
            logger.warning("lock %s: %s%s", quoted(entry.name), message, more, exc_info=exc_info)

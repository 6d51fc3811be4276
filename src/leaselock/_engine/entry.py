"""One acquisition, from the call that asks for it to its release."""

import asyncio
import weakref
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

from leaselock._engine.terms import INFINITY, Terms

if TYPE_CHECKING:
    from leaselock._engine.block import Block
    from leaselock._engine.tenure import Tenure

Slot = tuple[str, bytes, Hashable]
"""Side, key and owner."""


class Entry:
    """It refers to its handle and task only weakly, which is how a forgotten lock is noticed."""

    __slots__ = (
        "ancestors",
        "block",
        "cap",
        "ends",
        "handle",
        "lease",
        "loss",
        "name",
        "open",
        "outer",
        "slot",
        "started",
        "task_name",
        "tenure",
        "terms",
        "watchers",
    )

    # Set at the grant.
    tenure: "Tenure"
    started: float
    ends: float
    """The end of its lease, or 0."""
    cap: float

    def __init__(
        self,
        name: str,
        slot: Slot,
        terms: Terms,
        lease: float | None,
        handle: weakref.ref[Any],
        task_name: str,
        outer: "Tenure | None",
        ancestors: tuple[weakref.ref[Any], ...],
    ) -> None:
        self.name = name
        self.slot = slot
        self.terms = terms
        self.lease = lease
        """`None` while the watchdog is to renew it."""
        self.handle = handle
        self.task_name = task_name
        self.outer = outer
        """What its owner held when the call was made: the only thing it may re-enter."""
        self.ancestors = ancestors
        self.open = False
        self.loss: str | None = None
        self.block: Block | None = None
        self.watchers: tuple[asyncio.Future[None], ...] = ()

    def start(self, now: float) -> None:
        self.started = now
        self.ends = 0.0 if self.lease is None else now + self.lease
        max_hold = self.terms.max_hold
        self.cap = INFINITY if max_hold is INFINITY else now + max_hold  # spares each hold a float

    @property
    def task(self) -> asyncio.Task[Any] | None:
        """The owner, if that is a task and still exists."""
        owner = self.slot[2]
        task = owner() if isinstance(owner, weakref.ref) else None
        return task if isinstance(task, asyncio.Task) else None

    @property
    def forgotten(self) -> bool:
        # A Hold refers to its handle, so a dead handle means that both are gone.
        if self.handle() is not None or self.terms.owner is not None:
            return False
        task = self.task
        return task is None or task.done()

    def lose(self, reason: str) -> None:
        self.loss = reason
        for watcher in self.watchers:
            if not watcher.done():
                watcher.set_result(None)

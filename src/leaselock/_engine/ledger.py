"""Which owner has which acquisitions open, lost ones included."""

import asyncio
import weakref
from collections import deque
from collections.abc import Hashable
from contextlib import suppress
from typing import Any

from leaselock._engine.entry import Entry, Slot

_LOSSES_KEPT = 1000


class Ledger:
    def __init__(self) -> None:
        self.held: dict[Slot, list[Entry]] = {}
        self._lost: weakref.WeakKeyDictionary[object, deque[Entry]] = weakref.WeakKeyDictionary()

    def add(self, entry: Entry) -> None:
        if entries := self.held.get(entry.slot):
            entries.append(entry)
        else:
            self.held[entry.slot] = [entry]

    def remove(self, entry: Entry) -> None:
        if entry.loss is not None:
            with suppress(ValueError):
                self._losses(self._keeper(entry)).remove(entry)
            return
        entries = self.held[entry.slot]
        if len(entries) == 1:
            del self.held[entry.slot]
        elif entries[-1] is entry:
            entries.pop()
        else:
            entries.remove(entry)

    def move(self, entry: Entry, owner: Hashable) -> None:
        self.remove(entry)
        entry.slot = (*entry.slot[:2], owner)
        self.add(entry)

    def mark_lost(self, entry: Entry, reason: str) -> None:
        self.remove(entry)
        entry.lose(reason)
        entry.outer = None  # or each lost lease would keep the one before it alive
        self._losses(self._keeper(entry)).append(entry)

    def latest(self, slot: Slot, handle: object, task: asyncio.Task[object] | None) -> Entry | None:
        """What `release` should undo."""
        if entries := self.held.get(slot):
            return entries[-1]
        for keeper in (task, handle):
            for entry in reversed(self._losses(keeper)):
                if entry.open and entry.slot == slot:
                    return entry
        return None

    def _losses(self, keeper: Any) -> deque[Entry]:
        """A lease may never be released, so a loss is kept only as long as its task or handle."""
        empty: deque[Entry] = deque(maxlen=_LOSSES_KEPT)
        if keeper is None:
            return empty
        if isinstance(keeper, asyncio.Task):
            return self._lost.setdefault(keeper, empty)
        # On the handle itself: an entry's owner may refer to it, which would defeat a weak key.
        ledger, losses = getattr(keeper, "_losses", (None, empty))
        if ledger is not self:
            keeper._losses = _, losses = self, empty
        return losses

    @staticmethod
    def _keeper(entry: Entry) -> object:
        return (entry.task if entry.lease is None else None) or entry.handle()

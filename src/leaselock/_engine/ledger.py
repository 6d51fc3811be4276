"""Which owner has which acquisitions open, lost ones included."""

import asyncio
import weakref
from collections import deque
from collections.abc import Hashable
from contextlib import suppress

from leaselock._engine.entry import Entry, Slot

_LOSSES_KEPT = 1000


class Ledger:
    def __init__(self) -> None:
        self.held: dict[Slot, list[Entry]] = {}
        # A lease may never be released, so a loss is kept only as long as its task or handle.
        self._lost: weakref.WeakKeyDictionary[object, deque[Entry]] = weakref.WeakKeyDictionary()

    def add(self, entry: Entry) -> None:
        if entries := self.held.get(entry.slot):
            entries.append(entry)
        else:
            self.held[entry.slot] = [entry]

    def remove(self, entry: Entry) -> None:
        if entry.loss is not None:
            with suppress(KeyError, TypeError, ValueError):
                self._lost[self._keeper(entry)].remove(entry)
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
        if (keeper := self._keeper(entry)) is not None:
            self._lost.setdefault(keeper, deque(maxlen=_LOSSES_KEPT)).append(entry)

    def latest(self, slot: Slot, handle: object, task: asyncio.Task[object] | None) -> Entry | None:
        """What `release` should undo."""
        if entries := self.held.get(slot):
            return entries[-1]
        for keeper in (task, handle):
            for entry in reversed(self._lost.get(keeper, ()) if keeper else ()):
                if entry.open and entry.slot == slot:
                    return entry
        return None

    @staticmethod
    def _keeper(entry: Entry) -> object:
        return (entry.task if entry.lease is None else None) or entry.handle()

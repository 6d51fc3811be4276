"""What a successful acquire returns."""

import asyncio
import weakref
from collections.abc import Coroutine, Hashable
from time import monotonic
from types import TracebackType
from typing import Any, Self

from leaselock._coroutines import SureToStart, awaited
from leaselock._engine.block import Block
from leaselock._engine.engine import Engine
from leaselock._engine.entry import Entry
from leaselock._engine.terms import Duration, check_span
from leaselock._errors import LockError, LockLostError, LockNotHeldError, quoted


class Hold:
    """One acquisition of a lock. Any task of the same event loop may use it."""

    __slots__ = ("__weakref__", "_block", "_engine", "_entries", "_handle", "name")

    def __init__(self, name: str, engine: Engine, entries: list[Entry], handle: object) -> None:
        self.name = name
        self._engine = engine
        self._entries = entries
        self._handle = handle  # while the handle lives, the lock is not taken for forgotten

    @property
    def owner(self) -> Hashable:
        """The owning task, or the `owner=` given. Pass it as `owner=` to share the hold."""
        entry = self._entries[0]
        return entry.task or entry.slot[2]

    @property
    def token(self) -> int | None:
        """The fencing token of a `fenced=True` lock."""
        entry = self._entries[0]
        return entry.tenure.token if entry.terms.kind.fenced else None

    @property
    def tokens(self) -> dict[str, int]:
        """The fencing token of each name, for a fenced multi-lock."""
        return {e.name: e.tenure.token for e in self._entries if e.terms.kind.fenced}

    @property
    def lost(self) -> bool:
        return self._lost_entry() is not None

    def check(self) -> None:
        """Raise `LockLostError` if the lock was lost. It sends nothing."""
        if (entry := self._lost_entry()) is not None:
            raise LockLostError(entry.name, entry.loss or "")
        self._require_open()

    async def wait_lost(self) -> None:
        """Return when the lock is lost, which after a clean release is never."""
        if self.lost:
            return
        watcher = self._own_engine().loop.create_future()
        for entry in self._entries:
            entry.watchers += (watcher,)
        try:
            await watcher
        finally:
            for entry in self._entries:
                entry.watchers = tuple(other for other in entry.watchers if other is not watcher)

    async def extend(self, lease: Duration) -> None:
        """Make the hold last at least `lease` from now, within its `max_hold`."""
        ends = monotonic() + check_span("lease", lease)
        self._own_engine()
        self.check()
        for entry in self._entries:
            entry.ends = max(entry.ends, ends)
        for step in [entry.tenure.sync() for entry in self._entries]:
            if (error := await step.future) is not None:
                raise error

    @awaited
    def release(self) -> Coroutine[Any, Any, None]:
        return SureToStart(self._release())

    async def _release(self) -> None:
        engine = self._own_engine()
        if not any(entry.open for entry in self._entries):
            self._require_open()
        await engine.release_all(self._entries)

    async def __aenter__(self) -> Self:
        """Move the hold to this task, unless it has an `owner=`, and release it at the end."""
        engine, task = self._own_engine(), asyncio.current_task()
        assert task is not None
        self._require_open()
        if self._entries[0].block is not None:
            raise LockError(self.name, "this hold is already in an `async with`")
        if self.lost:
            await self.release()
        for entry in self._entries:
            if entry.terms.owner is None:
                engine.ledger.move(entry, weakref.ref(task))
        self._block = Block(engine, self._entries, task)
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        block = self._block
        del self._block
        await block.leave(exc)

    def __repr__(self) -> str:
        state = "lost" if self.lost else "held" if self._entries[0].open else "released"
        return f"<Hold {quoted(self.name)} {state}>"

    def _lost_entry(self) -> Entry | None:
        for entry in self._entries:
            if entry.open:
                entry.tenure.check()
            if entry.loss is not None:
                return entry
        return None

    def _require_open(self) -> None:
        if not all(entry.open for entry in self._entries):
            raise LockNotHeldError(self.name, "this hold was already released")

    def _own_engine(self) -> Engine:
        if self._engine.loop is asyncio.get_running_loop():
            return self._engine
        error = LockLostError if self._engine.closed else LockError
        raise error(self.name, "this hold belongs to another event loop or process")

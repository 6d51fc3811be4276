"""The handle that every kind of lock is used through."""

import asyncio
import sys
import weakref
from collections.abc import Callable, Coroutine, Iterable
from enum import Enum
from types import TracebackType
from typing import Any, Literal

from leaselock._coroutines import SureToStart, awaited
from leaselock._engine.block import Block
from leaselock._engine.engine import Engine
from leaselock._engine.entry import Entry, Slot
from leaselock._engine.host import Host
from leaselock._engine.open_blocks import OpenBlocks, Opened
from leaselock._engine.query import query
from leaselock._engine.reporter import extend_lineage, lineage
from leaselock._engine.terms import Duration, Terms, check_span, check_wait
from leaselock._errors import LockNotHeldError, LockTimeoutError, LockUnavailableError, quoted
from leaselock._hold import Hold
from leaselock._info import LockInfo, Party
from leaselock._kinds.kind import Kind
from leaselock._redis.call import Command


class _Default(Enum):
    FROM_HANDLE = "from the handle"


_FROM_HANDLE: Literal[_Default.FROM_HANDLE] = _Default.FROM_HANDLE
_Option = Duration | _Default | None
_Task = asyncio.Task[Any]

_NOT_HELD = "the caller does not hold it: it never took it, released it, or let its lease run out"


class BaseLock:
    """Taking and releasing. A handle is cheap, and any number of tasks may share one.

    The methods that depend on who calls are not `async def`, so that they note the calling task
    even when `wait_for` or `gather` runs them in another.
    """

    __slots__ = ("__weakref__", "_host", "_losses", "_open", "_terms", "name")

    name: str
    _host: Host
    _terms: Terms
    _open: Opened | OpenBlocks | None

    def _members(self) -> Iterable[tuple[str, bytes]]:
        """The name and key of each lock that this handle stands for."""
        raise NotImplementedError

    def _new_entries(self, engine: Engine, task: _Task, lease: float | None) -> list[Entry]:
        return [self._new_entry(engine, task, lease, *member) for member in self._members()]

    def _take(
        self, engine: Engine, entries: list[Entry], wait: float | None
    ) -> Coroutine[Any, Any, LockTimeoutError | None]:
        return engine.acquire(entries[0], wait)

    @awaited
    def acquire(
        self, *, wait: _Option = _FROM_HANDLE, lease: _Option = _FROM_HANDLE
    ) -> Coroutine[Any, Any, Hold]:
        """Take the lock, or raise `LockTimeoutError` after `wait`."""
        limit = self._terms.wait if wait is _FROM_HANDLE else check_wait(wait)
        return self._start(limit, self._lease(lease), raises=True)

    @awaited
    def try_lock(
        self, wait: _Option = _FROM_HANDLE, lease: _Option = _FROM_HANDLE
    ) -> Coroutine[Any, Any, Hold | None]:
        """Take the lock, or return `None` after `wait`. With no wait it tries once."""
        limit = self._terms.wait if wait is _FROM_HANDLE else check_wait(wait)
        return self._start(limit or 0.0, self._lease(lease), raises=False)

    @awaited
    def release(self) -> Coroutine[Any, Any, None]:
        """Undo the caller's latest acquisition."""
        return SureToStart(self._release(_calling_task()))

    @awaited
    def is_held(self) -> Coroutine[Any, Any, bool]:
        """Whether the caller holds it, as Redis confirms."""
        return self._is_held(_calling_task())

    @awaited
    def hold_count(self) -> Coroutine[Any, Any, int]:
        """How many of the caller's acquisitions are open, as Redis confirms."""
        return self._hold_count(_calling_task())

    async def __aenter__(self) -> Hold:
        task = asyncio.current_task()
        assert task is not None
        engine, terms = self._host.engine_for(task, self.name), self._terms
        entries = self._new_entries(engine, task, terms.lease)
        if (busy := await self._take(engine, entries, terms.wait)) is not None:
            raise busy
        opened = sys._getframe(1), Block(engine, entries, task)
        if self._open is None:
            self._open = opened
        else:
            self._open = OpenBlocks.including(self._open, opened)
        return Hold(self.name, engine, entries, self)

    def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> Coroutine[Any, Any, None]:
        opened = self._open
        if type(opened) is tuple:
            block, self._open = opened[1], None
        elif isinstance(opened, OpenBlocks):
            block = opened.take(sys._getframe(1), _calling_task())
            self._open = opened or None
        else:
            raise LockNotHeldError(self.name, "no `async with` is open on this handle")
        return block.leave(exc)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {quoted(self.name)}>"

    def _lease(self, lease: _Option) -> float | None:
        if lease is _FROM_HANDLE:
            return self._terms.lease
        return None if lease is None else check_span("lease", lease)

    def _new_entry(
        self, engine: Engine, task: _Task, lease: float | None, name: str, key: bytes
    ) -> Entry:
        terms, caller = self._terms, weakref.ref(task)
        slot = terms.kind.side, key, caller if terms.owner is None else terms.owner
        held = engine.ledger.held.get(slot)
        outer = held[-1].tenure if held else None
        tasks = lineage.get()
        if not tasks or tasks[0] is not caller:
            tasks = extend_lineage(caller)
        return Entry(name, slot, terms, lease, weakref.ref(self), task.get_name(), outer, tasks)

    def _start(
        self, wait: float | None, lease: float | None, *, raises: bool
    ) -> Coroutine[Any, Any, Any]:
        task = _calling_task()
        if task is None:
            return self._start_in_task(wait, lease, raises)
        engine = self._host.engine_for(task, self.name)
        return self._finish(engine, self._new_entries(engine, task, lease), wait, raises)

    async def _start_in_task(self, wait: float | None, lease: float | None, raises: bool) -> Any:
        return await self._start(wait, lease, raises=raises)

    async def _finish(
        self, engine: Engine, entries: list[Entry], wait: float | None, raises: bool
    ) -> Hold | None:
        busy = await self._take(engine, entries, wait)
        if busy is None:
            return Hold(self.name, engine, entries, self)
        if raises:
            raise busy
        return None

    def _slots(self, task: _Task) -> list[Slot]:
        terms = self._terms
        owner = weakref.ref(task) if terms.owner is None else terms.owner
        return [(terms.kind.side, key, owner) for _, key in self._members()]

    async def _release(self, caller: _Task | None) -> None:
        task = caller or running_task()
        engine = self._host.engine_for(task, self.name)
        found = [engine.ledger.latest(slot, self, task) for slot in self._slots(task)]
        entries = [entry for entry in found if entry is not None]
        if len(entries) < len(found) and not any(entry.handle() is self for entry in entries):
            raise LockNotHeldError(self.name, _NOT_HELD)
        await engine.release_all(entries)

    async def _is_held(self, caller: _Task | None) -> bool:
        return await self._hold_count(caller) > 0

    async def _hold_count(self, caller: _Task | None) -> int:
        task = caller or running_task()
        held, slots = self._host.engine_for(task, self.name).ledger.held, self._slots(task)
        tenures = {entry.tenure for slot in slots for entry in held.get(slot, ())}
        for step in [tenure.sync(confirm=False) for tenure in tenures if tenure.check()]:
            if isinstance(error := await step.future, LockUnavailableError):
                raise error
        return min(len(held.get(slot, ())) for slot in slots)

    async def _query(self, name: str, key: bytes, ask: Callable[[Kind], Command]) -> Any:
        engine = self._host.engine_for(running_task(), name)
        return await query(engine, name, key, self._terms.kind, ask)


class Lock(BaseLock):
    """A handle on one name. `LockClient.lock` makes it."""

    __slots__ = ("_key",)

    def __init__(self, host: Host, name: str, key: bytes, terms: Terms) -> None:
        self.name = name
        self._host = host
        self._key = key
        self._terms = terms
        self._open = None

    def _members(self) -> Iterable[tuple[str, bytes]]:
        return ((self.name, self._key),)

    def _new_entries(self, engine: Engine, task: _Task, lease: float | None) -> list[Entry]:
        return [self._new_entry(engine, task, lease, self.name, self._key)]

    async def is_locked(self) -> bool:
        """Whether anyone holds it."""
        return await self.remaining() is not None

    async def remaining(self) -> float | None:
        """Seconds until it expires unless renewed, or `None` if nobody holds it."""
        _, ms, holds, *_ = await self._inspect(full=False)
        return ms / 1000 if holds else None

    async def info(self) -> LockInfo:
        """Who holds it, and who is known to be waiting."""
        found, ms, holds, holders, waiters, capacity = await self._inspect(full=True)
        counts = zip(holders[::2], holders[1::2], strict=True)
        return LockInfo(
            name=self.name,
            kind=found.decode(),
            holders=tuple(Party.parse(holder, int(count)) for holder, count in counts),
            waiters=tuple(Party.parse(waiter) for waiter in waiters),
            ttl=ms / 1000 if holds else None,
            permits=capacity if found == b"semaphore" else None,
        )

    async def force_release(self, *, only: Iterable[Party] | None = None) -> bool:
        """Break the lock, whoever holds it, and say whether anyone did.

        With `only`, such as the `holders` of an earlier `info`, any later hold is left alone.
        """
        if only is None:
            # Naming the holders keeps a resent command from breaking their successor.
            only = (await self.info()).holders
        parties = list(only)
        if not all(isinstance(party, Party) for party in parties):
            raise TypeError("only takes Party records, such as the holders of info()")
        ids = [party.raw_id for party in parties] or [b""]
        return bool(await self._query(self.name, self._key, lambda kind: kind.force(*ids)))

    async def _inspect(self, *, full: bool) -> Any:
        return await self._query(self.name, self._key, lambda kind: kind.inspect(full))


def _calling_task() -> _Task | None:
    try:
        return asyncio.current_task()
    except RuntimeError:  # as in asyncio.run(lock.try_lock())
        return None


def running_task() -> _Task:
    task = asyncio.current_task()
    assert task is not None
    return task

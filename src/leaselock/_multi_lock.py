"""The handle of several locks taken together."""

from collections.abc import Coroutine, Iterable
from typing import Any

from leaselock._engine.engine import Engine
from leaselock._engine.entry import Entry
from leaselock._engine.host import Host
from leaselock._engine.multi import acquire_all
from leaselock._engine.terms import Terms
from leaselock._errors import LockTimeoutError
from leaselock._info import LockInfo
from leaselock._lock import BaseLock, Lock


class MultiLock(BaseLock):
    """All of its names or none. `LockClient.multi_lock` makes it."""

    __slots__ = ("_sorted",)

    def __init__(self, host: Host, keys: dict[str, bytes], terms: Terms) -> None:
        self._sorted = sorted(keys.items())
        self.name = ", ".join(self.names)
        self._host = host
        self._terms = terms
        self._open = None

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(name for name, _ in self._sorted)

    async def is_locked(self) -> bool:
        """Whether anyone holds any of its names."""
        return await self.remaining() is not None

    async def remaining(self) -> float | None:
        """Seconds until the first held name expires, or `None` if none is held."""
        spans = [await lock.remaining() for lock in self._locks()]
        return min((span for span in spans if span is not None), default=None)

    async def info(self) -> tuple[LockInfo, ...]:
        """One record for each of `names`."""
        return tuple([await lock.info() for lock in self._locks()])

    async def force_release(self) -> bool:
        """Break every name, and say whether any was held."""
        broken = [await lock.force_release() for lock in self._locks()]
        return any(broken)

    def _locks(self) -> list[Lock]:
        return [Lock(self._host, name, key, self._terms) for name, key in self._sorted]

    def _members(self) -> Iterable[tuple[str, bytes]]:
        return self._sorted

    def _take(
        self, engine: Engine, entries: list[Entry], wait: float | None
    ) -> Coroutine[Any, Any, LockTimeoutError | None]:
        return acquire_all(engine, entries, wait)

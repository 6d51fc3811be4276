"""The handle of a semaphore."""

from leaselock._engine.query import query
from leaselock._kinds.semaphore import Permits
from leaselock._lock import Lock, running_task

_MOST_PERMITS = 2**31 - 1  # Redisson reads the count as a Java int


def check_permits(permits: int, *, least: int) -> int:
    if isinstance(permits, bool) or not isinstance(permits, int):
        raise TypeError(f"permits must be an int, not {type(permits).__name__}")
    if not least <= permits <= _MOST_PERMITS:
        raise ValueError(f"permits must be from {least} to {_MOST_PERMITS}, not {permits}")
    return permits


class Semaphore(Lock):
    """Each acquisition takes one permit. `LockClient.semaphore` makes it."""

    __slots__ = ()

    async def available(self) -> int:
        """How many permits are free."""
        found, _, holds, _, _, stored = await self._inspect(full=False)
        capacity: int = stored if found == b"semaphore" else self._terms.permits
        return max(0, capacity - int(holds))

    async def set_permits(self, permits: int) -> None:
        """Change the capacity for everyone. Holders beyond it keep their permits; 0 admits none."""
        check_permits(permits, least=0)
        engine = self._host.engine_for(running_task(), self.name)
        await query(engine, self.name, self._key, Permits, lambda kind: kind.set_permits(permits))

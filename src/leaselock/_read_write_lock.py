"""The handle of a read-write lock."""

from dataclasses import dataclass

from leaselock._info import LockInfo
from leaselock._lock import Lock


@dataclass(frozen=True, slots=True)
class ReadWriteLock:
    """Many readers or one writer. `LockClient.read_write_lock` makes it."""

    name: str
    read: Lock
    write: Lock

    async def info(self) -> LockInfo:
        """Who holds either side, and who is known to be waiting."""
        return await self.write.info()

"""An asyncio distributed lock on Redis that Java's Redisson can share."""

from leaselock._client import LockClient
from leaselock._errors import (
    LockError,
    LockLostError,
    LockNotHeldError,
    LockTimeoutError,
    LockUnavailableError,
)
from leaselock._events import LockEvent
from leaselock._hold import Hold
from leaselock._info import LockInfo, Party
from leaselock._lock import Lock
from leaselock._multi_lock import MultiLock
from leaselock._read_write_lock import ReadWriteLock
from leaselock._semaphore import Semaphore

__all__ = [
    "Hold",
    "Lock",
    "LockClient",
    "LockError",
    "LockEvent",
    "LockInfo",
    "LockLostError",
    "LockNotHeldError",
    "LockTimeoutError",
    "LockUnavailableError",
    "MultiLock",
    "Party",
    "ReadWriteLock",
    "Semaphore",
]

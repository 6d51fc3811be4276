"""Who holds a lock, and the owner ids that carry the answer."""

import os
import re
import secrets
import socket
from dataclasses import dataclass, field
from datetime import UTC, datetime
from time import time_ns

_OWNER_ID = re.compile(r"py:\d+:(\d+):([^:]*):(.*):(\d{1,17})(?::write)?", re.DOTALL)


class Identity:
    """Makes one client's owner ids: `py:<client>:<pid>:<host>:<task>:<microseconds>`.

    The id is all that Redis stores about a holder, so describing one costs no extra command.
    """

    def __init__(self) -> None:
        # Decimal and below 2**63, because Redisson reads every message as a Java long.
        self.client = b"%d" % (10**18 + secrets.randbelow(8 * 10**18))
        host = socket.gethostname().replace(":", "-")
        self._process = f"py:{self.client.decode()}:{os.getpid()}:{host}"
        self._latest = 0

    def new_id(self, task_name: str) -> bytes:
        stamp = time_ns() // 1000
        self._latest = stamp = stamp if stamp > self._latest else self._latest + 1
        return f"{self._process}:{task_name[:100]}:{stamp}".encode("utf-8", "replace")

    def made(self, owner_id: bytes) -> bool:
        return owner_id.startswith(b"py:%b:" % self.client)

    def process_id(self, role: str) -> bytes:
        """The id under which all of this client's waiters in one role take their turn."""
        return f"{self._process}:{role}:0".encode("utf-8", "replace")


@dataclass(frozen=True, slots=True)
class Party:
    """A holder or a waiter. Anyone but leaselock has only an `id`."""

    id: str
    host: str | None = None
    pid: int | None = None
    task: str | None = None
    since: datetime | None = None
    """By the party's own clock."""
    count: int = 0
    """How many times it holds the lock: 0 for a waiter."""
    raw_id: bytes = field(default=b"", repr=False)
    """The id as stored. A Java semaphore permit's is not text, so its `id` is in hex."""

    @classmethod
    def parse(cls, raw: bytes, count: int = 0) -> "Party":
        text = raw.decode(errors="replace")
        match = _OWNER_ID.fullmatch(text)
        if match is None:
            return cls(raw.hex() if "\ufffd" in text else text, count=count, raw_id=raw)
        pid, host, task, stamp = match.groups()
        if stamp == "0":
            return cls(text, host, int(pid), count=count, raw_id=raw)
        since = datetime.fromtimestamp(int(stamp) / 1e6, UTC)
        return cls(text, host, int(pid), task, since, count, raw)

    def __str__(self) -> str:
        if self.host is None:
            return repr(self.id[:200])
        process = f"pid {self.pid} on {self.host!r}"
        return process if self.task is None else f"task {self.task!r} of {process}"


@dataclass(frozen=True, slots=True)
class LockInfo:
    """A lock as Redis had it at one moment."""

    name: str
    kind: str
    """`lock`, `read`, `write`, `semaphore`, `set-nx` (another library's lock) or `free`."""
    holders: tuple[Party, ...]
    waiters: tuple[Party, ...]
    """In order: each waiter of a fair lock, and each waiting leaselock process of the others."""
    ttl: float | None
    """Seconds until the last hold ends unless renewed; `None` when nobody holds it."""
    permits: int | None = None
    """A semaphore's capacity."""

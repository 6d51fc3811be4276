"""Finding locks among other keys, and telling them from users' data."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from fnmatch import translate

from leaselock import Lock, LockClient, LockError, LockInfo, LockUnavailableError, Party
from leaselock.cli._deployment import LEASES_SUFFIX, Deployment, Master, RedisFailure

# Keys that one SCAN looks at: about a millisecond of Redis's time.
_BATCH = 1000
_JAVA_THREAD = re.compile(rb"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}:-?\d+(:write)?")
_JAVA_PERMIT = re.compile(rb"[0-9a-f]{32}|.{16}", re.DOTALL)


def handle_for(locks: LockClient, name: str, kind: str) -> Lock:
    if kind == "semaphore":
        return locks.semaphore(name, 1)
    if kind in ("read", "write"):
        both = locks.read_write_lock(name)
        return both.read if kind == "read" else both.write
    return locks.lock(name)


async def look_up(deployment: Deployment, name: str) -> LockInfo:
    """Whichever kind of lock has this name. Anything else there raises `LockError`."""
    deployment.locks.lock(name)  # checks the name
    (kind,) = await deployment.identify([name.encode()])
    if isinstance(kind, RedisFailure):
        raise kind
    return await _describe(deployment.locks, name, kind)


async def _describe(locks: LockClient, name: str, kind: str) -> LockInfo:
    info = await handle_for(locks, name, kind).info()
    if not all(_is_owner(holder, info.kind) for holder in info.holders):
        raise LockError(name, "its key holds data that is not a lock; it was left as it is")
    return info


def _is_owner(party: Party, kind: str) -> bool:
    """A cart such as {"sku:42": 1} with a TTL differs from a lock only by the form of the id."""
    java = _JAVA_PERMIT if kind == "semaphore" else _JAVA_THREAD
    return party.host is not None or java.fullmatch(party.raw_id) is not None


class Search:
    """One pass over every master for the held locks whose names match a shell glob."""

    def __init__(
        self, deployment: Deployment, pattern: str, on_progress: Callable[[float, int], None]
    ) -> None:
        """`on_progress` gets the fraction done and the number found."""
        self.forbidden = 0
        """Keys that might be locks, but that the ACL user may not read."""
        self._deployment = deployment
        self._on_progress = on_progress
        # Redis gets only the literal start: its globs work on bytes, and a bad one can stall it.
        self._start = re.split(r"[*?\[]", pattern)[0].replace("\\", "\\\\").encode()
        self._matches = re.compile(translate(pattern)).match
        self._found: dict[str, LockInfo] = {}
        self._scanned = 0
        self._total = 1

    async def run(self) -> list[LockInfo]:
        masters = await self._deployment.masters()
        sizes = [await master.ask(b"DBSIZE") for master in masters]
        self._total += 2 * sum(size for size in sizes if isinstance(size, int))
        await asyncio.gather(*map(self._search, masters))
        return [self._found[name] for name in sorted(self._found)]

    async def _search(self, master: Master) -> None:
        await self._scan(master, b"hash", self._start + b"*", lambda key: {key})
        await self._scan(master, b"zset", b"*" + LEASES_SUFFIX, self._deployment.semaphore_keys)

    async def _scan(
        self, master: Master, of_type: bytes, glob: bytes, lock_keys: Callable[[bytes], set[bytes]]
    ) -> None:
        cursor = b"0"
        while True:
            page = await master.ask(
                b"SCAN", cursor, b"MATCH", glob, b"COUNT", _BATCH, b"TYPE", of_type
            )
            if isinstance(page, RedisFailure):
                raise page
            cursor, keys = page
            await self._examine(self._names([each for key in keys for each in lock_keys(key)]))
            self._scanned += _BATCH
            self._on_progress(min(self._scanned / self._total, 1), len(self._found))
            if cursor == b"0":
                return

    def _names(self, keys: list[bytes]) -> list[str]:
        names = []
        for key in keys:
            with suppress(ValueError):  # not text, or no lock's name
                if self._matches(name := key.decode()):
                    names.append(self._deployment.locks.lock(name).name)
        return names

    async def _examine(self, names: list[str]) -> None:
        likely = []
        kinds = await self._deployment.identify([name.encode() for name in names])
        for name, kind in zip(names, kinds, strict=True):
            if isinstance(kind, RedisFailure):
                if not re.search(r"NOPERM.* keys?\b", str(kind)):
                    raise kind
                self.forbidden += 1
            elif kind in ("lock", "read", "write", "semaphore"):
                likely.append((name, kind))
        await asyncio.gather(*(self._record(name, kind) for name, kind in likely))

    async def _record(self, name: str, kind: str) -> None:
        try:
            info = await _describe(self._deployment.locks, name, kind)
        except LockUnavailableError:
            raise
        except LockError:
            return
        if info.holders:
            self._found[name] = info

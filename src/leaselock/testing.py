"""Test code that uses leaselock, with no server and no sleeps. It needs the `testing` extra."""

import asyncio
import copy
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from time import time
from typing import Any

from anyio.from_thread import start_blocking_portal

from leaselock._client import LockClient
from leaselock._engine.entry import Entry
from leaselock._engine.host import Host
from leaselock._engine.terms import Terms
from leaselock._errors import LockLostError, LockNotHeldError, quoted
from leaselock._hold import Hold
from leaselock._info import Party
from leaselock._kinds.semaphore import LEASES_SUFFIX
from leaselock._lock import BaseLock, Lock
from leaselock._redis.endpoint import read_target

try:
    import fakeredis
    import lupa  # type: ignore[import-untyped, unused-ignore]  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'leaselock.testing needs the testing extra: pip install ".[testing]"', name=error.name
    ) from error

__all__ = ["FakeLockClient", "assert_nothing_held", "held_elsewhere", "lose", "use_fake_redis"]


def _empty_redis() -> fakeredis.FakeAsyncRedis:
    return fakeredis.FakeAsyncRedis(server=fakeredis.FakeServer())


class FakeLockClient(LockClient):
    """The real engine and scripts on an empty fakeredis. The options are `LockClient`'s."""

    def __init__(self, **options: Any) -> None:
        super().__init__(_empty_redis(), **options)


@contextmanager
def use_fake_redis(locks: LockClient) -> Iterator[LockClient]:
    """Point an existing client at an empty fakeredis for the length of the block.

    Its handles and `@locks.locked` functions follow, which replacing the client can't achieve.
    """
    host = locks._host
    real = vars(host)
    host.__dict__ = vars(Host(replace(host.settings, target=read_target(_empty_redis()))))
    try:
        yield locks
    finally:
        engine, host.__dict__ = host._engine, real
        if engine is not None and not engine.closed and not engine.loop.is_closed():
            engine.loop.call_soon_threadsafe(lambda: engine.loop.create_task(engine.close()))


class held_elsewhere:
    """Hold a handle's lock as another process would, in `async with` or in plain `with`.

    Of a semaphore it holds one permit. If the lock is busy it raises `LockTimeoutError`.
    """

    def __init__(self, lock: BaseLock) -> None:
        self._lock = _require_handle(lock)
        self._open: list[Any] = []

    async def __aenter__(self) -> Hold:
        holding = _hold_as_another_process(self._lock)
        hold = await holding.__aenter__()
        self._open.append(holding)
        return hold

    async def __aexit__(self, *error: object) -> None:
        await self._open.pop().__aexit__(None, None, None)

    def __enter__(self) -> Hold:
        holding = _in_own_thread(_hold_as_another_process(self._lock))
        hold = holding.__enter__()
        self._open.append(holding)
        return hold

    def __exit__(self, *error: object) -> None:
        self._open.pop().__exit__(None, None, None)


@asynccontextmanager
async def _hold_as_another_process(lock: BaseLock) -> AsyncIterator[Hold]:
    twin = copy.copy(lock)
    twin._host = Host(replace(lock._host.settings, on_event=None))
    twin._terms = Terms(lock._terms.kind, wait=0, permits=lock._terms.permits)
    try:
        hold = await twin.acquire()
        try:
            yield hold
        finally:
            with suppress(LockLostError, LockNotHeldError):  # the test may have ended the hold
                await hold.release()
    finally:
        await twin._host.close()


@contextmanager
def _in_own_thread(holding: AbstractAsyncContextManager[Hold]) -> Iterator[Hold]:
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(holding) as hold:
        yield hold


async def lose(held: Hold | BaseLock) -> None:
    """Break a hold, or this client's holds on a lock, and return once the holders know.

    The holder may be in another thread's event loop, as under Starlette's `TestClient`.
    """
    if isinstance(held, Hold):
        handle, entries = held._handle, [entry for entry in held._entries if entry.open]
    else:
        handle, side = _require_handle(held), held._terms.kind.side
        places = {(side, key) for _, key in held._members()}
        entries = [entry for entry in _open_entries(held._host) if entry.slot[:2] in places]
    if not entries:
        raise LockNotHeldError(held.name, "this client has no hold on it to lose")
    assert isinstance(handle, BaseLock)
    loop = entries[0].tenure.line.engine.loop
    await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_break(handle, entries), loop))


async def _break(handle: BaseLock, entries: list[Entry]) -> None:
    async def break_one(entry: Entry) -> None:
        lock = Lock(handle._host, entry.name, entry.slot[1], entry.terms)
        if await lock.force_release(only=[Party.parse(entry.tenure.id)]):
            # Asking Redis settles it even where the client can't subscribe.
            await entry.tenure.sync(confirm=False).future

    await asyncio.gather(*map(break_one, entries))


async def assert_nothing_held(locks: LockClient) -> None:
    """Raise `AssertionError`, naming the locks, if this client still holds any.

    On fakeredis it also finds those that a closed client or an ended event loop left behind.
    """
    __tracebackhide__ = True
    keys = {entry.slot[1] for entry in _open_entries(locks._host)}
    server = locks._host.settings.target.seeds[0].settings.get("server")
    if server is not None:
        keys = keys or _stored_locks(fakeredis.FakeRedis(server=server))
    if keys:
        raise AssertionError("still held: " + ", ".join(quoted(k.decode()) for k in sorted(keys)))


def _stored_locks(redis: Any) -> set[bytes]:
    leases = redis.scan_iter(b"*" + LEASES_SUFFIX, _type="zset")
    in_use = [key for key in leases if redis.zcount(key, time() * 1000, "+inf")]
    semaphores = {key.removesuffix(LEASES_SUFFIX).strip(b"{}") for key in in_use}
    hashes = redis.scan_iter(_type="hash")
    return semaphores | {key for key in hashes if not key.startswith(b"leaselock_")}


def _open_entries(host: Host) -> list[Entry]:
    engine = host._engine
    return [entry for held in list(engine.ledger.held.values()) for entry in held] if engine else []


def _require_handle(lock: BaseLock) -> BaseLock:
    if not isinstance(lock, BaseLock):
        raise TypeError(
            "expected a handle, such as locks.lock(name) or a read-write lock's .read or .write, "
            f"not {type(lock).__name__}"
        )
    return lock

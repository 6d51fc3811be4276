import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, nullcontext

import httpx
import pytest
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from starlette.testclient import TestClient

from leaselock import LockClient, LockLostError, LockNotHeldError, LockTimeoutError
from leaselock.testing import (
    FakeLockClient,
    assert_nothing_held,
    held_elsewhere,
    lose,
    use_fake_redis,
)

HANDLES = {
    "plain": lambda locks, name: locks.lock(name),
    "fair and fenced": lambda locks, name: locks.lock(name, fair=True, fenced=True),
    "write": lambda locks, name: locks.read_write_lock(name).write,
    "semaphore": lambda locks, name: locks.semaphore(name, 1),
    "multi": lambda locks, name: locks.multi_lock([name, f"{name}:2"]),
}


@pytest.fixture(params=["fake", "real"])
async def locks(request, standalone):
    async with FakeLockClient() if request.param == "fake" else LockClient(standalone.url) as locks:
        yield locks


@pytest.fixture(params=HANDLES)
def lock(request, locks, name):
    return HANDLES[request.param](locks, name)


async def test_a_lock_held_elsewhere_is_busy_until_the_block_ends(locks, lock):
    async with held_elsewhere(lock):
        assert await lock.try_lock() is None
        waiting = asyncio.create_task(lock.acquire())
    await (await waiting).release()
    await assert_nothing_held(locks)


@pytest.mark.parametrize("given", ["hold", "handle"])
async def test_lose_returns_once_the_holder_knows(locks, lock, given):
    hold = await lock.acquire()
    await lose(hold if given == "hold" else lock)
    assert hold.lost
    assert not await lock.is_locked()
    await assert_nothing_held(locks)


async def test_lose_interrupts_the_block_that_calls_it(lock):
    with pytest.raises(LockLostError):
        async with lock as hold:
            await lose(hold)


async def test_losing_one_reader_spares_the_other(locks, name):
    read = locks.read_write_lock(name).read
    async with held_elsewhere(read) as other:
        await lose(await read.acquire())
        assert len((await read.info()).holders) == 1
        await lose(other)
    assert not await read.is_locked()


async def test_a_lock_still_held_is_named(locks, lock, name):
    async with lock:
        with pytest.raises(AssertionError, match=name):
            await assert_nothing_held(locks)


@pytest.mark.parametrize("kind", HANDLES)
def test_a_lock_leaked_in_an_earlier_loop_is_named(kind):
    locks = FakeLockClient()
    asyncio.run(HANDLES[kind](locks, "leak").acquire())
    with pytest.raises(AssertionError, match="still held: 'leak'"):
        asyncio.run(assert_nothing_held(locks))


async def test_misuse_is_explained(locks, name):
    with pytest.raises(LockNotHeldError, match="no hold on it"):
        await lose(locks.lock(name))
    with pytest.raises(TypeError, match="expected a handle"):
        held_elsewhere(name)
    async with locks.lock(name):
        with pytest.raises(LockTimeoutError):
            await held_elsewhere(locks.lock(name)).__aenter__()


async def test_fakes_are_separate_and_take_the_options():
    events = []
    async with FakeLockClient(on_event=events.append) as one, FakeLockClient() as two:
        lock = one.lock("a")
        async with held_elsewhere(lock), two.lock("a", wait=0):
            assert not await lock.try_lock()
    assert [event.type for event in events] == ["timeout"]


async def test_use_fake_redis_leaves_the_real_client_as_it_was(connect, standalone, name):
    locks = connect(standalone.url)
    lock = locks.lock(name)
    async with lock:
        with use_fake_redis(locks):
            assert not await lock.is_locked()
            async with locks.lock(f"{name}:fake"):
                assert not standalone.admin.exists(f"{name}:fake")
        assert await lock.is_held()


class Shop:
    """An application as users write it, with a client made before any test can step in."""

    def __init__(self, url):
        self.locks = locks = LockClient(url)
        self.entered = threading.Event()

        @asynccontextmanager
        async def lifespan(app):
            async with locks:
                yield

        self.app = app = FastAPI(lifespan=lifespan)
        app.add_exception_handler(LockTimeoutError, lambda *_: JSONResponse({}, 409))
        app.add_exception_handler(LockLostError, lambda *_: JSONResponse({}, 503))

        @app.post("/orders/{number}")
        @locks.locked("order:{number}", wait=0)
        async def pay(number: int, hang: bool = False):
            if hang:
                self.entered.set()
                await asyncio.Event().wait()


@pytest.fixture
def shop(standalone):
    shop = Shop(standalone.url)
    with use_fake_redis(shop.locks):
        yield shop


async def test_an_app_under_asgi_transport(shop):
    transport = httpx.ASGITransport(shop.app)
    async with httpx.AsyncClient(transport=transport, base_url="http://shop") as http:
        async with held_elsewhere(shop.locks.lock("order:1")):
            assert (await http.post("/orders/1")).status_code == 409
        assert (await http.post("/orders/1")).status_code == 200
    await assert_nothing_held(shop.locks)


@pytest.mark.parametrize("lifespan", [True, False])
def test_an_app_under_test_client(shop, lifespan):
    client, lock = TestClient(shop.app), shop.locks.lock("order:1")
    with client if lifespan else nullcontext(), ThreadPoolExecutor(1) as pool:
        with held_elsewhere(lock):
            assert client.post("/orders/1").status_code == 409
        assert client.post("/orders/1").status_code == 200

        request = pool.submit(client.post, "/orders/1?hang=true")
        assert shop.entered.wait(10)
        asyncio.run(lose(lock))
        assert request.result().status_code == 503
        asyncio.run(assert_nothing_held(shop.locks))

import asyncio
import time

import pytest

from leaselock import LockError, LockLostError, LockUnavailableError
from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release
from tests.support.waiting import eventually


async def test_an_empty_restart_is_noticed_on_reconnecting(kind, others, server, name):
    hold = await kind.make(others, name).acquire()
    await asyncio.to_thread(server.restart)
    await asyncio.wait_for(hold.wait_lost(), 3)  # the first renewal is 10 s away
    with pytest.raises(LockLostError, match="lost by Redis"):
        await hold.release()


async def test_a_short_outage_is_ridden_out(kind, through_proxy, proxy, name):
    locks = await through_proxy()
    async with kind.make(locks, f"held {name}") as hold:
        proxy.refusing = True
        proxy.cut()
        asyncio.get_running_loop().call_later(0.3, setattr, proxy, "refusing", False)
        assert await kind.make(locks, name).try_lock()
        assert not hold.lost


async def test_a_hold_outlasts_an_outage_longer_than_the_timeout(through_proxy, proxy, name):
    events = []
    locks = await through_proxy(watchdog=3, redis_timeout=0.3, on_event=events.append)
    async with locks.lock(name) as hold:
        proxy.refusing = True
        proxy.cut()
        await eventually(lambda: any(event.type == "renewal_failed" for event in events))
        proxy.refusing = False
        await asyncio.sleep(2)
        assert not hold.lost


@pytest.mark.parametrize("fault", ["refusing", "silent"])
async def test_a_long_outage_fails_every_waiter(kind, through_proxy, proxy, others, name, fault):
    await kind.make(others, name).acquire()
    lock = kind.rival(await through_proxy(redis_timeout=0.6), name)
    waiters = [await start_waiting(lock)]
    waiters += [asyncio.create_task(take_and_release(lock)) for _ in range(50)]
    setattr(proxy, fault, True)
    proxy.cut()
    tries = [lock.try_lock(), lock.try_lock(wait=0.05), lock.is_locked()]
    async with asyncio.timeout(10):
        errors = await asyncio.gather(*waiters, *tries, return_exceptions=True)
    assert {type(error) for error in errors} == {LockUnavailableError}
    assert all(str(proxy.port) in str(error) and name in str(error) for error in errors)


@pytest.mark.parametrize("error", [KeyError, asyncio.CancelledError])
async def test_the_bodys_exception_survives_a_dead_redis(kind, connect, server, name, error):
    async def body():
        async with kind.make(connect(server.url, redis_timeout=0.6), name):
            server.pause()
            raise error

    with pytest.raises(error):
        await body()


async def test_a_failed_release_completes_when_redis_is_back(through_proxy, proxy, server, name):
    locks = await through_proxy(redis_timeout=0.5)
    hold = await locks.lock(name).acquire()
    proxy.refusing = True
    proxy.cut()
    with pytest.raises(LockUnavailableError, match="not released"):
        await hold.release()
    proxy.refusing = False
    await assert_nothing_left(server, name, locks)


async def test_a_blocked_loop_is_not_taken_for_an_outage(connect, server, name):
    lock = connect(server.url, redis_timeout=0.5).lock(name)
    await take_and_release(lock)
    asyncio.get_running_loop().call_soon(time.sleep, 0.8)
    assert await lock.try_lock()


async def test_flushed_scripts_keep_the_order(others, connect, server, name):
    order = []

    async def work(number):
        async with lock:
            order.append(number)
            server.admin.script_flush()

    lock = connect(server.url).lock(name, fair=True)
    await take_and_release(lock)
    async with others.lock(name, fair=True):
        server.admin.script_flush()
        tasks = []
        for number in range(30):
            tasks.append(asyncio.create_task(work(number)))
            await asyncio.sleep(0)
    await asyncio.gather(*tasks)
    assert order == list(range(30))


async def test_at_maxmemory_only_acquire_fails(kind, connect, server, name):
    locks = connect(server.url, watchdog=0.9)
    async with kind.make(locks, name) as hold:
        server.admin.config_set("maxmemory", 1)
        with pytest.raises(LockUnavailableError, match="maxmemory"):
            await kind.make(locks, "another").try_lock()
        await asyncio.sleep(1.1)
        assert not hold.lost
    await assert_nothing_left(server, name, locks)


async def test_data_written_into_the_lock_survives(kind, others, server, name):
    if not kind.reentrant:
        pytest.skip("a semaphore is not a hash")
    with pytest.raises(LockError, match="other fields were written"):
        async with kind.make(others, name):
            server.admin.hset(name, "sku:42", 5)
    assert server.admin.hgetall(name) == {b"sku:42": b"5"}
    assert server.admin.ttl(name) == -1


async def test_a_lock_overwritten_with_a_string_is_lost(others, server, name):
    with pytest.raises(LockLostError):
        async with others.lock(name):
            server.admin.set(name, "mine")
    assert server.admin.get(name) == b"mine"


async def test_waiters_need_nothing_from_the_applications_pool(connect, server, name):
    async with server.client(max_connections=1) as redis:
        await redis.connection_pool.get_connection()
        lock = connect(redis).lock(name)
        async with lock:
            waiters = [asyncio.create_task(take_and_release(lock)) for _ in range(1000)]
            await eventually(lambda: len(server.admin.client_list()) == 4)
        assert len(await asyncio.gather(*waiters)) == 1000
        assert len(server.admin.client_list()) == 4  # ours are two

import asyncio
import os
import socket

import pytest

from leaselock import LockError, LockNotHeldError, LockTimeoutError
from tests.support.kinds import KINDS, assert_nothing_left, start_waiting, take_and_release


async def test_a_holder_keeps_others_out_until_it_releases(kind, locks, others, name, deployment):
    lock, rival = kind.make(locks, name), kind.rival(others, name)
    assert not await lock.is_locked()
    assert await lock.remaining() is None
    async with lock as hold:
        assert await rival.try_lock() is None
        assert await asyncio.create_task(try_in_own_task(kind.rival(locks, name))) is None
        assert await lock.is_locked()
        assert await lock.is_held()
        assert not await rival.is_held()
        assert 20 < await lock.remaining() <= 30.01
        assert hold.owner is asyncio.current_task()
    assert not hold.lost
    assert await rival.try_lock()
    await rival.release()
    await assert_nothing_left(deployment, name, locks, others)


async def try_in_own_task(lock):
    return await lock.try_lock()


async def test_contenders_lose_no_update(kind, join, name, deployment):
    clients, counter = [join() for _ in range(3)], 0

    async def work(locks):
        nonlocal counter
        for _ in range(4):
            async with kind.make(locks, name):
                seen = counter
                await asyncio.sleep(0)
                assert counter == seen
            async with kind.rival(locks, name):
                seen = counter
                await asyncio.sleep(0.001)
                counter = seen + 1

    await asyncio.gather(*(work(locks) for locks in clients for _ in range(3)))
    assert counter == 36
    await assert_nothing_left(deployment, name, *clients)


async def test_only_the_owner_releases(kind, locks, others, name):
    lock = kind.make(locks, name)

    async def release_as_child():
        await lock.release()

    async with lock:
        with pytest.raises(LockNotHeldError, match=name):
            await kind.make(others, name).release()
        with pytest.raises(LockNotHeldError):
            await asyncio.create_task(release_as_child())
        assert await lock.is_held()
    with pytest.raises(LockNotHeldError):
        await lock.release()


async def test_a_release_wakes_the_waiter_by_message(kind, locks, others, name, no_safety_net):
    hold = await kind.rival(locks, name).acquire()
    waiter = await start_waiting(kind.make(others, name))
    await hold.release()
    assert await asyncio.wait_for(waiter, 2.5)


async def test_an_expiry_wakes_the_waiter(kind, locks, others, name, no_safety_net):
    first = await kind.make(locks, name).acquire(lease=0.2)
    async with kind.rival(others, name, wait=10):
        assert first.lost


async def test_a_timeout_names_the_holder_and_leaves_nothing(kind, locks, others, name, deployment):
    asyncio.current_task().set_name("the holder")
    async with kind.make(locks, name):
        with pytest.raises(LockTimeoutError, match=f"{name}.*'the holder' of pid {os.getpid()}"):
            await take_and_release(kind.rival(others, name, wait=0.05))
        with pytest.raises(TimeoutError):
            await asyncio.create_task(take_and_release(kind.rival(locks, name, wait=0.02)))
        assert await kind.rival(others, name).try_lock(wait=0.02) is None
    await assert_nothing_left(deployment, name, locks, others)


async def test_info_tells_who_holds_and_who_waits(kind, locks, others, name):
    asyncio.current_task().set_name("库存: {job}")
    async with kind.make(locks, name):
        waiter = await start_waiting(kind.rival(others, name))
        info = await kind.make(others, name).info()
    await waiter
    info = info[0] if kind is KINDS["multi"] else info
    (holder,), (waiting,) = info.holders, info.waiters
    assert (holder.host, holder.pid) == (socket.gethostname(), os.getpid())
    assert (holder.task, holder.count) == ("库存: {job}", 1)
    assert holder.since.tzinfo is not None
    assert (waiting.pid, waiting.count) == (os.getpid(), 0)
    assert 20 < info.ttl <= 30.01


async def test_a_saturating_process_starves_no_other(kind, locks, others, name):
    async def saturate():
        while True:
            async with kind.make(locks, name):
                await asyncio.sleep(0.002)

    loops = [asyncio.create_task(saturate()) for _ in range(5)]
    try:
        for _ in range(5):
            await asyncio.sleep(0.005)
            assert await take_and_release(kind.rival(others, name, wait=10))
    finally:
        for loop in loops:
            loop.cancel()
        await asyncio.wait(loops)


@pytest.mark.parametrize("shape", ["{} Stock 库存 *?[", "{}{{b", "{}{{}}b", "{}}}b", "{{{}}}:x"])
async def test_any_text_is_a_name(kind, locks, others, name, shape, deployment, no_safety_net):
    odd = shape.format(name)
    async with kind.make(locks, odd):
        waiter = await start_waiting(kind.rival(others, odd))
    assert await asyncio.wait_for(waiter, 2.5)
    await assert_nothing_left(deployment, name, locks, others)


@pytest.mark.parametrize(
    "command",
    [("SET", "text"), ("RPUSH", "x"), ("HSET", "visits", "3"), ("HSET", "a:1", "1", "b", "x")],
)
async def test_data_at_the_name_is_an_error_and_stays(kind, locks, name, admin, command):
    admin.execute_command(command[0], name, *command[1:])
    if len(command) > 3:
        admin.expire(name, 100)
    before, lock = admin.dump(name), kind.make(locks, name)
    for call in (lock.try_lock, lock.acquire, lock.force_release):
        with pytest.raises(LockError, match="left as it is") as caught:
            await call()
        assert type(caught.value) is LockError
    assert admin.dump(name) == before
    assert (admin.ttl(name) > 90) == (len(command) > 3)

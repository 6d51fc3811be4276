import asyncio
import gc
import weakref
from contextlib import AsyncExitStack

import pytest

from leaselock import LockNotHeldError
from tests.support.kinds import assert_nothing_left
from tests.support.waiting import eventually


async def test_re_entry_counts_in_redis(reentrant_kind, locks, others, name, admin, deployment):
    def stored():
        return [count for field, count in admin.hgetall(name).items() if field != b"mode"]

    lock = reentrant_kind.make(locks, name)
    async with lock as outer:
        async with reentrant_kind.make(locks, name) as inner:
            assert (stored(), await lock.hold_count()) == ([b"2"], 2)
            assert inner.token == outer.token
        assert (stored(), await lock.hold_count()) == ([b"1"], 1)
        assert await reentrant_kind.rival(others, name).try_lock() is None
    assert await lock.hold_count() == 0
    await assert_nothing_left(deployment, name, locks)


async def test_ten_tries_under_gather_give_one_hold(kind, locks, name):
    lock = kind.rival(locks, name)
    holds = await asyncio.gather(*(lock.try_lock() for _ in range(10)))
    assert sum(hold is not None for hold in holds) == 1
    await lock.release()
    assert not await lock.is_locked()


async def test_the_caller_owns_a_lock_taken_through_wait_for(kind, locks, name):
    lock = kind.make(locks, name)
    assert await asyncio.wait_for(lock.try_lock(), 10)
    assert await asyncio.wait_for(lock.is_held(), 10)
    await asyncio.wait_for(lock.release(), 10)
    assert not await lock.is_locked()


async def test_not_reentrant_never_re_enters(kind, locks, name):
    lock = kind.rival(locks, name, reentrant=False)
    async with lock:
        assert await lock.try_lock() is None


async def test_an_owner_can_be_shared(reentrant_kind, locks, name):
    async def child(owner):
        async with reentrant_kind.make(locks, name, owner=owner, wait=0):
            return await reentrant_kind.make(locks, name, owner=owner).hold_count()

    async with reentrant_kind.make(locks, name) as hold:
        assert await asyncio.create_task(child(hold.owner)) == 2
    async with reentrant_kind.make(locks, name, owner=("order", 7)):
        assert await asyncio.create_task(child(("order", 7))) == 2


async def test_a_hold_moves_to_the_task_that_enters_it(kind, locks, name, deployment):
    lock = kind.make(locks, name)
    hold = await lock.acquire()

    async def job():
        async with hold:
            return await lock.is_held(), hold.owner is asyncio.current_task()

    assert await asyncio.create_task(job()) == (True, True)
    with pytest.raises(LockNotHeldError):
        await hold.release()
    await assert_nothing_left(deployment, name, locks)


async def test_a_block_can_be_left_from_another_task(kind, locks, name, deployment):
    lock = kind.make(locks, name)

    async def stream():
        async with lock:
            yield

    generator = stream()
    await anext(generator)
    await asyncio.create_task(generator.aclose())
    assert not await lock.is_locked()
    stack = AsyncExitStack()
    await asyncio.create_task(stack.enter_async_context(lock))
    await stack.aclose()
    await assert_nothing_left(deployment, name, locks)


async def test_a_forgotten_lock_lapses(kind, join, others, name, caplog):
    locks = join(watchdog=0.6)

    async def forget():
        handle = kind.make(locks, name)
        await handle.acquire()
        raise RuntimeError

    await asyncio.gather(asyncio.create_task(forget()), return_exceptions=True)
    await asyncio.sleep(0)
    gc.collect()
    assert await kind.rival(others, name).try_lock(wait=10)
    assert f"{name}': its task ended" in caplog.text


async def test_a_hold_that_is_kept_outlives_its_task(kind, join, name, caplog):
    locks = join(watchdog=0.9)

    async def take():
        return await kind.make(locks, name).acquire()

    hold = await asyncio.create_task(take())
    await asyncio.sleep(1.1)
    await hold.release()
    assert not caplog.records


async def test_a_lease_that_ran_out_leaves_no_memory(kind, locks, name, deployment):
    class Job:
        def __init__(self):
            self.lock = kind.make(locks, name, owner=self)

    job = Job()
    assert await job.lock.try_lock(lease=0.2)
    job = weakref.ref(job)
    await assert_nothing_left(deployment, name, locks)
    await eventually(lambda: gc.collect() is not None and job() is None)
    assert not locks._host._engine.ledger._lost

"""Leases, the watchdog, and how a holder learns of loss."""

import asyncio
import time

import pytest

from leaselock import LockLostError, LockUnavailableError
from tests.support.kinds import assert_nothing_left, start_waiting
from tests.support.waiting import eventually


async def test_a_waiter_outwaits_a_renewing_holder(kind, join, others, name):
    async with kind.make(join(watchdog=0.9), name) as hold:
        rival = kind.rival(others, name, lease=1)
        waiter = await start_waiting(rival, lambda lock: lock.acquire())
        await asyncio.sleep(1.4)
        assert not hold.lost
        assert not waiter.done()
    assert not (await waiter).lost
    assert await rival.remaining() > 0.3


async def test_an_overrun_lease_interrupts_and_spares_the_successor(kind, locks, name):
    shared, cleaned_up = kind.rival(locks, name, lease=0.2), False

    async def overrun():
        nonlocal cleaned_up
        async with shared:
            entered.set()
            try:
                await asyncio.Event().wait()
            finally:
                await succeeded.wait()
                cleaned_up = True

    entered, succeeded = asyncio.Event(), asyncio.Event()
    first = asyncio.create_task(overrun())
    await entered.wait()
    await shared.acquire(lease=30)
    succeeded.set()
    with pytest.raises(LockLostError, match="lease ran out"):
        await first
    assert cleaned_up
    assert first.cancelling() == 0
    assert await shared.is_held()


async def test_without_interrupt_the_holder_is_only_told(kind, locks, name):
    told = False

    async def body():
        nonlocal told
        async with kind.make(locks, name, lease=0.2, interrupt=False) as hold:
            await hold.wait_lost()
            told = hold.lost
            with pytest.raises(LockLostError):
                hold.check()

    with pytest.raises(LockLostError):
        await body()
    assert told


async def test_release_after_a_lease_says_that_it_was_lost(kind, locks, name):
    lock = kind.make(locks, name)
    hold = await lock.try_lock(lease=0.2)
    await hold.wait_lost()
    with pytest.raises(LockLostError, match="lease ran out"):
        await lock.release()


async def test_a_blocked_loop_is_caught_at_exit(kind, locks, name):
    with pytest.raises(LockLostError):
        async with kind.make(locks, name, lease=0.2):
            time.sleep(0.21)  # noqa: ASYNC251
    await asyncio.sleep(0)
    assert asyncio.current_task().cancelling() == 0


async def test_max_hold_caps_the_watchdog(kind, locks, others, name):
    with pytest.raises(LockLostError, match="max_hold"):
        async with kind.make(locks, name, max_hold=0.2):
            await asyncio.Event().wait()
    assert await kind.rival(others, name).try_lock()


async def test_extend_moves_the_end_of_a_lease(kind, locks, name):
    lock = kind.make(locks, name, lease=2)
    async with lock as hold:
        await hold.extend(100)
        assert 90 < await lock.remaining() <= 100.1


async def test_nested_holds_set_the_ttl_that_the_open_ones_need(reentrant_kind, join, name):
    lock = reentrant_kind.make(join(watchdog=0.9), name)
    async with lock as outer:
        await lock.acquire(lease=100)
        assert await lock.remaining() > 90
        await lock.release()
        assert await lock.remaining() < 1
        await asyncio.sleep(1.1)
        assert not outer.lost


async def test_a_lease_is_not_renewed_after_its_inner_watchdog_hold(reentrant_kind, locks, name):
    lock = reentrant_kind.make(locks, name)
    outer = await lock.acquire(lease=0.5)
    async with lock:
        assert await lock.remaining() > 20
    await outer.wait_lost()
    await eventually(lambda: is_free(lock), within=2)


async def is_free(lock):
    return not await lock.is_locked()


async def test_a_deleted_key_is_noticed_by_the_next_renewal(kind, join, name, admin):
    lock = kind.make(join(watchdog=0.9), name)

    async def body():
        async with lock:
            admin.delete(name, f"{{{name}}}:timeout")
            await asyncio.Event().wait()

    with pytest.raises(LockLostError, match="deleted"):
        await body()
    async with lock as hold:
        assert not hold.lost


async def test_force_release_interrupts_the_holder(kind, locks, others, name, deployment):
    async def body():
        async with kind.make(locks, name):
            broken.append(asyncio.create_task(kind.make(others, name).force_release()))
            await asyncio.Event().wait()

    broken = []
    with pytest.raises(LockLostError):
        await asyncio.wait_for(body(), 5)  # the first renewal is 10 s away
    assert await broken[0]
    assert not await kind.make(others, name).force_release()
    await assert_nothing_left(deployment, name, locks, others)


async def test_closing_fails_waiters_and_interrupts_blocks(kind, locks, others, name, deployment):
    async def body():
        async with kind.make(locks, name):
            entered.set()
            await asyncio.Event().wait()

    entered = asyncio.Event()
    holder = asyncio.create_task(body())
    await entered.wait()
    waiter = await start_waiting(kind.rival(others, name))
    for client, task, error in [
        (others, waiter, LockUnavailableError),
        (locks, holder, LockLostError),
    ]:
        await client.aclose()
        with pytest.raises(error, match="closed"):
            await task
    await assert_nothing_left(deployment, name, locks, others)
    with pytest.raises(LockUnavailableError, match="closed"):
        await kind.make(locks, name).try_lock()
    async with locks, kind.make(locks, name, wait=0) as hold:
        assert not hold.lost


async def test_a_bare_hold_outlasts_closing_until_released(kind, locks, others, name):
    hold = await kind.make(locks, name).acquire()
    await locks.aclose()
    assert hold.lost
    assert await kind.rival(others, name).try_lock() is None
    with pytest.raises(LockLostError, match="closed"):
        await hold.release()
    assert await kind.rival(others, name).try_lock()
    await eventually(lambda: not locks._host._engine.router.atlas.nodes)

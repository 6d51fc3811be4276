import asyncio

import pytest

from leaselock import LockError
from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release


async def test_it_admits_exactly_its_permits(locks, others, name, standalone):
    inside, peak, full = 0, 0, asyncio.Event()

    async def work(client):
        nonlocal inside, peak
        async with client.semaphore(name, 3):
            inside += 1
            peak = max(peak, inside)
            if inside == 3:
                full.set()
            await full.wait()
            await asyncio.sleep(0.001)
            inside -= 1

    await asyncio.gather(*(work(client) for client in (locks, others) * 30))
    assert peak == 3
    assert await locks.semaphore(name, 3).available() == 3
    await assert_nothing_left(standalone, name, locks, others)


async def test_holding_every_permit_is_an_error_not_a_deadlock(locks, name):
    semaphore = locks.semaphore(name, 2)
    async with semaphore, semaphore:
        assert (await semaphore.available(), await semaphore.hold_count()) == (0, 2)
        assert await semaphore.try_lock() is None
        with pytest.raises(LockError, match="already holds all 2 permits"):
            await semaphore.acquire()


async def test_the_stored_capacity_rules_with_one_warning(locks, others, name, caplog):
    assert await locks.semaphore(name, 2).available() == 2
    await take_and_release(locks.semaphore(name, 2))
    newer = others.semaphore(name, 5)
    holds = [await newer.try_lock() for _ in range(3)]
    assert [hold is not None for hold in holds] == [True, True, False]
    assert len(caplog.records) == 1
    assert "permits=5" in caplog.text


async def test_set_permits_wakes_waiters_and_can_shrink(locks, others, name, no_safety_net):
    semaphore = locks.semaphore(name, 1)
    async with semaphore:
        waiter = await start_waiting(others.semaphore(name, 1), lambda lock: lock.acquire())
        await semaphore.set_permits(2)
        second = await asyncio.wait_for(waiter, 2.5)
        await semaphore.set_permits(1)
        await second.release()
        assert await semaphore.available() == 0
    assert (await semaphore.info()).permits == await semaphore.available() == 1


async def test_a_deleted_count_admits_nobody_extra(locks, others, admin, name):
    async with locks.semaphore(name, 1):
        admin.delete(name)
        assert await others.semaphore(name, 1).try_lock() is None
    assert await others.semaphore(name, 1).available() == 1


async def test_names_that_would_share_permits_are_refused(locks, name):
    for first, second in [(name, f"{{{name}}}"), (f"{{{name}2}}", f"{name}2")]:
        await take_and_release(locks.semaphore(first, 1))
        with pytest.raises(LockError, match="differs only by braces"):
            await locks.semaphore(second, 1).try_lock()


async def test_bare_leases_can_serve_as_a_rate_limit(locks, name):
    semaphore = locks.semaphore(name, 2, lease=0.3)
    holds = [await semaphore.acquire() for _ in range(3)]
    assert holds[0].lost

"""Far more calls at once than a link takes, so that most wait in the intake."""

import asyncio

import pytest

from leaselock import LockUnavailableError
from tests.support.kinds import assert_nothing_left, take_and_release

CROWD = 1500


async def gather_crowd(locks, work):
    tasks = [asyncio.create_task(work(number)) for number in range(CROWD)]
    await asyncio.sleep(0)
    assert locks._host._engine.router.intake.waiting
    return tasks


async def test_a_crowd_keeps_its_order_in_a_fair_queue(through_proxy, name):
    locks, order = await through_proxy(), []

    async def enter(number):
        async with locks.lock(name, fair=True):
            order.append(number)

    await asyncio.gather(*await gather_crowd(locks, enter))
    assert order == list(range(CROWD))


@pytest.mark.parametrize("end", ["cancel", "close", "cancelled close"])
async def test_a_crowd_that_is_sent_away_leaves_nothing(through_proxy, server, name, end):
    locks = await through_proxy()
    tasks = await gather_crowd(locks, lambda n: take_and_release(locks.lock(f"{name}:{n}")))
    if end == "cancel":
        for task in tasks:
            task.cancel()
    else:
        closing = asyncio.create_task(locks.aclose())
        await asyncio.sleep(0)
        if end == "cancelled close":
            closing.cancel()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert set(map(type, outcomes)) == {
        asyncio.CancelledError if end == "cancel" else LockUnavailableError
    }
    await assert_nothing_left(server, name, locks)


async def test_a_silent_server_fails_the_whole_crowd(through_proxy, proxy, name):
    locks = await through_proxy(redis_timeout=1)
    proxy.silent = True
    tasks = await gather_crowd(locks, lambda n: take_and_release(locks.lock(f"{name}:{n}")))
    outcomes = await asyncio.wait_for(asyncio.gather(*tasks, return_exceptions=True), 5)
    assert set(map(type, outcomes)) == {LockUnavailableError}

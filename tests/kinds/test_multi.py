import asyncio
import random

import pytest

from leaselock import LockLostError
from tests.support.kinds import assert_nothing_left, take_and_release
from tests.support.waiting import eventually


@pytest.fixture
def names(name):
    return [f"{name}:{letter}" for letter in "abcd"]


async def test_any_order_is_free_of_deadlock(connect, cluster, name, names):
    clients, chance, busy = (
        [connect(cluster.spec["url"]) for _ in range(3)],
        random.Random(2),
        set(),
    )

    async def work(locks):
        for _ in range(10):
            chosen = chance.choices(names, k=3)
            async with locks.multi_lock(chosen):
                assert busy.isdisjoint(chosen)
                busy.update(chosen)
                await asyncio.sleep(0.001)
                busy.difference_update(chosen)

    await asyncio.gather(*(work(locks) for locks in clients * 3))
    await assert_nothing_left(cluster, name, *clients)


@pytest.mark.parametrize("wait", [0, 0.05])
async def test_one_busy_member_means_none(locks, others, admin, names, wait):
    async with others.lock(names[2]):
        assert await locks.multi_lock(names).try_lock(wait=wait) is None
        await eventually(lambda: admin.exists(*names) == 1, within=2)


async def test_it_steps_aside_for_a_caller_with_another_order(locks, others, admin, names):
    async with others.lock(names[1]):
        multi = asyncio.create_task(take_and_release(locks.multi_lock(names[:2])))
        await eventually(lambda: admin.exists(names[0]))
        assert await take_and_release(others.lock(names[0], wait=10))
    assert await multi


async def test_a_lease_counts_from_the_last_grant(locks, others, admin, names):
    await others.lock(names[1]).acquire(lease=0.8)
    async with locks.multi_lock(names, lease=10):
        spans = [admin.pttl(name) for name in names]
    assert max(spans) - min(spans) < 400


async def test_losing_one_member_loses_the_hold(locks, others, admin, names):
    async def body():
        async with locks.multi_lock(names, fenced=True) as hold:
            assert sorted(hold.tokens) == names
            await others.lock(names[1]).force_release()
            await asyncio.Event().wait()

    with pytest.raises(LockLostError, match=names[1]):
        await body()
    await eventually(lambda: admin.exists(*names) == 0, within=2)

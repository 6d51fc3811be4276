import asyncio

import pytest

from leaselock import LockUnavailableError
from tests.support.kinds import start_waiting, take_and_release
from tests.support.proxy import FaultProxy
from tests.support.topologies import SentinelGroup, replication, target


@pytest.fixture
def group():
    with SentinelGroup() as group:
        yield group


@pytest.mark.parametrize("replicas", ["auto", 0])
async def test_a_demoted_master_grants_nothing(connect, group, name, replicas):
    old, stale = group.master, connect(group.client(), replicas=replicas)
    await take_and_release(stale.lock(name))
    new = await asyncio.to_thread(group.fail_over)
    if replicas == 0:
        await asyncio.sleep(0.75)  # the stated bound; a confirming client needs none here
    assert replication(old)["role"] == "master"
    holds = await asyncio.gather(
        stale.lock(name).try_lock(), connect(group.client()).lock(name).try_lock()
    )
    assert sum(hold is not None for hold in holds) == 1
    assert new.admin.exists(name)


async def test_holders_and_waiters_come_through_a_crash(connect, group, name, no_safety_net):
    lock = connect(group.client(), redis_timeout=30).lock(name)
    async with lock:
        waiter = await start_waiting(connect(group.client(), redis_timeout=30).lock(name))
        old = group.master
        old.kill()
        await asyncio.to_thread(group.wait_for_successor, old)
        assert await lock.is_held()
        assert not waiter.done()
    assert await asyncio.wait_for(waiter, 15)


async def test_a_busy_lock_keeps_moving_through_a_failover(connect, group, name):
    inside, entries = 0, 0

    async def work(lock):
        nonlocal inside, entries
        while True:
            async with lock:
                inside += 1
                await asyncio.sleep(0.002)
                assert inside == 1
                inside, entries = 0, entries + 1

    handles = [connect(group.client(), redis_timeout=10).lock(name) for _ in range(3)]
    workers = [asyncio.create_task(work(lock)) for lock in handles]
    await asyncio.to_thread(group.fail_over)
    # A release that only the old master got would block the name for the 30 s of its TTL.
    assert await take_and_release(connect(group.client()).lock(name, wait=10))
    assert entries
    for worker in workers:
        worker.cancel()
    outcomes = await asyncio.gather(*workers, return_exceptions=True)
    assert not any(isinstance(outcome, AssertionError) for outcome in outcomes)


@pytest.mark.parametrize("dead", [2, 3])
async def test_without_most_sentinels_every_replica_must_confirm(connect, group, name, dead):
    lock = connect(group.client(), redis_timeout=2).lock(name)
    await take_and_release(lock)
    for sentinel in group.sentinels[:dead]:
        sentinel.kill()
    await asyncio.sleep(0.8)
    assert await take_and_release(lock)
    group.servers[1].pause()  # as if cut off, and perhaps promoted
    with pytest.raises(LockUnavailableError):
        await lock.try_lock()


async def test_an_unknown_service_is_named(connect, sentinel, name):
    client = sentinel.client().connection_pool.sentinel_manager.master_for("nobody")
    with pytest.raises(LockUnavailableError, match="No such master"):
        await connect(client, redis_timeout=0.5).lock(name).try_lock()


async def test_distant_sentinels_still_count(connect, sentinel, name):
    near, *far = sentinel.spec["sentinels"]
    async with FaultProxy(far[0]) as second, FaultProxy(far[1]) as third:
        second.delay = third.delay = 0.08
        locks = connect(target({"sentinels": [near, second.port, third.port]}), replicas=0)
        assert await take_and_release(locks.lock(name))

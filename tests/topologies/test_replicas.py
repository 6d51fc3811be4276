import asyncio

import pytest

from leaselock import LockUnavailableError
from tests.support.acl import add_user
from tests.support.kinds import take_and_release
from tests.support.topologies import Replicated, online_replicas
from tests.support.waiting import eventually


@pytest.fixture
def group():
    with Replicated(2) as group:
        yield group


def stall(*replicas):
    for replica in replicas:
        replica.pause()


async def test_a_grant_has_reached_a_replica(kind, connect, group, name):
    stall(group.servers[1])
    async with kind.make(connect(group.master.url), name):
        assert group.servers[2].admin.exists(name)


@pytest.mark.parametrize("rule", ["+@all", "+@all -info"])
async def test_an_unconfirmed_grant_is_undone_and_never_reported(connect, group, name, rule):
    locks = connect(add_user(group.master, "secret", f"~* &* {rule}"), redis_timeout=1)
    await take_and_release(locks.lock(name))
    stall(*group.servers[1:])
    with pytest.raises(LockUnavailableError, match="replica"):
        await locks.lock(name).try_lock()
    await eventually(lambda: not group.master.admin.exists(name), within=2)


async def test_an_unconfirmed_grant_is_tried_again(connect, group, name):
    lock = connect(group.master.url, watchdog=2, redis_timeout=10).lock(name)
    await take_and_release(lock)
    stall(*group.servers[1:])
    task = asyncio.create_task(take_and_release(lock))
    first = await eventually(lambda: group.master.admin.hkeys(name))
    await eventually(lambda: group.master.admin.hkeys(name) not in ([], first))
    group.servers[1].resume()
    assert await task


async def test_stalled_replicas_hold_up_no_release(connect, group, name):
    locks = connect(group.master.url, redis_timeout=100, watchdog=400)
    outer, inner = await locks.lock(name).acquire(), await locks.lock(name).acquire()
    stall(*group.servers[1:])
    stuck = asyncio.create_task(take_and_release(locks.lock("another")))
    await eventually(lambda: group.master.admin.exists("another"))
    await inner.release()
    await outer.release()
    assert not stuck.done()
    group.servers[1].resume()
    await stuck


async def test_unconfirmed_renewals_lose_the_hold(connect, group, name):
    hold = await connect(group.master.url, watchdog=1).lock(name).acquire()
    stall(*group.servers[1:])
    await asyncio.wait_for(hold.wait_lost(), 5)


async def test_a_number_demands_that_many_and_zero_none(connect, group, name):
    def lock(replicas):
        return connect(group.master.url, replicas=replicas, redis_timeout=1).lock(name)

    assert await take_and_release(lock(2))
    with pytest.raises(LockUnavailableError, match=r"replicas=3, but .* has 2"):
        await lock(3).try_lock()
    stall(group.servers[1])
    with pytest.raises(LockUnavailableError, match="replica"):
        await lock(2).try_lock()
    stall(group.servers[2])
    assert await lock(0).try_lock(wait=5)


async def test_locks_go_on_when_the_replicas_are_gone(connect, group, name):
    lock = connect(group.master.url).lock(name)
    await take_and_release(lock)
    for replica in group.servers[1:]:
        replica.kill()
    await eventually(lambda: online_replicas(group.master) == 0)
    assert await take_and_release(lock)


async def test_locks_work_where_wait_is_refused(connect, group, name):
    url = add_user(group.master, "secret", "~* &* +@all -wait")
    assert await take_and_release(connect(url).lock(name))


async def test_a_replica_is_refused_by_name(connect, group, name):
    with pytest.raises(LockUnavailableError, match="read-only replica"):
        await connect(group.servers[1].url, redis_timeout=0.5).lock(name).try_lock()


async def test_an_unconfirmed_grant_does_not_make_the_lock_look_busy(connect, group, name):
    lock = connect(group.master.url, redis_timeout=1).lock(name)
    await take_and_release(lock)
    stall(*group.servers[1:])
    outcomes = await asyncio.gather(*(lock.try_lock() for _ in range(3)), return_exceptions=True)
    assert {type(outcome) for outcome in outcomes} == {LockUnavailableError}

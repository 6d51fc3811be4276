import asyncio
import contextlib

import pytest

from leaselock import LockError, LockLostError
from tests.support.kinds import start_waiting, take_and_release
from tests.support.waiting import eventually


async def test_the_last_release_publishes_zero(locks, standalone, name):
    async with standalone.client() as redis, redis.pubsub() as pubsub:
        await pubsub.subscribe(f"redisson_lock__channel:{{{name}}}")
        await pubsub.get_message(timeout=5)
        async with locks.lock(name):
            await take_and_release(locks.lock(name))
            assert await pubsub.get_message(timeout=0.05) is None
        assert (await pubsub.get_message(timeout=5))["data"] == b"0"


async def test_a_prefix_goes_before_the_name(connect, standalone, admin, name):
    async with connect(standalone.url, prefix="shop:").lock(name) as hold:
        assert (hold.name, admin.exists(name), admin.exists(f"shop:{name}")) == (name, 0, 1)


async def test_the_longest_name_works(locks):
    async with locks.lock("é" * 32768) as hold:
        assert len(repr(hold)) < 300


async def test_a_set_nx_lock_is_waited_for_and_never_deleted(locks, admin, name):
    admin.set(name, "token", px=300)
    with pytest.raises(LockError, match="string"):
        await locks.lock(name).force_release()
    assert await locks.lock(name).try_lock() is None
    assert await locks.lock(name).try_lock(wait=10)


async def test_force_release_spares_a_hash_that_only_looks_like_a_lock(locks, admin, name):
    admin.hset(name, "sku:42", 3)
    admin.expire(name, 100)
    with pytest.raises(LockError, match="not a lock"):
        await locks.lock(name).force_release()
    assert admin.hgetall(name) == {b"sku:42": b"3"}


async def test_force_release_can_be_held_to_what_info_showed(locks, others, name):
    async with locks.lock(name):
        shown = await others.lock(name).info()
    async with locks.lock(name):
        assert not await others.lock(name).force_release(only=shown.holders)
        assert await locks.lock(name).is_held()


@pytest.mark.parametrize("other", [{"fair": True}, {"fenced": True}])
async def test_nesting_with_other_settings_is_refused(locks, name, other):
    async with locks.lock(name):
        with pytest.raises(LockError, match="fair or fenced"):
            await locks.lock(name, **other).acquire()


async def test_one_name_as_two_kinds_is_refused(locks, others, name):
    def handles(client):
        return client.lock(name), client.read_write_lock(name).read, client.semaphore(name, 2)

    for place, held in enumerate(handles(locks)):
        async with held:
            for other_place, lock in enumerate(handles(others)):
                if other_place != place:
                    with pytest.raises(LockError, match="left as it is"):
                        await lock.try_lock()


async def test_processes_enter_in_the_order_that_they_signed(connect, standalone, locks, name):
    order = []

    async def enter(lock):
        async with lock:
            order.append(lock)

    handles = [connect(standalone.url).lock(name) for _ in range(4)]
    async with locks.lock(name):
        waiters = [await start_waiting(lock, enter) for lock in handles]
        channel = f"redisson_lock__channel:{{{name}}}"
        await eventually(lambda: standalone.admin.pubsub_numsub(channel)[0][1] == 4)
        turns = f"leaselock_turns:{{{name}}}"
        for waiter in standalone.admin.zrange(turns, 0, -1):
            standalone.admin.zincrby(turns, 900, waiter)  # patience for a busy test machine
    await asyncio.gather(*waiters)
    assert order == handles


async def test_an_inner_hold_cannot_revive_an_outer_lease(locks, others, name):
    lock = locks.lock(name)
    outer = await lock.acquire(lease=0.2)
    async with lock:
        await asyncio.sleep(0.25)
        assert not outer.lost
    assert outer.lost
    assert await others.lock(name).try_lock(wait=5)


async def test_a_loss_unwinds_nested_blocks_to_the_outermost(locks, name):
    async def body():
        async with locks.lock(name, lease=0.2):
            try:
                async with locks.lock(name, lease=0.2):
                    await asyncio.Event().wait()
            except LockLostError:
                pytest.fail("the outer body went on without its lock")

    with pytest.raises(LockLostError):
        await body()
    assert asyncio.current_task().cancelling() == 0


async def test_generators_on_one_handle_each_leave_their_own_block(locks, name):
    read = locks.read_write_lock(name, reentrant=False).read

    async def stream():
        async with read as hold:
            yield hold

    first, second = stream(), stream()
    holds = [await anext(first), await anext(second)]
    await first.aclose()
    assert ["released" in repr(hold) for hold in holds] == [True, False]
    await second.aclose()


async def test_a_child_stuck_behind_its_parent_is_warned(locks, name, caplog):
    async with locks.lock(name):
        child = asyncio.create_task(take_and_release(locks.lock(name)))
        await eventually(lambda: "owner=" in caplog.text)
    await child


async def test_tokens_rise_even_after_the_counter_is_lost(locks, admin, name):
    tokens = []
    for fair in (False, True, False):
        tokens += [(await take_and_release(locks.lock(name, fenced=True, fair=fair))).token]
        assert int(admin.getdel(f"redisson_lock_token:{{{name}}}")) == tokens[-1]
    assert tokens == sorted(set(tokens))
    admin.set(f"redisson_lock_token:{{{name}}}", 2**53 - 2)
    assert (await take_and_release(locks.lock(name, fenced=True))).token == 2**53 - 1
    assert (await take_and_release(locks.lock(name))).token is None


async def test_a_body_busy_with_redis_is_interrupted(locks, standalone, name):
    async def body():
        async with locks.lock(name, lease=0.05) as hold:
            late = 0
            while late < 5:
                await asyncio.wait_for(redis.ping(), 10) if wrapped else await redis.ping()
                late += hold.lost
            pytest.fail("the body ran on without its lock")

    async with standalone.client(socket_timeout=5) as redis:
        for wrapped in (False, True) * 5:  # noqa: B007
            with pytest.raises(LockLostError):
                await body()
            assert asyncio.current_task().cancelling() == 0


async def test_a_timeout_in_the_body_does_not_take_the_interruption(locks, name):
    async def body():
        async with locks.lock(name, lease=0.05) as hold:
            while not hold.lost:  # the loop is blocked, so the interruption meets `wait_for`
                pass
            await asyncio.wait_for(done_at_once(), 10)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(0):  # as redis-py 6 looks for unread data
                    await asyncio.Event().wait()
            pytest.fail("the body ran on without its lock")

    async def done_at_once():
        pass

    with pytest.raises(LockLostError):
        await body()
    assert asyncio.current_task().cancelling() == 0


async def test_an_inner_max_hold_ends_with_its_hold(locks, name):
    async with locks.lock(name) as outer:
        await take_and_release(locks.lock(name, max_hold=0.3))
        await asyncio.sleep(0.35)
        assert not outer.lost


async def test_entering_a_hold_keeps_an_explicit_owner(locks, name):
    lock = locks.lock(name, owner="job 7", wait=0)
    async with await lock.acquire(), lock:
        assert await lock.hold_count() == 2


async def test_a_listener_hears_of_long_local_holds(locks, standalone, name):
    async def keep(lock):
        return await lock.acquire()

    async with standalone.client() as redis, redis.pubsub() as java:
        await java.subscribe(f"redisson_lock__channel:{{{name}}}")
        await java.get_message(timeout=5)
        async with locks.lock(name):
            waiter = await start_waiting(locks.lock(name), keep)
            await eventually(lambda: standalone.admin.pubsub_numsub(*java.channels)[0][1] == 2)
        await waiter
        assert await java.get_message(timeout=5)


async def test_leases_left_to_run_out_do_not_pile_up(locks, name):
    first = await locks.lock(name).acquire(lease=0.1)
    tenure = first._entries[0].tenure
    second = await locks.lock(name, reentrant=False).acquire(lease=0.1)
    await second.wait_lost()
    assert second._entries[0].outer is not tenure

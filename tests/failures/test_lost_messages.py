import asyncio

import pytest

from leaselock import LockLostError
from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release
from tests.support.waiting import eventually


@pytest.mark.parametrize("cut", [True, False])
async def test_a_lost_acquire_reply_counts_once(kind, through_proxy, proxy, server, name, cut):
    locks = await through_proxy(redis_timeout=1.5)
    lock, dropped = kind.make(locks, name), proxy.drop_reply(name.encode(), cut=cut)
    assert await lock.try_lock()
    assert dropped.done()
    assert await lock.hold_count() == 1
    await lock.release()
    await assert_nothing_left(server, name, locks)


async def test_a_lost_re_entry_reply_counts_once(through_proxy, proxy, server, name):
    lock = (await through_proxy()).lock(name)
    async with lock:
        dropped = proxy.drop_reply(name.encode())
        async with lock:
            assert dropped.done()
            assert server.admin.hvals(name) == [b"2"]


async def test_a_lost_release_reply_is_no_error(kind, through_proxy, proxy, server, name):
    locks = await through_proxy()
    async with kind.make(locks, name):
        dropped = proxy.drop_reply(name.encode())
    assert dropped.done()
    await assert_nothing_left(server, name, locks)


async def test_a_late_cancelled_acquire_is_never_renewed(kind, through_proxy, proxy, others, name):
    locks = await through_proxy(watchdog=0.6)
    held_back = proxy.hold_request(name.encode(), cut=False)
    task = asyncio.create_task(take_and_release(kind.make(locks, name)))
    deliver = await held_back
    task.cancel()
    await asyncio.wait([task])
    await eventually(lambda: not locks._host._engine.router.busy)
    await deliver()
    rival = kind.rival(others, name)
    assert await rival.try_lock() is None
    assert await rival.try_lock(wait=5)


async def test_a_late_copy_of_an_acquire_cannot_shorten_the_hold(kind, through_proxy, proxy, name):
    lock, held_back = kind.make(await through_proxy(), name), proxy.hold_request(name.encode())
    hold = await lock.acquire(lease=5)
    await hold.extend(100)
    await (await held_back)()
    assert await lock.remaining() > 90


async def test_a_late_copy_of_an_inner_release_admits_nobody(through_proxy, proxy, others, name):
    lock = (await through_proxy()).lock(name)
    outer, inner = await lock.acquire(lease=1.5), await lock.acquire(lease=100)
    held_back = proxy.hold_request(name.encode())
    await inner.release()
    await outer.extend(100)
    await (await held_back)()
    assert await others.lock(name).try_lock(wait=2) is None
    assert not outer.lost


async def test_a_late_copy_of_force_release_spares_the_successor(connect, proxy, others, name):
    await others.lock(name).acquire()
    held_back = proxy.hold_request(b"tell_holder")
    assert await connect(proxy.url).lock(name).force_release()
    async with others.lock(name, reentrant=False):
        await (await held_back)()
        assert await others.lock(name).is_held()


async def test_a_renewal_that_times_out_stops_no_later_one(kind, through_proxy, proxy, name):
    lock = kind.make(await through_proxy(watchdog=1.8), name)
    async with lock as first:
        await proxy.drop_reply(name.encode(), cut=False)
        await asyncio.sleep(1.5)
        assert not first.lost
    async with lock as second:
        await asyncio.sleep(2)
        assert not second.lost


@pytest.mark.parametrize("moment", ["before subscribing", "while reconnecting"])
async def test_an_unheard_release_lets_the_waiter_in(
    kind, through_proxy, proxy, others, name, moment, no_safety_net, server
):
    hold = await kind.rival(others, name).acquire()
    lock = kind.make(await through_proxy(), name)
    await eventually(lambda: len(server.admin.pubsub_channels("leaselock_client:*")) == 2)
    if moment == "before subscribing":
        held_back = proxy.hold_request(b"subscribe", cut=False)
        waiter = asyncio.create_task(take_and_release(lock))
        await held_back
    else:
        waiter = await start_waiting(lock)
        await eventually(lambda: server.admin.pubsub_channels(f"*{name}*"))
    proxy.refusing = True
    proxy.cut()
    await hold.release()
    proxy.refusing = False
    assert await asyncio.wait_for(waiter, 2.5)


async def test_silence_interrupts_the_holder_before_anyone_enters(
    kind, through_proxy, proxy, others, name
):
    locks, order, entered = await through_proxy(watchdog=0.9), [], asyncio.Event()

    async def body():
        async with kind.make(locks, name):
            proxy.silent = True
            entered.set()
            try:
                await asyncio.Event().wait()
            finally:
                order.append("interrupted")

    holder = asyncio.create_task(body())
    await entered.wait()
    async with kind.rival(others, name):
        order.append("entered")
    with pytest.raises(LockLostError, match="could not be renewed"):
        await holder
    assert order == ["interrupted", "entered"]
    proxy.silent = False


async def test_a_silenced_subscriber_reconnects(through_proxy, proxy, others, name, no_safety_net):
    hold = await others.lock(name).acquire()
    waiter = await start_waiting((await through_proxy()).lock(name))
    for flow in proxy.flows:
        flow.dead = True
    await hold.release()
    assert await asyncio.wait_for(waiter, 10)


async def test_a_slow_process_gets_its_turn(through_proxy, proxy, others, name):
    async def saturate():
        while True:
            async with others.lock(name):
                await asyncio.sleep(0.001)

    locks = await through_proxy()
    loops = [asyncio.create_task(saturate()) for _ in range(3)]
    proxy.delay = 0.04
    assert await take_and_release(locks.lock(name, wait=10))
    for loop in loops:
        loop.cancel()
    await asyncio.wait(loops)


async def test_a_read_resent_after_its_lease_is_a_real_grant(through_proxy, proxy, others, name):
    lock = (await through_proxy(redis_timeout=5)).read_write_lock(name)
    async with others.read_write_lock(name).read:
        proxy.drop_reply(name.encode(), cut=False)
        hold = await lock.read.acquire(lease=2)
    assert await others.read_write_lock(name).write.try_lock() is None
    assert not hold.lost

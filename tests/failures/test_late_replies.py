"""What happens between a grant in Redis and the arrival of its reply."""

import asyncio

import pytest

from leaselock import LockUnavailableError
from tests.support.kinds import assert_nothing_left
from tests.support.waiting import eventually


@pytest.mark.parametrize("first_reader", ["is cancelled", "is on its last try"])
async def test_no_reader_is_left_behind(
    through_proxy, proxy, others, name, no_safety_net, first_reader
):
    locks = await through_proxy()
    read, engine = locks.read_write_lock(name).read, locks._host._engine
    writer = await others.read_write_lock(name).write.acquire()
    readers = [asyncio.create_task(read.acquire(wait=60))]
    await eventually(lambda: any(line._blocked for line in engine.lines.values()))
    readers += [asyncio.create_task(read.acquire()) for _ in range(9)]
    [line] = engine.lines.values()
    await eventually(lambda: line.alarm._subscription.live and not engine.router.busy)

    stalled = proxy.stall_reply(name.encode())
    if first_reader == "is cancelled":
        await writer.release()
        resume = await stalled
        readers.pop(0).cancel()
    else:
        line.alarm.stop()  # as when the timer has just rung
        await writer.release()
        line._head()._expire()
        resume = await stalled
    resume()
    assert all(await asyncio.wait_for(asyncio.gather(*readers), 5))


async def test_a_grant_that_was_broken_on_its_way_is_not_used(
    kind, through_proxy, proxy, others, name
):
    locks = await through_proxy()
    await eventually(lambda: locks._host._engine._own_channel.live)
    stalled = proxy.stall_reply(name.encode())
    trying = asyncio.create_task(kind.make(locks, name).try_lock(lease=60))
    resume = await stalled
    assert await kind.make(others, name).force_release()
    async with kind.rival(others, name):
        resume()
        hold = await trying
        assert hold is None or await asyncio.wait_for(hold.wait_lost(), 2) is None


async def test_a_cancelled_close_leaks_no_grant(kind, through_proxy, proxy, server, name):
    locks = await through_proxy()
    stalled = proxy.stall_reply(name.encode())
    taking = asyncio.create_task(kind.make(locks, name).acquire(lease=600))
    resume = await stalled
    closing = asyncio.create_task(locks.aclose())
    with pytest.raises(LockUnavailableError):
        await taking
    closing.cancel()
    await asyncio.wait([closing])
    resume()
    await assert_nothing_left(server, name, locks)
    await eventually(lambda: not proxy.flows)

"""A release in one language wakes a waiter in the other by message, not by a timeout."""

import asyncio
from statistics import median
from time import monotonic

from tests.interop.kinds import each_pair_of_rivals, handle
from tests.support.waiting import eventually

SAFETY_NET = 1.0


@each_pair_of_rivals
async def test_python_wakes_java(java, locks, name, holding, wanting):
    """Unless told, Java would sleep for the whole of the lease."""
    thread = java.thread(wanting, name)
    async with handle(locks, holding, name, lease=100):
        waiting = thread.lock()
        await thread.asleep()
    await asyncio.wait_for(waiting, 10)
    await thread.unlock()


async def time_a_wait(lock, redis, name, free):
    """The seconds from asking to the grant, if `free` is called once the waiter is asleep."""
    started = monotonic()
    waiting = asyncio.ensure_future(lock.acquire())
    await eventually(lambda: redis.pubsub_channels(f"redisson*{name}*"))
    await asyncio.sleep(0.05)  # for the attempt that follows the subscription
    assert not waiting.done()
    await free()
    hold = await waiting
    waited = monotonic() - started
    await hold.release()
    return waited


@each_pair_of_rivals
async def test_java_wakes_python(java, locks, redis, name, holding, wanting):
    """A wait that ends before the first poll was ended by a message."""
    waits = []
    for round_name in (f"{{{name}}}:{number}" for number in range(3)):
        thread, lock = java.thread(holding, round_name), handle(locks, wanting, round_name)
        await thread.lock()
        waits.append(await time_a_wait(lock, redis, round_name, thread.unlock))
    assert median(waits) < SAFETY_NET * 0.7


async def test_without_a_message_the_same_wait_lasts_until_the_poll(locks, redis, name):
    async def delete():
        redis.delete(name)

    redis.hset(name, "someone:1", 1)
    redis.expire(name, 30)
    assert await time_a_wait(locks.lock(name), redis, name, delete) > SAFETY_NET * 0.7

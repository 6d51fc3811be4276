"""What docs/from-redis-py.md says of a mixed fleet, against redis-py's own `Lock`."""

import asyncio

import pytest
from redis.exceptions import ResponseError

from leaselock import LockError
from tests.support.waiting import eventually


@pytest.fixture
async def redis(standalone):
    async with standalone.client() as client:
        yield client


async def test_a_mixed_fleet_loses_no_update(redis, connect, name):
    async def count(new_lock):
        for _ in range(20):
            async with new_lock():
                await redis.set(f"{name}:count", int(await redis.get(f"{name}:count") or 0) + 1)
            await asyncio.sleep(0.002)  # lets the other side in

    old = [count(lambda: redis.lock(name, timeout=30, sleep=0.001)) for _ in range(2)]
    new = [count(lambda locks=locks: locks.lock(name)) for locks in map(connect, [redis] * 2)]
    await asyncio.gather(*old, *new)
    assert await redis.get(f"{name}:count") == b"80"


async def test_a_waiter_notices_a_silent_release_long_before_the_ttl(redis, connect, name):
    lock = connect(redis).lock(name)

    async def is_waiting():
        return await redis.pubsub_channels(f"*{name}*")

    async with redis.lock(name, timeout=600):
        waiter = asyncio.create_task(lock.acquire(wait=60))
        await eventually(is_waiting)
        assert not waiter.done()
    await (await asyncio.wait_for(waiter, 10)).release()


async def test_a_lock_with_no_timeout_is_an_error(redis, connect, name):
    async with redis.lock(name):
        with pytest.raises(LockError, match="no TTL"):
            await connect(redis).lock(name).acquire()


async def test_force_release_leaves_the_old_lock_alone(redis, connect, name):
    async with redis.lock(name, timeout=30) as old:
        with pytest.raises(LockError, match="left as it is"):
            await connect(redis).lock(name).force_release()
        assert await old.owned()


async def test_a_late_old_holder_gets_wrongtype_and_harms_nothing(redis, connect, name):
    old, new = redis.lock(name, timeout=0.05), connect(redis).lock(name)
    assert await old.acquire()
    async with new:
        for call in old.locked, old.owned, lambda: old.extend(1), old.reacquire, old.release:
            with pytest.raises(ResponseError, match="WRONGTYPE"):
                await call()
        assert await new.is_held()

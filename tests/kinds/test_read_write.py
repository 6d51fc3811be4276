import asyncio
from contextlib import AsyncExitStack

import pytest

from leaselock import LockError
from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release
from tests.support.waiting import eventually


async def test_waiting_readers_all_enter_together(locks, others, name, standalone, no_safety_net):
    together = asyncio.Barrier(40)

    async def read(client):
        async with client.read_write_lock(name).read:
            await together.wait()

    async with locks.read_write_lock(name).write:
        readers = [asyncio.create_task(read(client)) for client in (locks, others) * 20]
        await eventually(lambda: standalone.admin.zcard(f"leaselock_turns:{{{name}}}") == 2)
    await asyncio.wait_for(asyncio.gather(*readers), 10)
    await assert_nothing_left(standalone, name, locks, others)


async def test_an_exit_stack_closed_by_another_task_releases_its_own_read(locks, name):
    read = locks.read_write_lock(name).read
    stacks = AsyncExitStack(), AsyncExitStack()
    async with read as own:
        first, second = [await asyncio.create_task(s.enter_async_context(read)) for s in stacks]
        await asyncio.create_task(stacks[1].aclose())
        own.check()
        first.check()
        assert "released" in repr(second)
        await stacks[0].aclose()
        own.check()
        assert "released" in repr(first)


async def test_an_upgrade_raises_at_once(locks, name):
    lock = locks.read_write_lock(name)
    async with lock.read:
        with pytest.raises(LockError, match="can't become the writer"):
            await lock.write.acquire()


async def test_a_downgrade_admits_readers_and_is_renewed(
    connect, standalone, others, name, no_safety_net
):
    lock, theirs = connect(standalone.url, watchdog=0.9), others.read_write_lock(name)
    lock = lock.read_write_lock(name)
    writing = await lock.write.acquire(lease=100)
    reader = await start_waiting(theirs.read)
    async with lock.read as reading:
        await take_and_release(lock.write)
        await writing.release()
        assert await asyncio.wait_for(reader, 2.5)
        await asyncio.sleep(1.1)
        assert not reading.lost
        assert await theirs.write.try_lock() is None
    assert await theirs.write.try_lock()


async def test_a_writers_read_leaves_its_write_alone(locks, others, name):
    lock = locks.read_write_lock(name)
    async with lock.write:
        await lock.read.acquire(lease=0.5)
        await lock.read.release()
        assert await lock.write.remaining() > 20
        assert await others.read_write_lock(name).read.try_lock() is None


async def test_a_shorter_lease_does_not_cut_another_reader_short(locks, others, admin, name):
    async with locks.read_write_lock(name, lease=100).read:
        short = await others.read_write_lock(name).read.acquire(lease=0.2)
        await short.wait_lost()
        assert admin.ttl(name) > 90
        assert await others.read_write_lock(name).write.try_lock() is None


async def test_a_longer_lease_leaves_with_its_reader(locks, others, admin, name):
    async with locks.read_write_lock(name, lease=5).read:
        await take_and_release(others.read_write_lock(name, lease=100).read)
        assert admin.ttl(name) <= 5


async def test_a_waiting_writer_keeps_out_new_readers_but_not_re_entry(
    locks, others, connect, standalone, name
):
    read = locks.read_write_lock(name).read
    async with read:
        writer = await start_waiting(connect(standalone.url).read_write_lock(name).write)
        assert await others.read_write_lock(name).read.try_lock() is None
        await take_and_release(read)
    assert await writer


async def test_a_stream_of_writers_does_not_starve_a_reader(locks, others, name):
    async def write(client):
        while True:
            async with client.read_write_lock(name).write:
                await asyncio.sleep(0.001)

    writers = [asyncio.create_task(write(client)) for client in (locks, others) * 3]
    for client in (locks, others) * 3:
        await asyncio.sleep(0.01)
        assert await take_and_release(client.read_write_lock(name, wait=10).read)
    for writer in writers:
        writer.cancel()
    await asyncio.wait(writers)

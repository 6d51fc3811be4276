"""Readers, and permits, held in both languages at once."""

import asyncio

import pytest


@pytest.mark.parametrize("first_out", ["java", "python"])
async def test_a_reader_outlasts_the_other_languages_release(java, locks, redis, name, first_out):
    lock, reader = locks.read_write_lock(name), java.thread("read", name)
    await reader.lock()
    hold = await lock.read.acquire(wait=0)
    first, last = (reader.unlock, hold.release)[:: 1 if first_out == "java" else -1]
    await first()
    assert len((await lock.info()).holders) == 1
    assert not await java.thread("write", name).try_lock()
    await last()
    assert not redis.exists(name)


async def test_a_downgrade_admits_waiting_java_readers(java, locks, name):
    lock, readers = locks.read_write_lock(name), [java.thread("read", name) for _ in range(3)]
    async with lock.write:
        waiting = [reader.lock() for reader in readers]
        for reader in readers:
            await reader.asleep()
        await lock.read.acquire()
    await asyncio.wait_for(asyncio.gather(*waiting), 10)
    for reader in readers:
        await reader.unlock()
    assert not await java.thread("write", name).try_lock()
    await lock.read.release()


async def test_permits_come_from_one_stock(java, locks, name):
    semaphore = locks.semaphore(name, 3)
    ours = await semaphore.acquire()
    thread = java.thread("semaphore", name)
    assert [await thread.try_lock() for _ in range(3)] == [True, True, False]
    assert await semaphore.try_lock() is None
    info = await semaphore.info()
    assert info.permits == 3
    assert sorted(holder.host is None for holder in info.holders) == [False, True, True]

    waiting = thread.lock()
    await thread.asleep()
    await semaphore.set_permits(4)
    await asyncio.wait_for(waiting, 10)
    await ours.release()
    for _ in range(3):
        await thread.unlock()
    assert await semaphore.available() == 4

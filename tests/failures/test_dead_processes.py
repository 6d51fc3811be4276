import asyncio
import signal

from tests.support.holder import other_process
from tests.support.kinds import KINDS, assert_nothing_left, start_waiting, take_and_release
from tests.support.waiting import eventually


async def test_a_killed_holders_lock_frees_at_its_ttl(kind, others, server, name, no_safety_net):
    async with other_process(server.url, kind, name, watchdog=1) as process:
        assert await process.stdout.readline() == b"held\n"
        waiter = await start_waiting(kind.rival(others, name))
    assert await asyncio.wait_for(waiter, 5)


async def test_a_stopped_holder_learns_and_spares_its_successor(kind, others, server, name):
    async with other_process(server.url, kind, name, watchdog=1) as process:
        assert await process.stdout.readline() == b"held\n"
        process.send_signal(signal.SIGSTOP)
        lock = kind.rival(others, name)
        async with lock:
            process.send_signal(signal.SIGCONT)
            assert await process.stdout.readline() == b"lost\n"
            assert await lock.is_held()


async def test_a_dead_waiter_does_not_block_a_live_one(kind, others, connect, server, name):
    hold = await kind.rival(others, name).acquire()
    async with other_process(server.url, kind, name):
        await eventually(lambda: server.admin.pubsub_channels(f"*{name}*"))
    waiter = await start_waiting(kind.rival(connect(server.url), name))
    await hold.release()
    assert await asyncio.wait_for(waiter, 5)


async def test_many_dead_fair_waiters_cost_one_wait(others, connect, server, name):
    lock, queue = others.lock(name, fair=True), f"redisson_lock_queue:{{{name}}}"
    async with lock:
        for processes in (1, 2, 3):
            async with other_process(server.url, KINDS["fair"], name, tasks=200):
                await eventually(lambda n=processes: server.admin.llen(queue) == 200 * n)
        waiter = await start_waiting(connect(server.url).lock(name, fair=True))
    assert await asyncio.wait_for(waiter, 5)
    await assert_nothing_left(server, name, others)


async def test_fair_waiters_purged_while_stopped_come_back(others, server, name):
    lock, queue = others.lock(name, fair=True), f"redisson_lock_queue:{{{name}}}"
    hold = await lock.acquire()
    async with other_process(server.url, KINDS["fair"], name, tasks=3) as process:
        await eventually(lambda: server.admin.llen(queue) == 3)
        process.send_signal(signal.SIGSTOP)
        await hold.release()
        await take_and_release(lock)
        process.send_signal(signal.SIGCONT)
        assert await process.stdout.readline() == b"held\n"


async def test_a_dead_readers_share_expires_beside_a_live_one(others, connect, server, name):
    lock = others.read_write_lock(name)

    async def readers():
        return len((await lock.info()).holders)

    async with lock.read:
        async with other_process(server.url, KINDS["read"], name, watchdog=1) as process:
            assert await process.stdout.readline() == b"held\n"
            assert await readers() == 2

        async def alone():
            return await readers() == 1

        await eventually(alone)
    assert await connect(server.url).read_write_lock(name).write.try_lock()


async def test_a_dead_waiting_writer_stops_blocking_readers(others, connect, server, name):
    async with others.read_write_lock(name).read:
        async with other_process(server.url, KINDS["write"], name):
            await eventually(lambda: server.admin.exists(f"leaselock_writers:{{{name}}}"))
        assert await take_and_release(connect(server.url).read_write_lock(name, wait=10).read)

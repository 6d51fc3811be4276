import asyncio
import time

from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release
from tests.support.waiting import eventually


async def test_order_of_arrival_holds_across_tasks_and_processes(locks, others, name):
    order = []

    async def enter(lock):
        async with lock:
            order.append(asyncio.current_task())

    async with locks.lock(name, fair=True):
        clients = [locks, others, others, locks, others, locks, locks, others]
        waiters = [await start_waiting(client.lock(name, fair=True), enter) for client in clients]
        waiters.pop(3).cancel()
    await asyncio.gather(*waiters)
    assert order == waiters


async def test_a_try_respects_the_queue(locks, admin, name):
    admin.rpush(f"redisson_lock_queue:{{{name}}}", "java:1")
    admin.zadd(f"redisson_lock_timeout:{{{name}}}", {"java:1": time.time() * 1000 + 60_000})
    assert await locks.lock(name, fair=True).try_lock() is None
    assert admin.lrange(f"redisson_lock_queue:{{{name}}}", 0, -1) == [b"java:1"]


async def test_a_live_waiter_keeps_its_place_past_its_score(locks, others, admin, name):
    deadlines = f"redisson_lock_timeout:{{{name}}}"
    hold = await locks.lock(name, fair=True).acquire()
    first = await start_waiting(others.lock(name, fair=True), lambda lock: lock.acquire())
    second = await start_waiting(locks.lock(name, fair=True))
    tickets = admin.zrange(deadlines, 0, -1)
    admin.zadd(deadlines, dict.fromkeys(tickets, 1))  # as if hours had passed
    await eventually(lambda: admin.zcount(deadlines, time.time() * 1000 + 300_000, "+inf") == 2)
    admin.zadd(deadlines, dict.fromkeys(tickets, 1))
    await hold.release()
    hold = await first
    assert not second.done()
    await hold.release()
    await second


async def test_a_stray_ticket_of_a_live_process_is_removed(locks, admin, name, standalone):
    lock = locks.lock(name, fair=True, wait=10)
    async with lock:
        (stray,) = admin.hkeys(name)
    admin.rpush(f"redisson_lock_queue:{{{name}}}", stray)
    admin.zadd(f"redisson_lock_timeout:{{{name}}}", {stray: 2e13})
    assert await take_and_release(lock)
    await assert_nothing_left(standalone, name, locks)


async def test_a_hand_off_costs_the_same_whatever_the_queue(connect, server, name):
    async def commands_per_hand_off(waiters):
        lock = connect(server.url).lock(name, fair=True)
        async with lock:
            tasks = [asyncio.create_task(take_and_release(lock)) for _ in range(waiters)]
            await eventually(
                lambda: server.admin.llen(f"redisson_lock_queue:{{{name}}}") == waiters
            )
            before = server.admin.info("stats")["total_commands_processed"]
        await asyncio.gather(*tasks)
        return (server.admin.info("stats")["total_commands_processed"] - before) / waiters

    assert await commands_per_hand_off(500) < 1.2 * await commands_per_hand_off(20)

"""Workloads in which several tasks or processes want one lock."""

import asyncio
import random
from itertools import pairwise
from secrets import token_hex
from statistics import median
from time import monotonic

from benchmarks.contenders import data_client
from benchmarks.processes import finish, in_processes

NAME, STOCK = "bench:lock", "bench:stock"
PROCESSES, BUYERS = 4, 250
PATIENCE = 5
"""A contender that needs longer is stopped, and rated by what it has done."""
HOLD, STEADY_TASKS = 0.001, 25


async def _warm_up(lock_named, number):
    for _ in range(20):
        async with lock_named(f"bench:warm-up:{number}"):
            pass


async def _run_until(coroutines, seconds):
    done, unfinished = await asyncio.wait(map(asyncio.create_task, coroutines), timeout=seconds)
    for task in done:
        task.result()
    return not unfinished


def sale(contender, server, url=None, *, processes=PROCESSES, buyers=BUYERS, run=asyncio.run):
    """Every buyer arrives at once, and does a GET and a SET under the lock. Sales a second."""
    url = url or server.url
    # The last commands of a stopped contender can still be in a proxy, so each run has new keys.
    name, stock = (f"{key}:{token_hex(4)}" for key in (NAME, STOCK))

    async def work(number, together):
        async def buy():
            async with lock_named(name):
                await redis.set(stock, int(await redis.get(stock)) - 1)
                sold.append(monotonic())

        sold = []
        async with contender(url) as lock_named, data_client(url, 1) as redis:
            await _warm_up(lock_named, number)
            await redis.ping()
            together()
            started = monotonic()
            finished = await _run_until([buy() for _ in range(buyers)], PATIENCE)
            await finish((started, sold[-1] if finished else monotonic(), len(sold), finished))

    server.admin.set(stock, processes * buyers)
    starts, ends, sales, finished = zip(*in_processes(work, processes, run=run), strict=True)
    assert not all(finished) or server.admin.get(stock) == b"0", "exclusion was broken"
    return sum(sales) / (max(ends) - min(starts))


def sale_limit(server):
    """The same GET and SET one after another, with no lock to take."""

    async def work(number, together):
        async with data_client(server.url, 1) as redis:
            await redis.set(STOCK, 0)
            started = monotonic()
            for _ in range(PROCESSES * BUYERS):
                await redis.set(STOCK, int(await redis.get(STOCK)) - 1)
            return PROCESSES * BUYERS / (monotonic() - started)

    return in_processes(work)[0]


def hand_off(contender, url, rounds=40):
    """Milliseconds from a release in one process to the entry of a waiter in another."""

    async def work(number, together):
        moments, chance = [], random.Random(1)
        async with contender(url) as lock_named:
            await _warm_up(lock_named, number)
            for _ in range(rounds):
                if number == 0:
                    async with lock_named(NAME):
                        together()
                        await asyncio.sleep(chance.uniform(0.01, 0.02))
                        moments.append(monotonic())
                else:
                    together()
                    async with lock_named(NAME):
                        moments.append(monotonic())
                await asyncio.to_thread(together)
        return moments

    released, entered = in_processes(work, 2)
    gaps = [entry - release for release, entry in zip(released, entered, strict=True)]
    assert min(gaps) > 0, "exclusion was broken"
    return median(gaps) * 1000


def steady(contender, url, processes, tasks=STEADY_TASKS):
    """Tasks loop on a 1 ms hold. Holds a second, and the 99th percentile of waits in ms."""
    seconds, settling = 2 + processes / 4, 0.2 + processes * tasks * HOLD * 1.3

    async def work(number, together):
        async def loop(place):
            while True:
                waiting[place] = asked = monotonic()
                async with lock_named(NAME):
                    entered = waiting[place] = monotonic()
                    await asyncio.sleep(HOLD)
                    holds.append((entered, monotonic(), asked))

        holds, waiting = [], {}
        async with contender(url) as lock_named:
            await _warm_up(lock_named, number)
            together()
            await _run_until([loop(place) for place in range(tasks)], settling + seconds)
            # A task that never got in has waited too.
            await finish((holds, [monotonic() - asked for asked in waiting.values()]))

    results = in_processes(work, processes)
    holds = sorted(hold for holds, _ in results for hold in holds)
    assert all(one[1] <= next_[0] for one, next_ in pairwise(holds)), "exclusion was broken"
    start = holds[0][0] + settling
    counted = [hold for hold in holds if start <= hold[0] < start + seconds - 0.1]
    waits = [entered - asked for entered, _, asked in counted]
    longest = max(waits, default=0)
    waits += [wait for _, unserved in results for wait in unserved if wait > longest]
    return len(counted) / (seconds - 0.1), sorted(waits)[int(len(waits) * 0.99)] * 1000


def queue(contender, url, waiters):
    """Hand-offs a second while a queue of this length drains."""

    async def work(number, together):
        async def enter(place):
            async with lock_named(NAME):
                order.append(place)

        spent, served = 0, 0
        async with contender(url) as lock_named:
            while spent < 0.3 and served < 100 * waiters:
                order = []
                async with lock_named(NAME):
                    tasks = [asyncio.create_task(enter(place)) for place in range(waiters)]
                    await asyncio.sleep(0.01 + waiters / 1500)
                    assert not order, "exclusion was broken"
                    started = monotonic()
                await asyncio.gather(*tasks)
                spent, served = spent + monotonic() - started, served + waiters
        return served / spent

    return in_processes(work)[0]

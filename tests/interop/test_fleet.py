"""Both languages at full speed on one lock."""

import asyncio

import pytest

from tests.interop.fleet import Fleet
from tests.interop.java import NEWEST
from tests.interop.kinds import EXCLUSIVE, handle
from tests.interop.redisson import Redisson
from tests.support.waiting import eventually

PATIENCE = 10
TURNS = 3


@pytest.mark.parametrize("kind", EXCLUSIVE)
async def test_a_mixed_fleet_loses_no_update(fleet, connect, deployment, kind):
    async def both_have_counted():
        ours = fleet.python_rounds.count(kind)
        return ours >= 50 and await fleet.count() >= ours + 20

    async with fleet.running():
        for side in [kind, "read"] if kind == "write" else [kind]:
            fleet.add_java(side, hold=0.001, threads=1 if side == "read" else 4)
            for _ in range(2):
                fleet.add_python(connect(deployment.spec["url"]), side, hold=0.001, tasks=3)
        await eventually(both_have_counted, within=30)
    assert await fleet.count() == (fleet.java_rounds + fleet.python_rounds).count(kind)


LOADS = [
    *((kind, kind, workers) for kind in EXCLUSIVE for workers in (1, 16)),
    ("write", "read", 16),
    ("read", "write", 1),
]


async def take_turns(thread, fleet):
    for _ in range(TURNS):
        enough = len(fleet.python_rounds) + 10
        await eventually(lambda enough=enough: len(fleet.python_rounds) >= enough)
        assert await thread.try_lock(wait=PATIENCE)
        await thread.unlock()


@pytest.mark.parametrize(("busy", "wanting", "tasks"), LOADS)
async def test_busy_python_lets_java_in(fleet, java, locks, name, busy, wanting, tasks):
    async with fleet.running():
        fleet.add_python(locks, busy, hold=0.002, tasks=tasks)
        await take_turns(java.thread(wanting, name), fleet)


async def test_overlapping_python_readers_let_a_java_writer_in(
    fleet, java, connect, deployment, name
):
    async with fleet.running():
        for holds in [(0.031, 0.047), (0.037, 0.053), (0.041, 0.059)]:
            locks = connect(deployment.spec["url"])
            for hold in holds:
                fleet.add_python(locks, "read", hold)
        await take_turns(java.thread("write", name), fleet)


async def test_slow_python_readers_let_a_java_writer_in(java, locks, name):
    """A read starts every 0.3 s and lasts 2.7 s, longer than any short opening."""

    async def read():
        async with locks.read_write_lock(name).read:
            await asyncio.sleep(2.7)

    readers, writer = [asyncio.create_task(read())], java.thread("write", name)
    await eventually(locks.read_write_lock(name).read.is_locked)
    attempt = writer.try_lock(wait=PATIENCE)
    while not attempt.done():
        await asyncio.wait([attempt], timeout=0.3)
        readers.append(asyncio.create_task(read()))
    for reader in readers:
        reader.cancel()
    await asyncio.wait(readers)
    assert await attempt
    await writer.unlock()


async def test_busy_python_lets_a_distant_java_in(server, proxy, connect):
    """Java's round trip is 10 ms, twice the usual opening."""

    async def contend(kind):
        fleet, thread = Fleet(java, redis, kind), java.thread(kind, kind)
        async with fleet.running():
            fleet.add_python(connect(server.url), kind, hold=0.1, tasks=4)
            await eventually(lambda: fleet.python_rounds)
            assert await thread.try_lock(wait=PATIENCE)
            await thread.unlock()

    with await asyncio.to_thread(Redisson, NEWEST, server, url=proxy.url) as java:
        proxy.delay = 0.005
        async with server.client() as redis:
            await asyncio.gather(*map(contend, ["plain", "write", "semaphore"]))


@pytest.mark.parametrize(("busy", "wanting", "threads"), LOADS)
async def test_busy_java_lets_python_in(fleet, locks, name, busy, wanting, threads):
    async with fleet.running():
        fleet.add_java(busy, hold=0.002, threads=threads)
        for _ in range(TURNS):
            await eventually(handle(locks, busy, name).is_locked)
            hold = await handle(locks, wanting, name).try_lock(wait=PATIENCE)
            assert hold
            await hold.release()

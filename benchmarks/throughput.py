"""Workloads that count lock cycles in one process."""

import asyncio
import socket
from contextlib import asynccontextmanager
from time import monotonic

from benchmarks.processes import in_processes
from leaselock import LockClient

SECONDS = 1.5


async def count_cycles(lock_named, tasks, *, names=None, room=1, seconds=SECONDS):
    """Each task loops on one name. No more than `room` may ever be inside the same lock."""
    inside, cycles, running = [0] * tasks, 0, True

    async def loop(number):
        nonlocal cycles
        name = f"bench:{number}"
        while running:
            async with lock_named(name):
                inside[number] += 1
                if names:
                    await asyncio.sleep(0)
                assert inside[number] <= room, "exclusion was broken"
                inside[number] -= 1
            cycles += 1

    loops = [asyncio.create_task(loop(number % (names or tasks))) for number in range(tasks)]
    warm_until = monotonic() + 30
    await asyncio.sleep(0.2)
    while cycles < 2 * tasks and monotonic() < warm_until:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    # With many tasks, cycles end in waves; the window must hold several.
    before, started = cycles, monotonic()
    await asyncio.sleep(seconds)
    while cycles - before < 3 * tasks and monotonic() < started + 10:  # noqa: ASYNC110
        await asyncio.sleep(0.05)
    rate = (cycles - before) / (monotonic() - started)
    running = False
    await asyncio.gather(*loops)
    return rate


def wide(contender, url, tasks, *, run=asyncio.run, **options):
    async def work(number, together):
        async with contender(url) as lock_named:
            return await count_cycles(lock_named, tasks, **options)

    return in_processes(work, run=run)[0]


def bare_socket(server):
    """The limit for one task: two PING round trips for each cycle, on a blocking socket."""
    with socket.create_connection(("127.0.0.1", server.port)) as connection:
        trips, started = 0, monotonic()
        while monotonic() < started + SECONDS:
            connection.sendall(b"PING\r\n")
            connection.recv(64)
            trips += 1
    return trips / 2 / SECONDS


def kind(make):
    """A contender from a function of our client and a name."""

    @asynccontextmanager
    async def contender(url):
        async with LockClient(url) as locks:
            yield lambda name: make(locks, name)

    return contender


def multi(size):
    return kind(lambda locks, name: locks.multi_lock([f"{name}:{n}" for n in range(size)]))


def _looping(prepare, tasks):
    """For interfaces that are not one `async with`: `prepare` gives the step to repeat."""

    def measure(url):
        async def work(number, together):
            steps, end = 0, monotonic() + SECONDS

            async def loop(name):
                nonlocal steps
                step = await prepare(locks, name)
                while monotonic() < end:
                    await step()
                    steps += 1

            async with LockClient(url) as locks:
                await asyncio.gather(*(loop(f"bench:{n}") for n in range(tasks)))
                return steps / (monotonic() - end + SECONDS)

        return in_processes(work)[0]

    return measure


async def _decorated(locks, name):
    @locks.locked("{name}")
    async def handler(name): ...

    return lambda: handler(name)


async def _tried(locks, name):
    async def step():
        lock = locks.lock(name)
        assert await lock.try_lock(wait=1, lease=10)
        await lock.release()

    return step


async def _re_entered(locks, name):
    async def step():
        async with lock:
            pass

    lock = locks.lock(name)
    await lock.acquire()
    return step


def kinds(url, tasks, *, contended=False):
    """A measurement of keys a second for each kind and interface."""

    def of(contender, keys=1, room=1):
        options = {"names": 1, "room": room} if contended else {}
        count = tasks if contended else max(1, tasks // keys)
        return lambda: keys * wide(contender, url, count, **options)

    measurements = {
        "plain": of(kind(lambda locks, name: locks.lock(name))),
        "fenced": of(kind(lambda locks, name: locks.lock(name, fenced=True))),
        "fair": of(kind(lambda locks, name: locks.lock(name, fair=True))),
        "read": of(kind(lambda locks, name: locks.read_write_lock(name).read), room=tasks),
        "write": of(kind(lambda locks, name: locks.read_write_lock(name).write)),
        "semaphore": of(kind(lambda locks, name: locks.semaphore(name, 3)), room=3),
        "multi of 2": of(multi(2), keys=2),
        "multi of 100": of(multi(100), keys=100),
    }
    if not contended:
        steps = {"decorator": _decorated, "try_lock": _tried, "re-entry": _re_entered}
        for label, prepare in steps.items():
            measurements[label] = lambda prepare=prepare: _looping(prepare, tasks)(url)
    return measurements

"""Every kind of lock behind one face, so that a test can run against them all."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.waiting import eventually


@dataclass(frozen=True)
class Kind:
    make: Callable
    """(client, name, **options) -> a handle."""
    make_rival: Callable | None = None
    reentrant: bool = True

    def rival(self, *arguments, **options):
        """A handle that a holder of this kind keeps out, and the reverse."""
        return (self.make_rival or self.make)(*arguments, **options)


def _write(locks, name, **options):
    return locks.read_write_lock(name, **options).write


def _semaphore(locks, name, reentrant=None, **options):
    return locks.semaphore(name, 1, **options)


KINDS = {
    "plain": Kind(lambda locks, name, **options: locks.lock(name, **options)),
    "fenced": Kind(lambda locks, name, **options: locks.lock(name, fenced=True, **options)),
    "fair": Kind(lambda locks, name, **options: locks.lock(name, fair=True, **options)),
    "write": Kind(_write),
    "read": Kind(
        lambda locks, name, **options: locks.read_write_lock(name, **options).read, _write
    ),
    "semaphore": Kind(_semaphore, reentrant=False),
    "multi": Kind(lambda locks, name, **options: locks.multi_lock([name, f"{name}+"], **options)),
}


async def take_and_release(lock):
    async with lock as hold:
        return hold


async def start_waiting(lock, work=take_and_release):
    """Start a task on a busy lock, and return it once Redis lists one more waiter."""

    async def waiters():
        info = await lock.info()
        return len((info[0] if isinstance(info, tuple) else info).waiters)

    before = await waiters()
    task = asyncio.create_task(work(lock))

    async def listed():
        return task.done() or await waiters() > before

    await eventually(listed)
    return task


def _meant_to_stay(admin, key):
    """A fencing counter, or a semaphore's capacity: its free count plus its lapsed permits."""
    if key.endswith(b":timeout"):
        return not admin.zcount(key, time.time() * 1000, "+inf")
    return admin.type(key) == b"string" and admin.pttl(key) == -1


def leftovers(deployment, name):
    found = []
    for master in deployment.masters():
        admin, pattern = master.admin, f"*{name}*"
        found += [key for key in admin.keys(pattern) if not _meant_to_stay(admin, key)]
        found += admin.pubsub_channels(pattern)
    return found


async def assert_nothing_left(deployment, name, *clients):
    await eventually(lambda: not leftovers(deployment, name), within=2)
    for client in clients:
        engine = client._host._engine
        await eventually(lambda engine=engine: not engine.lines, within=2)
        assert not engine.ledger.held
        assert not engine.tickets

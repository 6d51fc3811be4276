"""How soon a holder or a waiter learns that something has changed. Each figure is the worst."""

import asyncio
from time import monotonic

from benchmarks.processes import in_processes
from leaselock import LockClient
from tests.support.servers import Server

TRIES = 20


async def _broken(ours, theirs, server):
    hold = await ours.lock("bench:broken").acquire()
    started = monotonic()
    await theirs.lock("bench:broken").force_release()
    await hold.wait_lost()
    return monotonic() - started


async def _expired(ours, theirs, server):
    started = monotonic()
    await theirs.lock("bench:expired").acquire(lease=0.1)
    async with ours.lock("bench:expired"):
        return monotonic() - started - 0.1


async def _restarted(ours, theirs, server):
    hold = await ours.lock("bench:restarted").acquire()
    server.kill()
    await asyncio.sleep(0.5)
    await asyncio.to_thread(server.start)
    started = monotonic()
    await hold.wait_lost()
    return monotonic() - started


def delays():
    async def work(number, together):
        cases = {"force_release": _broken, "expiry": _expired, "empty restart": _restarted}
        with Server() as server:
            async with LockClient(server.url) as ours, LockClient(server.url) as theirs:
                return {
                    label: 1000 * max([await case(ours, theirs, server) for _ in range(TRIES)])
                    for label, case in cases.items()
                }

    return in_processes(work)[0]

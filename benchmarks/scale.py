"""leaselock alone, at sizes far above ordinary use. Each returns named figures."""

import asyncio
import gc
import resource
import sys
from time import monotonic, process_time

from benchmarks.processes import finish, in_processes
from leaselock import LockClient


def _peak_bytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024


async def _longest_stall(seconds):
    longest, end = 0, monotonic() + seconds
    while (before := monotonic()) < end:
        await asyncio.sleep(0.02)
        longest = max(longest, monotonic() - before - 0.02)
    return longest


def holds(server, count=100_000):
    async def work(number, together):
        async def take(first):
            return [await locks.lock(f"bench:{n}").acquire() for n in range(first, count, 100)]

        async with LockClient(server.url) as locks:
            await locks.lock("bench").is_locked()
            before = _peak_bytes()
            held = [hold for some in await asyncio.gather(*map(take, range(100))) for hold in some]
            cpu, seconds = process_time(), 32
            stall = await _longest_stall(seconds)
            await finish(
                {
                    "lost": sum(hold.lost for hold in held) + count - server.admin.dbsize(),
                    "% of a core": (process_time() - cpu) / seconds * 100,
                    "bytes each": (_peak_bytes() - before) / count,
                    "longest stall, ms": stall * 1000,
                }
            )

    return in_processes(work)[0]


def _scripts_run(server):
    stats = server.admin.info("commandstats")
    sent = ("eval", "evalsha", "ping", "subscribe", "unsubscribe", "info")
    return sum(stats.get(f"cmdstat_{command}", {"calls": 0})["calls"] for command in sent)


def waiters(server, count, names):
    async def work(number, together):
        async def wait(place):
            async with locks.lock(f"bench:{place % names}"):
                pass

        async def queue_up():
            tasks = [asyncio.create_task(wait(place)) for place in range(count)]
            await asyncio.sleep(2)
            gc.collect()
            return tasks

        figures = {}
        async with LockClient(server.url) as locks, LockClient(server.url) as holder:
            held = [await holder.lock(f"bench:{n}").acquire(lease=600) for n in range(names)]
            connections = len(server.admin.client_list())
            tasks = await queue_up()
            figures["connections"] = len(server.admin.client_list()) - connections
            before = _scripts_run(server)
            await asyncio.sleep(5)
            figures["commands a second"] = (_scripts_run(server) - before - 1) / 5

            started = monotonic()
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)
            figures["cancel, µs each"] = (monotonic() - started) / count * 1e6

            tasks = await queue_up()
            started = monotonic()
            await asyncio.gather(*tasks, *(hold.release() for hold in held))
            figures["drain, µs each"] = (monotonic() - started) / count * 1e6
        return figures

    return in_processes(work)[0]


def memory(server, cycles=5_000_000):
    async def work(number, together):
        async def run(names):
            for name in names:
                async with locks.lock(f"bench:{name}"):
                    pass

        async def measure(names):
            await asyncio.gather(*(run(names) for _ in range(1000)))
            return _peak_bytes(), server.admin.info("memory")["used_memory"]

        async with LockClient(server.url) as locks:
            early = await measure(iter(range(cycles // 10)))
            late = await measure(iter(range(cycles // 10, cycles)))
        return {
            "process growth, KB": (late[0] - early[0]) / 1000,
            "Redis growth, KB": (late[1] - early[1]) / 1000,
            "keys left": server.admin.dbsize(),
        }

    return in_processes(work)[0]

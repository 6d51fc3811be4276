"""A worker process. It takes orders on its standard input, and leaves when that closes."""

import asyncio
import json
import logging
import random
import sys
import traceback
from time import monotonic

from redis.asyncio import RedisCluster, Sentinel
from redis.asyncio.cluster import ClusterNode

from leaselock import LockClient
from tests.chaos.history import NAMES, WATCHDOG, Journal
from tests.chaos.workload import Workload
from tests.support.topologies import SERVICE

REDIS_TIMEOUT = 1.5
CONTENDERS = [*NAMES, "plain", "fenced", "fair", "fair+fenced", "read", "semaphore", "semaphore"]


def redis_behind(host, topology, ports):
    """`host` has this worker's proxies, each on the port of the server behind it."""
    if topology == "sentinel":
        return Sentinel([(host, port) for port in ports], force_master_ip=host).master_for(SERVICE)
    if topology == "cluster":
        nodes = [ClusterNode(host, port) for port in ports]
        return RedisCluster(startup_nodes=nodes, address_remap=lambda address: (host, address[1]))
    return f"redis://{host}:{ports[0]}"


async def take_each_once(workload, contenders):
    """Every wait must end now that the faults have, and every kind must work again."""
    workload.stopping = True
    await asyncio.gather(*contenders)
    for kind in NAMES:
        while await workload.attempt(kind) != "released":  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    print("finished", flush=True)


async def work(client_class, path, seed, worker, life, route):
    journal, loop = Journal(path), asyncio.get_running_loop()

    def on_error(_, context):
        error = context.get("exception")
        trace = "".join(traceback.format_exception(error)) if error else ""
        journal.write(error=f"w{worker}.{life} at {monotonic():.3f}: {context['message']}\n{trace}")

    loop.set_exception_handler(on_error)
    orders = asyncio.StreamReader()
    await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(orders), sys.stdin)
    redis = redis_behind(**route)
    async with client_class(redis, watchdog=WATCHDOG, redis_timeout=REDIS_TIMEOUT) as locks:
        workload = Workload(locks, journal, random.Random(f"{seed}/{worker}/{life}"), worker, life)
        tasks = [asyncio.create_task(workload.contend(kind)) for kind in CONTENDERS]
        print("ready", flush=True)
        async for order in orders:
            if order == b"cancel\n":
                workload.cancel_some()
            else:
                tasks = [asyncio.create_task(take_each_once(workload, tasks))]
        workload.stopping = True
    await asyncio.wait(tasks)
    if others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in (await asyncio.wait(others, timeout=5))[1]:
            journal.write(leftover=f"the task {task.get_name()} of a closed client")


def main(client_class=LockClient):
    logging.Formatter.formatTime = lambda *_: f"{monotonic():.3f}"
    logging.basicConfig(format="%(asctime)s %(message)s")
    asyncio.run(work(client_class, **json.loads(sys.argv[-1])))


if __name__ == "__main__":
    main()

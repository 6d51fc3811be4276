"""Running one measurement in fresh processes, so that none inherits another's heap."""

import asyncio
import multiprocessing
import traceback
from contextlib import contextmanager

from tests.support.proxy import FaultProxy

FORK = multiprocessing.get_context("fork")
TIME_LIMIT = 600


_results = None


async def finish(result):
    """End this process's work without unwinding it: some peers take long to cancel."""
    _results.send((result, None))
    await asyncio.sleep(TIME_LIMIT)


def in_processes(work, count=1, *, run=asyncio.run):
    """Run `await work(number, together)` in each process, and return the results.

    Calling `together()` blocks until all of them have called it.
    """
    barrier = FORK.Barrier(count, timeout=TIME_LIMIT)

    def main(number, pipe):
        global _results
        _results = pipe
        try:
            pipe.send((run(work(number, barrier.wait)), None))
        except BaseException:
            barrier.abort()
            pipe.send((None, traceback.format_exc()))

    pipes = [FORK.Pipe(duplex=False) for _ in range(count)]
    processes = [FORK.Process(target=main, args=(n, pipe[1])) for n, pipe in enumerate(pipes)]
    for process in processes:
        process.start()
    try:
        outcomes = [pipe.recv() if pipe.poll(TIME_LIMIT) else (None, "stuck") for pipe, _ in pipes]
    finally:
        for process in processes:
            process.kill()
            process.join()
    if failures := [failure for _, failure in outcomes if failure]:
        raise RuntimeError("\n".join(failures))
    return [result for result, _ in outcomes]


@contextmanager
def delayed(server, seconds):
    """The URL of a proxy, in a process of its own, that adds this much to each round trip."""

    async def serve():
        async with FaultProxy(server.port) as proxy:
            proxy.reply_delay = seconds
            sending.send(proxy.url)
            await asyncio.sleep(10 * TIME_LIMIT)

    receiving, sending = FORK.Pipe(duplex=False)
    process = FORK.Process(target=lambda: asyncio.run(serve()), daemon=True)
    process.start()
    try:
        yield receiving.recv()
    finally:
        process.kill()

"""A real process that holds or waits for a lock, to be killed or stopped."""

import asyncio
import sys
from contextlib import asynccontextmanager

from leaselock import LockClient, LockLostError
from tests.support.kinds import KINDS


@asynccontextmanager
async def other_process(url, kind, name, *, watchdog=30, tasks=1):
    """Each of its tasks prints `held` on entering, and `lost` if it is interrupted."""
    label = next(label for label in KINDS if KINDS[label] is kind)
    arguments = map(str, (url, label, name, watchdog, tasks))
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-m", __name__, *arguments, stdout=asyncio.subprocess.PIPE
    )
    try:
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


async def _hold(lock):
    try:
        async with lock:
            print("held", flush=True)
            await asyncio.sleep(120)
    except LockLostError:
        print("lost", flush=True)


async def _main(url, label, name, watchdog, tasks):
    lock = KINDS[label].make(LockClient(url, watchdog=float(watchdog)), name)
    await asyncio.gather(*(_hold(lock) for _ in range(int(tasks))))


if __name__ == "__main__":
    asyncio.run(_main(*sys.argv[1:]))

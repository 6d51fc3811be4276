import asyncio
import multiprocessing
import subprocess
import sys

import pytest
import uvloop

from leaselock import LockClient, LockError, LockUnavailableError
from tests.support.kinds import start_waiting, take_and_release


async def holder_id(lock):
    async with lock:
        return (await lock.info()).holders[0].id


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
def test_one_loop_after_another(server, name, run):
    async def hand_over():
        async with lock:
            waiter = await start_waiting(LockClient(server.url).lock(name))
        return await waiter

    lock = LockClient(server.url).lock(name)
    assert [run(hand_over()).name for _ in range(3)] == [name] * 3
    assert server.admin.keys() == []


def test_a_call_made_outside_any_loop(standalone, name):
    assert asyncio.run(LockClient(standalone.url).lock(name).try_lock(lease=5))


async def test_two_running_loops_are_refused(connect, standalone, name):
    lock = connect(standalone.url).lock(name)
    await take_and_release(lock)
    with pytest.raises(LockError, match="another running event loop"):
        await asyncio.to_thread(asyncio.run, take_and_release(lock))
    assert await take_and_release(lock)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
async def test_a_forked_worker_has_its_own_identity(connect, standalone, name):
    async def in_child():
        tried = await locks.lock(name, owner="shared").try_lock()
        results.put((tried, await holder_id(locks.lock(f"{name}:child"))))

    locks, fork = connect(standalone.url), multiprocessing.get_context("fork")
    results = fork.SimpleQueue()
    async with locks.lock(name, owner="shared"):
        child = fork.Process(target=lambda: asyncio.run(in_child()))
        child.start()
        await asyncio.to_thread(child.join)
        assert child.exitcode == 0
        tried, child_id = results.get()
        parent_id = await holder_id(locks.lock(f"{name}:parent"))
    assert tried is None
    assert child_id.split(":")[1] != parent_id.split(":")[1]


ABRUPT_END = """
import asyncio, sys
from leaselock import LockClient

async def work(lock):
    async with lock:
        entered.set()
        await asyncio.sleep(100)

async def main():
    lock = LockClient(sys.argv[1]).lock("a")
    main.tasks = [asyncio.create_task(work(lock)) for _ in range(5)]
    await entered.wait()

entered = asyncio.Event()
asyncio.run(main())
"""


def test_a_program_that_never_closes_its_client_ends_cleanly(server):
    command = [sys.executable, "-X", "dev", "-c", ABRUPT_END, server.url]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [line for line in result.stderr.splitlines() if " took " not in line] == []
    assert server.admin.keys() == []


async def test_no_task_stays_behind(connect, standalone, name):
    locks = connect(standalone.url)
    await take_and_release(locks.lock(name))
    await locks.aclose()
    assert asyncio.all_tasks() == {asyncio.current_task()}


@pytest.mark.skipif(sys.version_info < (3, 12), reason="eager tasks came with Python 3.12")
async def test_eager_tasks(connect, standalone, name):
    asyncio.get_running_loop().set_task_factory(asyncio.eager_task_factory)
    lock = connect(standalone.url).lock(name)
    assert all(await asyncio.gather(*(take_and_release(lock) for _ in range(5))))
    with pytest.raises(LockUnavailableError, match="can't reach"):
        await connect("unix:///nonexistent.sock", redis_timeout=0.2).lock(name).try_lock()

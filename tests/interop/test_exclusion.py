"""Each language keeps the other out, sees it, and can break its lock."""

import asyncio

import pytest

from leaselock import LockLostError, LockTimeoutError
from tests.interop.kinds import EXCLUSIVE, each_pair_of_rivals, handle
from tests.interop.redisson import JavaError


@each_pair_of_rivals
async def test_python_keeps_java_out(java, locks, name, holding, wanting):
    thread = java.thread(wanting, name)
    async with handle(locks, holding, name):
        assert await java.thread(holding, name).is_locked()
        assert not await thread.try_lock()
        assert not await thread.try_lock(wait=0.05)
    assert await thread.try_lock()
    await thread.unlock()


@each_pair_of_rivals
async def test_java_keeps_python_out(java, locks, name, holding, wanting):
    thread, lock = java.thread(holding, name), handle(locks, wanting, name)
    await thread.lock()
    assert await handle(locks, holding, name).is_locked()
    assert await lock.try_lock() is None
    assert await lock.try_lock(wait=0.05) is None
    await thread.unlock()
    assert await lock.try_lock()
    await lock.release()


@pytest.mark.parametrize("kind", ["plain", "fair", "fenced", "read", "write"])
async def test_reentered_holds_last_until_the_outer_release(java, locks, name, kind):
    rival = "write" if kind == "read" else kind
    thread, lock = java.thread(kind, name), handle(locks, kind, name)
    async with lock:
        async with lock:
            pass
        assert not await java.thread(rival, name).try_lock()

    await thread.lock()
    await thread.lock()
    [holder] = (await lock.info()).holders
    assert holder.count == 2
    await thread.unlock()
    assert await handle(locks, rival, name).try_lock() is None
    await thread.unlock()
    assert not await lock.is_locked()


@pytest.mark.parametrize("pattern", ["{%s}:tagged", "%s 库存 *"])
async def test_unusual_names_share_their_companion_keys(java, locks, name, pattern):
    for kind in ("plain", "fair", "write", "semaphore"):
        unusual = pattern % (name + kind)
        thread = java.thread(kind, unusual)
        async with handle(locks, kind, unusual):
            waiting = thread.lock()
            await thread.asleep()
        await asyncio.wait_for(waiting, 10)
        assert len((await handle(locks, kind, unusual).info()).holders) == 1
        await thread.unlock()


@pytest.mark.parametrize("kind", ["plain", "fair", "fenced", "read", "write"])
async def test_a_java_holder_shows_as_its_raw_id(java, locks, name, kind):
    thread = java.thread(kind, name)
    await thread.lock()
    owner = await thread.owner_id() + (":write" if kind == "write" else "")
    [holder] = (await handle(locks, kind, name).info()).holders
    assert (holder.id, holder.host, holder.pid, holder.count) == (owner, None, None, 1)
    with pytest.raises(LockTimeoutError, match=owner):
        await handle(locks, "write" if kind == "read" else kind, name).acquire(wait=0)
    await thread.unlock()


@pytest.mark.parametrize("kind", [*EXCLUSIVE, "read"])
async def test_python_breaks_a_java_hold(java, locks, name, kind):
    holder, waiter = java.thread(kind, name), java.thread("write" if kind == "read" else kind, name)
    await holder.lock()
    waiting = waiter.lock()
    await waiter.asleep()
    assert await handle(locks, kind, name).force_release()
    await asyncio.wait_for(waiting, 10)
    with pytest.raises(JavaError, match="Illegal"):
        await holder.unlock()
    await waiter.unlock()


@pytest.mark.parametrize("kind", [*EXCLUSIVE, "read"])
async def test_java_breaks_a_python_hold(java, connect, deployment, name, kind):
    locks = connect(deployment.spec["url"], watchdog=1.5)
    hold = await handle(locks, kind, name).acquire()
    assert await java.thread(kind, name).force_unlock()
    successor = java.thread(kind, name)
    assert await successor.try_lock()
    await asyncio.wait_for(hold.wait_lost(), 10)
    with pytest.raises(LockLostError):
        await hold.release()
    await successor.unlock()

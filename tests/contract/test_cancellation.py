import asyncio
import random

import anyio
import pytest

from tests.support.kinds import assert_nothing_left, start_waiting, take_and_release


async def cancel_natively(lock, passes):
    task = asyncio.create_task(take_and_release(lock))
    for _ in range(passes):
        await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    return task.cancelled() or task.result()


async def cancel_with_anyio(lock, passes):
    async with anyio.create_task_group() as group:
        group.start_soon(take_and_release, lock)
        for _ in range(passes):
            await asyncio.sleep(0)
        group.cancel_scope.cancel()


async def cancel_by_timeout(lock, passes):
    try:
        async with asyncio.timeout(passes * 1e-5):
            await take_and_release(lock)
    except TimeoutError:
        pass


async def test_cancelling_at_any_moment_leaks_nothing(kind, locks, others, name, deployment):
    chance = random.Random(1)

    async def work(lock):
        for _ in range(125):
            cancel = chance.choice([cancel_natively, cancel_with_anyio, cancel_by_timeout])
            await cancel(lock, int(2 ** chance.uniform(0, 7)))

    handles = [make(client, name) for client in (locks, others) for make in (kind.make, kind.rival)]
    await asyncio.gather(*map(work, handles))
    await assert_nothing_left(deployment, name, locks, others)


async def test_a_cancelled_waiter_lets_the_next_one_in(kind, join, locks, name, no_safety_net):
    hold = await kind.make(locks, name).acquire()
    first = await start_waiting(kind.rival(join(), name))
    second = await start_waiting(kind.rival(join(), name))
    first.cancel()
    await hold.release()
    assert await asyncio.wait_for(second, 2.5)


async def test_a_block_releases_inside_a_cancelled_scope(kind, locks, others, name):
    with anyio.CancelScope() as scope:
        async with kind.make(locks, name):
            scope.cancel()
    assert scope.cancelled_caught
    assert await kind.rival(others, name).try_lock()


@pytest.mark.parametrize("through", ["handle", "hold"])
async def test_a_release_that_is_cancelled_before_it_starts_completes(
    kind, locks, name, deployment, through
):
    lock = kind.make(locks, name)
    hold = await lock.acquire()
    with anyio.CancelScope() as scope:
        scope.cancel()
        await asyncio.gather((lock if through == "handle" else hold).release())
    assert scope.cancelled_caught
    await assert_nothing_left(deployment, name, locks)


async def test_the_bodys_own_exception_beats_a_loss(kind, locks, name):
    async def body():
        async with kind.make(locks, name, lease=0.2):
            try:
                await asyncio.Event().wait()
            finally:
                raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        await body()


async def test_an_outside_cancellation_beats_a_loss(kind, locks, name):
    async def body():
        async with kind.make(locks, name, lease=0.2):
            try:
                await asyncio.Event().wait()
            finally:
                task.cancel()
                await asyncio.sleep(0)

    task = asyncio.create_task(body())
    await asyncio.wait([task])
    assert task.cancelled()


async def test_a_waiter_behind_a_cancelled_first_attempt_gets_in(kind, locks, name, no_safety_net):
    lock = kind.rival(locks, name)
    await take_and_release(lock)
    first, second = (asyncio.create_task(take_and_release(lock)) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    assert await asyncio.wait_for(second, 2.5)

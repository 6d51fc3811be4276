"""Seeded random steps on a real server, each compared with a model of one reentrant lock."""

import asyncio
import random

import pytest

from leaselock import LockLostError, LockNotHeldError, LockTimeoutError
from tests.support.waiting import eventually

STEPS = 120
KINDS = {
    "plain": lambda locks, owner: locks.lock("x", owner=owner),
    "fenced": lambda locks, owner: locks.lock("x", owner=owner, fenced=True),
    "fair": lambda locks, owner: locks.lock("x", owner=owner, fair=True),
    "fair+fenced": lambda locks, owner: locks.lock("x", owner=owner, fair=True, fenced=True),
    "write": lambda locks, owner: locks.read_write_lock("x", owner=owner).write,
}


class Machine:
    """Each actor is a handle with its own owner. The model is `holder`, `depth` and `waiting`."""

    def __init__(self, kind, actors, observer, proxy, rng):
        self.fair, self.fenced = "fair" in kind, "fenced" in kind
        self.actors, self.observer, self.proxy, self.rng = actors, observer, proxy, rng
        self.holder, self.depth, self.token = None, 0, 0
        self.waiting = {}

    async def step(self):
        rng = self.rng
        actor = rng.choice([actor for actor in self.actors if actor not in self.waiting])
        moves = [self.try_lock, self.release, self.cancel_early, self.reconnect]
        if self.holder is None:
            moves.append(self.expire)
        else:
            moves += 3 * [self.release_holder]
        if self.holder not in (None, actor):
            moves += [self.time_out, self.wait, self.wait, self.wait]
        if self.waiting:
            moves += [self.cancel_waiter, self.release_and_cancel]
        move = rng.choice(moves)
        print(move.__name__, self.actors.index(actor))  # pytest shows the steps of a failure
        await move(actor)
        await self.compare()

    def granted(self, actor, hold):
        assert self.holder in (None, actor)
        if self.fenced:
            assert hold.token == self.token if self.depth else hold.token > self.token
        self.holder, self.depth, self.token = actor, self.depth + 1, hold.token

    async def compare(self):
        if self.holder is None and self.waiting:
            await asyncio.wait(self.waiting.values(), timeout=10, return_when="FIRST_COMPLETED")
            (winner,) = (actor for actor, task in self.waiting.items() if task.done())
            assert not self.fair or winner is next(iter(self.waiting))
            self.granted(winner, self.waiting.pop(winner).result())
        await eventually(self.redis_agrees)
        assert not any(task.done() for task in self.waiting.values())
        for actor in self.actors:
            assert await actor.hold_count() == (self.depth if actor is self.holder else 0)

    async def redis_agrees(self):
        info = await self.observer.info()
        counts = [holder.count for holder in info.holders]
        queue_agrees = not self.fair or len(info.waiters) == len(self.waiting)
        return queue_agrees and counts == ([self.depth] if self.holder else [])

    async def cancel(self, actor, task):
        """After a few passes of the loop, so that it lands on any await, or too late."""
        for _ in range(self.rng.randrange(12)):
            await asyncio.sleep(0)
        task.cancel()
        await asyncio.wait([task])
        if not task.cancelled():
            self.granted(actor, task.result())

    # Moves

    async def try_lock(self, actor):
        hold = await actor.try_lock()
        assert (hold is not None) == (self.holder in (None, actor))
        if hold:
            self.granted(actor, hold)

    async def wait(self, actor):
        self.waiting[actor] = asyncio.create_task(actor.acquire())

    async def time_out(self, actor):
        with pytest.raises(LockTimeoutError):
            await actor.acquire(wait=self.rng.choice([0, 0.001, 0.01]))

    async def release(self, actor):
        if actor is self.holder:
            await self.release_holder(actor)
        else:
            with pytest.raises(LockNotHeldError):
                await actor.release()

    async def release_holder(self, _):
        await self.begin_release()

    def begin_release(self):
        releasing = asyncio.create_task(self.holder.release())
        self.depth -= 1
        if not self.depth:
            self.holder = None
        return releasing

    async def cancel_early(self, actor):
        await self.cancel(actor, asyncio.create_task(actor.acquire()))

    async def cancel_waiter(self, _):
        actor = self.rng.choice(list(self.waiting))
        await self.cancel(actor, self.waiting.pop(actor))

    async def release_and_cancel(self, _):
        """The waiter that is cancelled may be the one that the lock is on its way to."""
        releasing, first = self.begin_release(), next(iter(self.waiting))
        await self.cancel(first, self.waiting.pop(first))
        await releasing

    async def expire(self, actor):
        hold = await actor.acquire(lease=0.15)
        if self.rng.random() < 0.5:
            await self.wait(self.rng.choice([other for other in self.actors if other is not actor]))
        await hold.wait_lost()
        with pytest.raises(LockLostError):
            await actor.release()

    async def reconnect(self, _):
        """Now, or by losing the reply to whichever script comes next."""
        if self.rng.random() < 0.5:
            self.proxy.cut()
        else:
            self.proxy.drop_reply()
            await (self.release_holder(_) if self.holder else self.try_lock(_))


@pytest.mark.parametrize("seed", [1, 2])
@pytest.mark.parametrize("kind", KINDS)
async def test_random_steps_agree_with_the_model(kind, seed, server, proxy, connect):
    clients = [connect(proxy.url, redis_timeout=10) for _ in range(2)]
    actors = [KINDS[kind](clients[number % 2], f"actor {number}") for number in range(5)]
    observer = KINDS[kind](connect(server.url), None)
    machine = Machine(kind, actors, observer, proxy, random.Random(f"{kind}/{seed}"))
    for _ in range(STEPS):
        await machine.step()
    while machine.holder:
        await machine.begin_release()
        await machine.compare()
    await eventually(lambda: set(server.admin.keys()) <= {b"redisson_lock_token:{x}"})

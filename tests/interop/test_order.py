"""Fair queues and fencing tokens, shared between the languages."""

import asyncio

import pytest

from tests.support.waiting import eventually


class Queue:
    """Waiters for a fair lock, each of which notes its number and releases at once."""

    def __init__(self, java, locks, redis, name):
        self.served, self.tasks = [], []
        self._java, self._name = java, name
        self._lock = locks.lock(name, fair=True)
        self._length = lambda: redis.llen(f"redisson_lock_queue:{{{name}}}")

    async def join(self, languages):
        for language in languages:
            serve = self._in_java if language == "J" else self._in_python
            before = self._length()
            self.tasks.append(asyncio.create_task(serve(len(self.tasks))))
            await eventually(lambda before=before: self._length() > before)

    async def drain(self):
        async with asyncio.timeout(10):
            await asyncio.gather(*(task for task in self.tasks if not task.cancelling()))
        return self.served

    async def _in_java(self, number):
        thread = self._java.thread("fair", self._name)
        await thread.lock()
        self.served.append(number)
        await thread.unlock()

    async def _in_python(self, number):
        async with self._lock:
            self.served.append(number)


@pytest.fixture
def queue(java, locks, redis, name):
    return Queue(java, locks, redis, name)


@pytest.mark.parametrize("arrivals", ["JPJPJPJP", "PPPJJJPPPJ", "JJJJPPJP"])
async def test_fair_order_behind_a_python_holder(queue, locks, redis, name, arrivals):
    async with locks.lock(name, fair=True):
        await queue.join(arrivals)
    assert await queue.drain() == list(range(len(arrivals)))
    assert not redis.keys(f"redisson_lock_[qt]*{name}*")


async def test_fair_order_behind_a_java_holder(queue, java, name):
    holder = java.thread("fair", name)
    await holder.lock()
    await queue.join("PJPPJJP")
    await holder.unlock()
    assert await queue.drain() == list(range(7))


async def test_fair_order_after_waiters_of_both_languages_give_up(queue, java, locks, name):
    async with locks.lock(name, fair=True):
        await queue.join("PJ")
        impatient = java.thread("fair", name)
        attempt = impatient.try_lock(wait=0.3)
        await eventually(lambda: attempt.done() or impatient.is_asleep())
        await queue.join("PJPJPP")
        assert not await attempt
        queue.tasks[0].cancel()
        queue.tasks[4].cancel()
    assert await queue.drain() == [1, 2, 3, 5, 6, 7]


async def test_fenced_tokens_rise_across_languages(java, locks, name):
    tokens = []

    async def in_java():
        thread = java.thread("fenced", name)
        for _ in range(20):
            tokens.append(await thread.lock_and_get_token())
            await thread.unlock()

    async def in_python():
        for _ in range(20):
            async with locks.lock(name, fenced=True) as hold:
                tokens.append(hold.token)

    for turn in (in_java, in_python, in_java):
        await turn()
    await asyncio.gather(in_java(), in_python(), in_java(), in_python())
    assert len(tokens) == 140
    assert tokens == sorted(set(tokens))

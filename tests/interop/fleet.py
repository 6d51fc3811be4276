"""Workers in both languages that loop on one lock and one counter."""

import asyncio
from contextlib import asynccontextmanager

from tests.interop.kinds import handle


class Fleet:
    """A writer reads the counter, waits, and stores one more. A reader checks that it stays."""

    def __init__(self, java, redis, name):
        self.java_rounds = []
        self.python_rounds = []
        self._java, self._redis, self._name = java, redis, name
        self._counter = f"{{{name}}}:counter"
        self._threads, self._tasks = {}, []
        self._stopped = False

    async def count(self):
        return int(await self._redis.get(self._counter))

    def add_java(self, kind, hold, threads=1):
        for _ in range(threads):
            thread = self._java.thread(kind, self._name)
            self._threads[thread] = kind, thread.work(self._counter, hold)

    def add_python(self, locks, kind, hold, tasks=1):
        lock = handle(locks, kind, self._name)
        self._tasks += [asyncio.create_task(self._work(lock, kind, hold)) for _ in range(tasks)]

    @asynccontextmanager
    async def running(self):
        await self._redis.set(self._counter, 0)
        try:
            yield
        finally:
            self._stopped = True
            for thread in self._threads:
                await thread.stop()
            await asyncio.gather(*self._tasks)
            for kind, rounds in self._threads.values():
                self.java_rounds += [kind] * await rounds

    async def _work(self, lock, kind, hold):
        while not self._stopped:
            async with lock:
                before = await self.count()
                await asyncio.sleep(hold)
                if kind == "read":
                    assert await self.count() == before
                else:
                    await self._redis.set(self._counter, before + 1)
            self.python_rounds.append(kind)

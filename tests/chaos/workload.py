"""What a worker does with locks, through the public API alone."""

import asyncio
import itertools
import traceback
from contextlib import asynccontextmanager, suppress
from functools import partial
from time import monotonic

from leaselock import LockLostError, LockNotHeldError, LockTimeoutError, LockUnavailableError
from tests.chaos.history import NAMES, PERMITS, WATCHDOG

LOOK_EVERY = 0.025
BEAT = 0.7
OUTCOMES = {LockTimeoutError: "busy", LockLostError: "lost", LockUnavailableError: "unavailable"}


class Workload:
    def __init__(self, locks, journal, rng, worker, life):
        self.locks, self.journal, self.rng, self.worker = locks, journal, rng, worker
        self.stopping = False
        self._ids = (f"w{worker}.{life}.{number}" for number in itertools.count())
        self._running = {}
        self._cancelled = set()

    async def contend(self, kind):
        rng = self.rng
        while not self.stopping:
            lease = rng.choice([None, None, None, rng.uniform(0.1, WATCHDOG / 2)])
            span = rng.uniform(0, 1.3 * WATCHDOG if rng.random() < 0.01 else 0.03)
            if rng.random() < 0.06:
                lease, span = rng.uniform(0.02, 0.08), 0.12  # work that outlasts its lease
            await self.attempt(
                kind,
                wait=rng.choice([None, None, 0, 0.05, 0.5, 3]),
                lease=lease,
                span=span,
                cancel_after=rng.expovariate(200) if rng.random() < 0.08 else None,
            )
            # Coming back on a shared beat gives real contention for little CPU.
            next_beat = BEAT - monotonic() % BEAT
            await asyncio.sleep(rng.choice([0, next_beat, next_beat, rng.uniform(0, BEAT)]))

    async def attempt(self, kind, *, wait=None, lease=None, span=0, cancel_after=None):
        """Each attempt is a task named by its id, which is how `info` lists a waiter."""
        task = asyncio.create_task(self._attempt(kind, wait, lease, span), name=next(self._ids))
        self._running[task] = None
        if cancel_after is not None:
            await asyncio.wait([task], timeout=cancel_after)
            self._cancel(task)
        await asyncio.wait([task])
        del self._running[task]
        self._cancelled.discard(task)
        return "cancelled" if task.cancelled() else task.result()

    def cancel_some(self):
        for task in self._running:
            if self.rng.random() < 0.6:
                self._cancel(task)

    def _cancel(self, task):
        self._cancelled.add(task)
        task.cancel()

    def _complain(self, what):
        self.journal.write(error=f"{asyncio.current_task().get_name()}: {what}")

    def _handle(self, kind, names, **options):
        if kind == "multi":
            return self.locks.multi_lock(names, **options)
        if kind == "semaphore":
            return self.locks.semaphore(names[0], PERMITS, **options)
        if kind in ("read", "write"):
            return getattr(self.locks.read_write_lock(names[0], **options), kind)
        return self.locks.lock(names[0], fair="fair" in kind, fenced="fenced" in kind, **options)

    def _begin(self, id, kind, names, **fields):
        note = partial(self.journal.write, id=id)
        note(worker=self.worker, kind=kind, names=names, asked=monotonic(), **fields)
        return note

    async def _attempt(self, kind, wait, lease, span):
        task, rng = asyncio.current_task(), self.rng
        names = rng.sample(NAMES[kind], rng.randint(2, 3) if kind == "multi" else 1)
        style = rng.choice(["interrupted", "interrupted", "uninterrupted", "try_lock"])
        handle = partial(self._handle, kind, names, interrupt=style == "interrupted")
        note = self._begin(task.get_name(), kind, names, wait=wait, lease=lease)
        outcome, reason = "released", ""
        try:
            lock = handle(wait=wait, lease=lease)
            async with tried(lock) if style == "try_lock" else lock as hold:
                note(got=monotonic(), token=hold.token)
                await self._work(kind, handle, hold, note, span)
                if style == "interrupted" and hold.lost:
                    await asyncio.sleep(LOOK_EVERY)
                    self._complain("its block went on after the lock was lost")
        except tuple(OUTCOMES) as error:
            outcome, reason = OUTCOMES[type(error)], error.reason
        except asyncio.CancelledError:
            outcome = "cancelled"
        except Exception:
            outcome = "error"
            self._complain(traceback.format_exc())
        if task not in self._cancelled and (outcome == "cancelled" or task.cancelling()):
            self._complain("a cancellation of the library's escaped from the block")
        note(ended=monotonic(), outcome=outcome, reason=reason)
        return outcome

    async def _work(self, kind, handle, hold, note, span):
        await watch(hold, note, span / 2)
        roll = self.rng.random()
        if roll < 0.2 and kind != "semaphore":
            await self._reenter(handle, hold, note)
        elif roll < 0.4 and kind == "write":
            return await self._downgrade(hold, note, span)
        elif roll < 0.7 and "fair" in kind:
            with suppress(LockUnavailableError):
                waiters = (await handle().info()).waiters
                note(queue=(monotonic(), [waiter.task for waiter in waiters]))
        await watch(hold, note, span / 2)
        if "fenced" in kind:
            note(wrote=monotonic())
        return None

    async def _reenter(self, handle, outer, note):
        try:
            async with handle(wait=0, lease=self.rng.choice([None, 0.5])) as inner:
                if inner.token != outer.token and not outer.lost:
                    self._complain("re-entry changed the token")
                await watch(outer, note, 0.002)
        except LockTimeoutError:
            if not outer.lost:
                self._complain("a holder could not re-enter")

    async def _downgrade(self, write, note_write, span):
        id, names = asyncio.current_task().get_name(), NAMES["read"]
        note = self._begin(f"{id}r", "read", names, under=id)
        async with tried(self._handle("read", names)) as read:
            note(got=monotonic())
            await watch(write, note_write, 0)
            await write.release()
            await watch(read, note, span / 2)


@asynccontextmanager
async def tried(lock):
    hold = await lock.try_lock()
    if hold is None:
        raise LockTimeoutError(lock.name, "try_lock gave None")
    try:
        yield hold
    finally:
        with suppress(LockNotHeldError):  # a downgrade has released it already
            await hold.release()


async def watch(hold, note, span):
    """Spend `span`, lock or no lock, and record for how long the hold was believed in."""
    end = monotonic() + span
    while True:
        now = monotonic()  # read first, so that a pause here can only shorten the claim
        note(saw_loss=True) if hold.lost else note(seen=now)
        if now >= end:
            return
        await asyncio.sleep(min(LOOK_EVERY, end - now))

"""Taking several locks, all or none."""

from time import monotonic

from leaselock._engine.clean_up import clean_up
from leaselock._engine.engine import LATE_GRANTS, Engine
from leaselock._engine.entry import Entry
from leaselock._engine.query import connect
from leaselock._engine.terms import INFINITY
from leaselock._errors import LockError, LockLostError, LockTimeoutError
from leaselock._redis.call import Call

_FIRST_ROUND = 1.0


async def acquire_all(
    engine: Engine, entries: list[Entry], wait: float | None
) -> LockTimeoutError | None:
    """`entries` are sorted by key, and one is waited for only while none after it is held.

    That alone keeps multi-locks from deadlocking each other. Against callers that use another
    order, everything is given back after each round, and each round is longer than the last.
    """
    started = monotonic()
    if engine.router.clustered is None:
        await connect(engine, entries[0].name, entries[0].slot[1])
    attempt = _Attempt(engine, entries)
    try:
        busy = await attempt.collect(None if wait is None else started + wait)
    except BaseException:
        await clean_up(engine, attempt.give_back(entries))
        raise
    if busy is None:
        for entry in entries:
            engine.reporter.emit("acquired", entry, started)
        return None
    await clean_up(engine, attempt.give_back(entries))
    engine.reporter.emit("timeout", attempt.blocker, started, busy.reason)
    return busy


class _Attempt:
    def __init__(self, engine: Engine, entries: list[Entry]) -> None:
        self.blocker = entries[0]
        self._engine = engine
        self._entries = entries
        self._steps: dict[Entry, Call] = {}

    async def collect(self, give_up: float | None) -> LockTimeoutError | None:
        entries, round_length, waited, lapses = self._entries, _FIRST_ROUND, False, 0
        while lapses < LATE_GRANTS:
            self.give_back([e for e in entries if e.open and not e.tenure.check()])
            busy = await self._take([entry for entry in entries if not entry.open], 0.0)
            if busy is None:
                if waited:
                    await self._restart_leases()
                if all(entry.tenure.check() for entry in entries):
                    return None
                lapses += 1
                continue
            if give_up is not None and monotonic() >= give_up:
                return busy
            waited, place = True, entries.index(self.blocker)
            self.give_back(entries[place + 1 :])
            round_end = monotonic() + round_length
            until = min(round_end, give_up or round_end) if place else give_up
            if busy := await self._take([self.blocker], until):
                if until == give_up:
                    return busy
                self.give_back(entries)
                round_length *= 2
                if busy := await self._take([self.blocker], give_up):
                    return busy
        raise LockLostError(self.blocker.name, "lost before the other locks could be taken")

    async def _take(self, entries: list[Entry], give_up: float | None) -> LockTimeoutError | None:
        """Ask for them all in one write. The first that is busy becomes the blocker."""
        for entry in entries:
            self._steps[entry] = self._engine.request(entry, give_up)
        busy = None
        for entry in entries:
            error: LockError | None = await self._steps[entry].future
            del self._steps[entry]
            if isinstance(error, LockTimeoutError):
                if busy is None:
                    busy, self.blocker = error, entry
            elif error is not None:
                raise error
        return busy

    async def _restart_leases(self) -> None:
        """A lease counts from when the last lock was granted."""
        now = monotonic()
        timed = [e for e in self._entries if e.ends or e.cap != INFINITY]
        for entry in timed:
            entry.start(now)
        for step in [entry.tenure.sync() for entry in timed]:
            error = await step.future
            if error is not None and not isinstance(error, LockLostError):
                raise error

    def give_back(self, entries: list[Entry]) -> list[Call]:
        calls = []
        for entry in entries:
            if (step := self._steps.pop(entry, None)) is not None:
                calls.append(self._engine.abandon(entry, step))
            elif entry.open:
                calls.append(self._engine.undo(entry))
        return calls

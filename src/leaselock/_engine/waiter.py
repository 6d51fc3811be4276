"""A call to acquire that is not a re-entry: its attempts, and what if its caller has gone."""

import asyncio
from functools import lru_cache
from math import ceil
from time import monotonic
from typing import TYPE_CHECKING, Any

from leaselock._engine.entry import Entry
from leaselock._engine.tenure import UNCONFIRMED
from leaselock._errors import LockError, LockTimeoutError, LockUnavailableError
from leaselock._info import Party
from leaselock._kinds.kind import TRY, describe_clash
from leaselock._redis.call import Call, RedisFailure, Role

if TYPE_CHECKING:
    from leaselock._engine.line import Line


@lru_cache(maxsize=64)
def _in_ms(seconds: float) -> bytes:
    return b"%d" % ceil(seconds * 1000)


class Waiter(Call):
    """The outcome is `None` once the entry is open, and otherwise a `LockError`."""

    __slots__ = (
        "again",
        "asking",
        "entry",
        "extra",
        "give_up",
        "gone",
        "id",
        "line",
        "manner",
        "out_of_time",
        "patience",
        "ticket",
        "timers",
        "ttl",
    )

    role = Role.GRANT

    def __init__(self, line: "Line", entry: Entry, give_up: float | None, extra: bytes) -> None:
        self.key = line.kind.name
        self.future = line.engine.loop.create_future()
        self.line = line
        self.entry = entry
        self.give_up = give_up
        self.extra = extra
        self.finished = self.asking = self.out_of_time = self.gone = False
        self.again = False
        """A wake-up came while an attempt was in flight."""
        self.ticket = b""
        """Its place in a fair queue."""
        self.timers: tuple[asyncio.TimerHandle, ...] | None = None

    @property
    def withdrawn(self) -> bool:
        return self.gone or self.future.done()

    def prepare(self, manner: bytes, patience: float) -> None:
        """Each attempt has a new id, so nothing that is late can touch a later grant."""
        line, entry = self.line, self.entry
        kind, engine = line.kind, line.engine
        ttl = engine.watchdog_ttl if entry.lease is None else entry.lease
        if entry.terms.max_hold < ttl:
            ttl = entry.terms.max_hold
        self.id = owner_id = engine.identity.new_id(entry.task_name) + kind.id_suffix
        self.ttl, self.manner, self.patience = ttl, manner, patience
        self.command = kind.acquire(
            owner_id, _in_ms(ttl), manner, self.ticket or line.id, _in_ms(patience), self.extra
        )

    def reply(self, value: Any) -> None:
        self.asking = False
        if type(value) is int:
            sound = self.confirmed and self.id not in self.line.engine.broken
            if sound and not self.gone and not self.future.done():
                self.line.admit(self, value)
            else:
                self._undo_grant()
        elif isinstance(value, bytes):
            self.line.fail(self, LockError, describe_clash(value))
        elif (
            not self.confirmed
            and self.manner is TRY
            and self.line.engine.is_unconfirmed_grant(value[1])
        ):  # it is about to be undone, so the lock is not busy: the replicas are down
            self.asking = True
            self._try_again(None)
        else:
            self.line.refused(self, *value)

    def fail(self, failure: RedisFailure) -> None:
        self.asking = False
        if self.line.engine.closed and not failure.transient:
            self.line.dismiss(self, LockUnavailableError(self.entry.name, str(failure)))
            return
        if self.in_doubt or not failure.transient:
            self.line.undo(self.id, monotonic() + self.ttl)
        if self.withdrawn:
            self.line.dismiss(self, None)
        else:
            self.line.fail(self, LockUnavailableError, str(failure))

    def _undo_grant(self) -> None:
        undoing = self.line.undo(self.id, self.sent + self.ttl)
        if self.withdrawn:
            self.line.drop_granted(self)
            undoing.add_done_callback(lambda _: self.finish(None))
            self.line.move_on()
        else:
            self.asking = True
            undoing.add_done_callback(self._try_again)

    def _try_again(self, _: object) -> None:
        self.prepare(self.manner, self.patience)
        self.line.engine.router.park(self, f"the grant was undone: {UNCONFIRMED}")

    def withdraw(self) -> None:
        """The caller has gone. `finished` turns true when nothing of this is left in Redis."""
        self.gone = True
        if not self.asking and self in self.line.waiters:
            self.line.dismiss(self, None)

    def start_clock(self) -> None:
        """Only a call that has to wait pays for timers."""
        if self.timers is None:
            engine = self.line.engine
            self.timers = engine.reporter.watch_for_own_parent(self.entry)
            if self.give_up is not None:
                self.timers += (engine.loop.call_later(self.give_up - monotonic(), self._expire),)

    def _expire(self) -> None:
        """One last attempt tells busy from down, and names the holder."""
        self.out_of_time = True
        if not self.asking and not self.withdrawn:
            self.line.ask(self, TRY)

    def timeout(self, holder: bytes) -> LockTimeoutError:
        reason = f"held by {Party.parse(holder)}" if holder else "busy"
        return LockTimeoutError(self.entry.name, reason)

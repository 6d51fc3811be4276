"""A call to acquire that is not a re-entry: its attempts, and what if its caller has gone."""

import asyncio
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


class Waiter(Call):
    """The outcome is `None` once the entry is open, and otherwise a `LockError`."""

    role = Role.GRANT
    asking = False
    again = False
    """A wake-up came while an attempt was in flight."""
    out_of_time = False
    gone = False
    ticket = b""
    """Its place in a fair queue."""
    extra = b""
    timers: tuple[asyncio.TimerHandle, ...] | None = None

    def __init__(self, line: "Line", entry: Entry, give_up: float | None) -> None:
        self.key = line.kind.name
        self.future = line.engine.loop.create_future()
        self.line = line
        self.entry = entry
        self.give_up = give_up

    @property
    def withdrawn(self) -> bool:
        return self.gone or self.future.done()

    def prepare(self, manner: bytes, patience: int) -> None:
        """Each attempt has a new id, so nothing that is late can touch a later grant."""
        line, entry = self.line, self.entry
        kind, engine = line.kind, line.engine
        ttl = engine.watchdog_ttl if entry.lease is None else entry.lease
        if entry.terms.max_hold < ttl:
            ttl = entry.terms.max_hold
        self.id = owner_id = engine.identity.new_id(entry.task_name) + kind.id_suffix
        self.ttl, self.manner, self.patience = ttl, manner, patience
        self.command = kind.acquire(
            owner_id, ceil(ttl * 1000), manner, self.ticket or line.id, patience, self.extra
        )

    def reply(self, value: Any) -> None:
        if type(value) is int:
            self._granted(value)
            return
        self.asking = False
        if isinstance(value, bytes):
            self.line.fail(self, LockError, describe_clash(value))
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

    def _granted(self, token: int) -> None:
        line = self.line
        if self.gone or self.future.done():
            self.asking = False
            line.drop_granted(self)
            undoing = line.undo(self.id, self.sent + self.ttl)
            undoing.add_done_callback(lambda _: self.finish(None))
            line.move_on()
        elif self.confirmed:
            self.asking = False
            line.admit(self, token)
        else:
            undoing = line.undo(self.id, self.sent + self.ttl)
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

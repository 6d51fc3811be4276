"""One grant from Redis: its nested acquisitions, its deadline, its renewal and its loss."""

from math import ceil
from time import monotonic
from typing import TYPE_CHECKING, Any

from leaselock._engine.entry import Entry
from leaselock._engine.terms import INFINITY
from leaselock._engine.watchdog import Bucket
from leaselock._errors import LockError, LockLostError, LockUnavailableError
from leaselock._redis.call import Call, Command, RedisFailure, Role

if TYPE_CHECKING:
    from leaselock._engine.line import Line

KEY_GONE = "its key was deleted, evicted or lost by Redis"
CLOSED = "the client was closed"
LEASE_OVER = "its lease ran out"
UNCONFIRMED = "no replica confirmed it in time"

# Renewal times are rounded down to this part of their period, so that they gather in batches.
_GRAIN = 1 / 32
_RETRY = 0.1


def usable(ttl: float) -> float:
    """A TTL less a margin for clock drift and timer lag, so the holder gives up first."""
    return ttl * 0.99 - 0.002 if ttl > 0.004 else ttl / 2


class Tenure:
    __slots__ = (
        "_queued",
        "_released",
        "_renew_at",
        "_trouble",
        "_updating",
        "bucket",
        "deadline",
        "entries",
        "granted",
        "id",
        "line",
        "live",
        "loss",
        "reach",
        "token",
        "trust",
    )

    def __init__(
        self, line: "Line", owner_id: bytes, entry: Entry, sent: float, ttl: float, token: int
    ) -> None:
        self.line = line
        self.id = owner_id
        self.entries = [entry]
        self.granted = sent
        self.token = token
        self.live = True
        """Neither lost nor released."""
        self.loss: str | None = None
        self.bucket: Bucket | None = None
        self._released = False
        self._trouble = "Redis did not answer, or the event loop was blocked"
        self._updating: Update | None = None
        self._queued: tuple[Call, ...] = ()
        self.trust = trust = line.kind.trust
        self.reach = sent + ttl
        """The latest expiry that was asked of Redis."""
        self.deadline = sent + usable(ttl if ttl < trust else trust)
        self._renew_at: float | None = None
        line.engine.watchdog.adopt(self)

    def check(self) -> bool:
        """Whether it still stands. The watchdog is not enough, since the loop may be blocked."""
        if self.live and monotonic() >= self.deadline:
            self.lose(self._why_expired())
        return self.live

    def lose(self, reason: str) -> None:
        if self.live:
            self.live = False
            self.loss = reason
            self.line.engine.report_loss(self, reason)
            self.line.vacate(self)

    def remove(self, entry: Entry) -> Call:
        """Undo one acquisition."""
        entries = self.entries
        if entries[-1] is entry:
            entries.pop()
        else:
            entries.remove(entry)
        if not entries and not self._released:
            self._released = True
            return self.line.release(self, entry)
        # Only the end of a max_hold raises the deadline, which needs the replicas' word.
        return self.sync(confirm=entry.cap != INFINITY)

    def sync(self, *, confirm: bool = True) -> Call:
        """Tell Redis what the open acquisitions need. The outcome is `None` or a `LockError`."""
        rider = Call(b"", ())
        if not self.live:
            rider.finish(self._error())
        elif self._updating is None or (not confirm and not self._shortens(self._end()[0])):
            self._send_update((rider,), confirm=confirm)
        else:
            self._queued += (rider,)
        return rider

    # The watchdog's side

    def wants_renewal(self, now: float) -> bool:
        if not self.live:
            return False
        if now >= self.deadline:
            self.lose(self._why_expired())
            return False
        if self._renew_at is None:
            end, renewed = self._end()
            self._plan_renewal(self.granted, renewed or end - self.granted > self.trust)
        due = self._renew_at is not None and now >= self._renew_at
        if due:
            self._plan_renewal(now, True)
        else:
            self._schedule()
        return due

    def renew(self) -> None:
        """Also serves to check a lease, whose end it does not move."""
        if self._updating is None and self.live:
            for entry in self.entries:
                if entry.lease is None and entry.forgotten:
                    entry.lease, entry.ends = self.reach - entry.started, self.reach
                    self.line.engine.reporter.forgotten(entry)
            self._send_update((), confirm=True)

    def _plan_renewal(self, now: float, renewed: bool) -> None:
        engine, when = self.line.engine, INFINITY
        if renewed:
            period = (engine.watchdog_ttl if engine.watchdog_ttl < self.trust else self.trust) / 3
            when = now + period - (now + period) % (period * _GRAIN)
        self._renew_at = when
        engine.watchdog.watch(self, when if when < self.deadline else self.deadline)

    def _schedule(self) -> None:
        self.line.engine.watchdog.watch(self, min(self._renew_at or 0.0, self.deadline))

    # Updates. All that can move the deadline go one at a time, so none overtakes another.

    def _end(self) -> tuple[float, bool]:
        """When the key should expire, and whether any acquisition asks for renewal."""
        end, cap, renewed = 0.0, INFINITY, False
        for entry in self.entries:
            if entry.ends > end:
                end = entry.ends
            if entry.cap < cap:
                cap = entry.cap
            if entry.lease is None:
                renewed = True
        if renewed:
            end = max(end, monotonic() + self.line.engine.watchdog_ttl)
        return (end if end < cap else cap), renewed

    def _shortens(self, end: float) -> bool:
        return end < self.reach - 0.001

    def _send_update(self, riders: tuple[Call, ...], *, confirm: bool) -> None:
        end, renewed = self._end()
        now = monotonic()
        ttl, shorten = end - now, self._shortens(end)
        if ttl <= 0:  # an inner hold kept the lock past the outer one's lease
            self.lose(self._why_expired(end))
            self._released = True
            self.line.undo(self.id, self.reach)
            for rider in riders:
                rider.finish(None)
            return
        command = self.line.kind.update(self.id, len(self.entries), ceil(ttl * 1000), shorten)
        update = Update(self, command, riders, now, ttl, shorten)
        self.reach = end
        if shorten:
            self.deadline = min(self.deadline, now + usable(ttl))
        if not confirm:
            update.role = Role.QUERY
            self._schedule()
        elif riders or shorten or not renewed:  # the watchdog has planned a routine one's successor
            self._plan_renewal(now, renewed or ttl > self.trust)
        if confirm or shorten:
            self._updating = update
        self.line.engine.router.submit(update)

    def updated(self, update: "Update", found: bool, failure: RedisFailure | None) -> None:
        riders = update.riders
        if update is self._updating:
            self._updating = None
        if self.check():
            if update.shorten and update.in_doubt:
                # A copy may still land at any time and cut the TTL to this, so stay within it.
                self.trust = min(self.trust, update.ttl)
                self._plan_renewal(update.started, True)
            if failure is not None:
                self._retry_soon(str(failure))
            elif not found:
                self.lose(KEY_GONE)
            elif update.role is Role.RENEWAL:
                safe_until = update.started + usable(min(update.ttl, self.trust))
                if safe_until > self.deadline:
                    self.deadline = safe_until
        if self._queued and self._updating is None:
            queued, self._queued = self._queued, ()
            if self.live and failure is None:
                self._send_update(queued, confirm=True)
            else:
                riders += queued
        for rider in riders:
            rider.finish(self._error(failure))

    def _retry_soon(self, trouble: str) -> None:
        self._trouble = trouble
        self._renew_at = monotonic() + min(_RETRY, self.line.engine.watchdog_ttl / 10)
        self._schedule()
        self.line.engine.reporter.renewal_failed(self.entries[0], trouble)

    def _error(self, failure: RedisFailure | None = None) -> LockError | None:
        if self.loss is not None:
            return LockLostError(self.line.name, self.loss)
        return LockUnavailableError(self.line.name, str(failure)) if failure else None

    def _why_expired(self, end: float | None = None) -> str:
        wanted, _ = self._end()
        if end is None and wanted > self.deadline + (wanted - self.granted) * 0.01 + 0.005:
            trouble = self._updating and self._updating.trouble
            return f"it could not be renewed in time: {trouble or self._trouble}"
        if any(entry.cap <= wanted for entry in self.entries):
            return "it was held for longer than max_hold"
        return LEASE_OVER


class Update(Call):
    """A renewal, a re-entry, an inner release or an extension: all send the whole state."""

    __slots__ = (
        "riders",
        "role",
        "shorten",
        "started",
        "tenure",
        "ttl",
    )

    def __init__(
        self,
        tenure: Tenure,
        command: Command,
        riders: tuple[Call, ...],
        started: float,
        ttl: float,
        shorten: bool,
    ) -> None:
        self.key = tenure.line.kind.name
        self.command = command
        self.role = Role.RENEWAL
        self.trouble = ""
        self.tenure = tenure
        self.riders = riders
        self.started = started
        self.ttl = ttl
        self.shorten = shorten

    @property
    def withdrawn(self) -> bool:
        return not self.tenure.live

    def reply(self, value: Any) -> None:
        if value and not self.confirmed:
            self.tenure.line.engine.router.park(self, UNCONFIRMED)
        else:
            self.tenure.updated(self, bool(value), None)

    def fail(self, failure: RedisFailure) -> None:
        self.tenure.updated(self, False, None if failure.wrong_type else failure)

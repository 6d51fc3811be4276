"""One client's locks in one process and one event loop."""

import asyncio
import os
from collections import OrderedDict
from collections.abc import AsyncGenerator, Iterable
from dataclasses import dataclass
from time import monotonic

import anyio

from leaselock._engine.clean_up import clean_up
from leaselock._engine.entry import Entry
from leaselock._engine.ledger import Ledger
from leaselock._engine.line import Line
from leaselock._engine.query import connect
from leaselock._engine.reporter import Hook, Reporter
from leaselock._engine.tenure import CLOSED, Tenure
from leaselock._engine.waiter import Waiter
from leaselock._engine.watchdog import Watchdog
from leaselock._errors import LockError, LockLostError, LockTimeoutError, LockUnavailableError
from leaselock._info import Identity
from leaselock._kinds.kind import WAIT, Kind
from leaselock._redis.call import Call
from leaselock._redis.endpoint import Target
from leaselock._redis.router import Replicas, Router
from leaselock._redis.tasks import cancelled_tasks_ended

LATE_GRANTS = 3
"""A grant can lapse before its task runs again. So many in a row are an error."""

_BREAKS_KEPT = 10_000
_CLOSING_POLL = 0.002


@dataclass(frozen=True)
class Settings:
    target: Target
    watchdog: float
    redis_timeout: float
    replicas: Replicas
    on_event: Hook | None


class Engine:
    def __init__(self, settings: Settings) -> None:
        self.loop = asyncio.get_running_loop()
        self.pid = os.getpid()
        self.identity = Identity()
        self.watchdog_ttl = settings.watchdog
        self.watchdog = Watchdog(self.loop, settings.watchdog)
        self.ledger = Ledger()
        self.reporter = Reporter(settings.on_event, self.ledger)
        self.lines: dict[tuple[type[Kind], bytes], Line] = {}
        self.tickets: dict[bytes, Waiter] = {}
        self.broken: OrderedDict[bytes, None] = OrderedDict()
        """Ids that force_release broke and no hold had: its word can overtake a grant's reply."""
        self.router = Router(
            settings.target,
            timeout=settings.redis_timeout,
            # Short enough to leave time for a new connection before a call fails or a hold ends.
            patience=min(settings.redis_timeout / 2, max(settings.watchdog / 4, 0.25)),
            replicas=settings.replicas,
            on_reconnect=self._check_holds,
        )
        self.closed = True
        self.lifetime: AsyncGenerator[None, None] | None = None
        """Closing it closes the engine. The host makes it."""
        self._closing = self._lingering = False
        self._tenures: dict[bytes, Tenure] = {}
        self._waiter_ids: dict[type[Kind], bytes] = {}

    # Taking

    async def acquire(self, entry: Entry, wait: float | None) -> LockTimeoutError | None:
        """Open the entry, or return why the lock was busy."""
        started = monotonic()
        if self.router.clustered is None:
            await connect(self, entry.name, entry.slot[1])
        give_up = None if wait is None else started + wait
        for _ in range(LATE_GRANTS):
            step = self.request(entry, give_up)
            try:
                error: LockError | None = await step.future
            except BaseException:
                await clean_up(self, [self.abandon(entry, step)])
                raise
            if error is None and entry.tenure.check():
                if self.reporter.hook is not None:
                    self.reporter.emit("acquired", entry, started)
                return None
            if entry.open:
                self.undo(entry)
            if isinstance(error, LockTimeoutError):
                self.reporter.emit("timeout", entry, started, error.reason)
                return error
            if error is not None:
                raise error
        raise LockLostError(entry.name, f"lost before it could be used: {entry.loss}")

    def request(self, entry: Entry, give_up: float | None) -> Call:
        """Start a re-entry or a wait. The call's outcome is `None` or a `LockError`."""
        if self.closed:
            raise LockUnavailableError(entry.name, CLOSED)
        terms, outer = entry.terms, entry.outer
        kind, key = terms.kind, entry.slot[1]
        if outer is not None and terms.reentrant and outer.check():
            if type(outer.line.kind) is not kind:
                raise LockError(entry.name, "already held with other fair or fenced settings")
            outer.entries.append(entry)
            self._open_entry(entry, outer, monotonic())
            return outer.sync()
        extra, urgent = b"", False
        if kind.counted:  # an owner that has permits must learn at once if it has them all
            extra, urgent = b"%d" % terms.permits, outer is not None
        elif entry.slot[0] != "lock":
            extra = self._own_writer(entry)
            urgent = bool(extra)
        line = self.lines.get((kind, key))
        if line is None:
            waiter_id = self._waiter_ids.get(kind) or self._new_waiter_id(kind)
            keys = kind(key, self.router.clustered is True)
            line = self.lines[kind, key] = Line(self, entry.name, keys, waiter_id)
        waiter = Waiter(line, entry, give_up, extra)
        line.join(waiter, urgent)
        return waiter

    def _new_waiter_id(self, kind: type[Kind]) -> bytes:
        self._waiter_ids[kind] = self.identity.process_id(kind.__name__.lower())
        return self._waiter_ids[kind]

    def _own_writer(self, entry: Entry) -> bytes:
        """The write hold under which a reader may read. It also refuses an upgrade."""
        side, key, owner = entry.slot
        held = self.ledger.held
        if side == "read" and (writes := held.get(("write", key, owner))):
            return writes[-1].tenure.id
        reads = held.get(("read", key, owner)) if side == "write" else None
        if reads and reads[-1].tenure.check():
            raise LockError(entry.name, "a reader can't become the writer: release the read first")
        return b""

    def own_deadlock(self, entry: Entry, capacity: int) -> LockError | None:
        held = self.ledger.held.get(entry.slot, ())
        if entry.terms.owner is not None or not 0 < capacity <= len(held):
            return None
        # A bare lease may be meant to run out, as in a rate limit.
        if capacity <= sum(other.lease is None or other.block is not None for other in held):
            return LockError(entry.name, f"this task already holds all {capacity} permits")
        return None

    def is_unconfirmed_grant(self, owner_id: bytes) -> bool:
        return self.identity.made(owner_id) and owner_id not in self._tenures

    def prompt_ticket(self, line: Line, ticket: bytes) -> None:
        """A free fair lock is waiting for this ticket. If it is ours, act on it.

        After a long stall or a lost reply, the order in Redis can differ from the local one.
        """
        if (waiter := self.tickets.get(ticket)) is not None:
            if not waiter.asking and not waiter.withdrawn:
                waiter.line.ask(waiter, WAIT)
        elif self.identity.made(ticket):
            line.leave(ticket)

    def open_tenure(self, tenure: Tenure, entry: Entry) -> None:
        self._tenures[tenure.id] = tenure
        self._open_entry(entry, tenure, tenure.granted)
        if entry.terms.permits and entry.terms.permits != tenure.token:
            self.reporter.other_capacity(entry, tenure.token)

    def _open_entry(self, entry: Entry, tenure: Tenure, now: float) -> None:
        entry.tenure, entry.open, entry.loss = tenure, True, None
        entry.start(now)
        self.ledger.add(entry)

    # Giving back

    def release(self, entry: Entry) -> Call:
        """Start releasing. It goes on whether or not anybody waits for the call."""
        if entry.tenure.check() and self.reporter.hook is not None:
            self.reporter.emit("released", entry, entry.started)
        return self.undo(entry)

    def undo(self, entry: Entry) -> Call:
        entry.open = False
        self.ledger.remove(entry)
        return entry.tenure.remove(entry)

    async def release_all(self, entries: Iterable[Entry]) -> None:
        calls, failure = [], None
        for entry in entries:
            if entry.open:
                calls.append(self.release(entry))
        try:
            for call in calls:
                error = await call.future
                failure = failure or error
        except BaseException:
            await clean_up(self, calls)
            raise
        if failure is not None:
            raise failure

    def abandon(self, entry: Entry, step: Call) -> Call:
        """Take back a request, wherever it has got to."""
        if entry.open:
            return self.undo(entry)
        if isinstance(step, Waiter):
            step.withdraw()
        return step

    # Loss

    def close_tenure(self, tenure: Tenure) -> None:
        del self._tenures[tenure.id]
        self.watchdog.forget(tenure)

    def report_loss(self, tenure: Tenure, reason: str) -> None:
        self.close_tenure(tenure)
        for entry in tenure.entries:
            self.ledger.mark_lost(entry, reason)
            if entry.block is not None:
                self.loop.call_soon(entry.block.interrupt, entry)
        self.reporter.lost(tenure.entries[0], reason)

    def _check_holds(self) -> None:
        self.watchdog.renew(self._tenures.values())

    def _hear(self, message: bytes | None) -> None:
        """What comes on this client's own channel."""
        if message is None:
            self._check_holds()
        elif message.startswith((b"turn ", b"next ")):
            word, _, channel = message.partition(b" ")
            self.router.channels.relay(channel, word)
        elif (tenure := self._tenures.get(message)) is not None:
            tenure.lose("it was broken by force_release")
        else:
            self.broken[message] = None
            if len(self.broken) > _BREAKS_KEPT:
                self.broken.popitem(last=False)

    # Opening and closing

    def open(self) -> None:
        self.closed = False
        channel = b"leaselock_client:" + self.identity.client
        self._own_channel = self.router.channels.listen(channel, self._hear, sharded=False)

    async def close(self) -> None:
        if self.closed:
            return
        self.closed = self._closing = True
        blocks = {entry.block for t in self._tenures.values() for entry in t.entries if entry.block}
        for block in blocks:
            if block.task is asyncio.current_task():
                block.open = False  # it learns of the loss as it leaves
        self.router.channels.ignore(self._own_channel, self._hear)
        for line in tuple(self.lines.values()):
            line.evict_all(LockUnavailableError, CLOSED)
        for tenure in tuple(self._tenures.values()):
            tenure.lose(CLOSED)  # its key stays, since its work may go on

        def unfinished() -> bool:
            return any(block.open and not block.task.done() for block in blocks) or self.router.busy

        try:
            with anyio.move_on_after(self.router.timeout, shield=True):
                while unfinished():  # noqa: ASYNC110
                    await asyncio.sleep(_CLOSING_POLL)
        except BaseException:
            self._closing = False
            self._close_when_idle()  # or grants that are on their way would never be undone
            raise
        self._closing = False
        if self.closed:
            self.router.close()
        with anyio.CancelScope(shield=True):
            await cancelled_tasks_ended()

    def close_if_done(self) -> None:
        """A release after closing opens a connection, which must not stay."""
        if self.closed and not self._lingering:
            self._lingering = True
            self.loop.call_soon(self._close_when_idle)

    def _close_when_idle(self) -> None:
        self._lingering = False
        if self.closed and not self._closing:
            if self.router.busy:
                self._lingering = True
                self.loop.call_later(_CLOSING_POLL, self._close_when_idle)
            else:
                self.router.close()

"""The one waiting loop: this process's queue for one name, whose head speaks to Redis."""

import asyncio
from collections import OrderedDict
from time import monotonic
from typing import TYPE_CHECKING, Any

from leaselock._engine.alarm import Alarm
from leaselock._engine.entry import Entry
from leaselock._engine.release import Leave, Release
from leaselock._engine.tenure import KEY_GONE, Tenure
from leaselock._engine.turns import PATIENCE, SLICE, opening_due, patience_after_a_missed_turn
from leaselock._engine.waiter import Waiter
from leaselock._errors import LockError
from leaselock._kinds.kind import NO_OPENING, PASS, TRY, WAIT, Kind

if TYPE_CHECKING:
    from leaselock._engine.engine import Engine


class Line:
    __slots__ = (
        "_alarm",
        "_blocked",
        "_has_sleepers",
        "_passing",
        "_patience",
        "_signed",
        "_slice_start",
        "_tenures",
        "engine",
        "holder",
        "id",
        "kind",
        "name",
        "waiters",
    )

    def __init__(self, engine: "Engine", name: str, kind: Kind, waiter_id: bytes) -> None:
        self.engine = engine
        self.name = name
        self.kind = kind
        self.id = waiter_id
        self.waiters: OrderedDict[Waiter, None] = OrderedDict()
        self.holder: Tenure | None = None
        """The local holder of an exclusive lock."""
        self._tenures = 0
        self._blocked = False
        """The last answer was a refusal."""
        self._signed = self._passing = self._has_sleepers = False
        self._patience = PATIENCE
        self._slice_start = 0.0
        self._alarm: Alarm | None = None

    def join(self, waiter: Waiter, urgent: bool) -> None:
        """An `urgent` waiter asks at once, however many are in front of it."""
        kind, waiters = self.kind, self.waiters
        clear = not (waiters or self.holder) if kind.exclusive else not self._blocked
        waiters[waiter] = None
        if waiter.give_up is not None and waiter.give_up <= monotonic():
            self.ask(waiter, TRY, first=True)
        elif kind.queued:
            waiter.ticket = self.engine.identity.new_id(waiter.entry.task_name)
            self.engine.tickets[waiter.ticket] = waiter
            self.ask(waiter, WAIT, first=True)
        elif clear or urgent:
            # A reader under its own writer is granted without a look at the turn list.
            self.ask(waiter, PASS if urgent and not kind.counted else WAIT, first=True)
        else:
            waiter.start_clock()
            self._has_sleepers = True
            self.alarm.keep_set()

    def ask(self, waiter: Waiter, manner: bytes, *, first: bool = False) -> None:
        if waiter.asking:
            waiter.again = True
            return
        waiter.asking, waiter.again = True, False
        patience = patience_after_a_missed_turn(self._patience) if self._signed else PATIENCE
        waiter.prepare(manner, patience)
        if first:
            self.engine.router.intake.add(waiter)
        else:
            self.engine.router.submit(waiter)

    def wake(self) -> None:
        """Let the head try."""
        if (head := self._head()) is not None:
            self.ask(head, PASS if self._passing else WAIT)

    @property
    def alarm(self) -> Alarm:
        if self._alarm is None:
            self._alarm = Alarm(self.engine, self.wake)
        return self._alarm

    def _head(self) -> Waiter | None:
        for waiter in self.waiters:
            if not waiter.withdrawn:
                return waiter
        return None

    # Answers from Redis

    def admit(self, waiter: Waiter, token: int) -> None:
        exclusive, was_blocked = self.kind.exclusive, self._blocked
        self.drop_granted(waiter)
        tenure = Tenure(self, waiter.id, waiter.entry, waiter.sent, waiter.ttl, token)
        self._tenures += 1
        if waiter.manner is not PASS:
            self._slice_start = waiter.sent
        if exclusive:
            previous, self.holder = self.holder, tenure
            if previous is not None:
                previous.lose(KEY_GONE)
        self.engine.open_tenure(tenure, waiter.entry)
        waiter.finish(None)
        if not self.waiters:
            self.waiters.clear()  # frees its tables, which a long hold would keep
            self._blocked = False
            if not exclusive and self._alarm is not None:
                self._alarm.stop()  # or a reader's release would take this listener for Java
        elif exclusive:
            self.alarm.keep_set()
        elif self.kind.counted or not was_blocked or waiter.manner is not WAIT:
            self._wake_unless_asking()
        else:
            for reader in tuple(self.waiters):  # this process's turn admits all its readers
                if not reader.withdrawn:
                    self.ask(reader, PASS)

    def drop_granted(self, waiter: Waiter) -> None:
        self._remove(waiter)
        if waiter.manner is WAIT:
            self._signed = self._blocked = False
        self._passing = False

    def refused(self, waiter: Waiter, ms: int, holder: bytes, new: int, note: Any) -> None:
        kind = self.kind
        if waiter.manner is TRY:
            self.engine.tickets.pop(waiter.ticket, None)  # the script took it out of the queue
            waiter.ticket = b""
        elif not kind.queued:
            self._signed = self._blocked = True
            if new:
                self._patience = waiter.patience
        if waiter.manner is TRY or waiter.withdrawn or waiter.out_of_time:
            self.dismiss(waiter, waiter.timeout(holder))
        elif kind.counted and (error := self.engine.own_deadlock(waiter.entry, note)):
            self.dismiss(waiter, error)
        else:
            waiter.start_clock()
            self._has_sleepers = True
            if waiter.again:
                self.ask(waiter, PASS if self._passing else WAIT)
            elif waiter is self._head():
                self._sleep(waiter, ms)
        if kind.queued and note:
            self.engine.prompt_ticket(self, note)

    def _sleep(self, head: Waiter, ms: int) -> None:
        self._passing = False
        # Whoever is on the turn list must listen, or Java's subscription is counted as theirs.
        channel = None if self.holder and self.kind.queued else self.kind.channel_for(head.ticket)
        self.alarm.set((ms + 1) / 1000, channel)

    def fail(self, waiter: Waiter, error: type[LockError], reason: str) -> None:
        """What stops one attempt would stop those queued behind it too."""
        self._signed |= waiter.manner is not TRY and waiter.in_doubt
        self.dismiss(waiter, error(self.name, reason))
        if waiter.manner is not TRY and self._has_sleepers:
            self._has_sleepers = False
            for other in tuple(self.waiters):
                if not other.asking:
                    self.dismiss(other, error(self.name, reason))

    def evict_all(self, error: type[LockError], reason: str) -> None:
        for waiter in tuple(self.waiters):
            if not waiter.future.done():
                waiter.future.set_result(error(self.name, reason))
            waiter.withdraw()

    def dismiss(self, waiter: Waiter, error: LockError | None) -> None:
        """End a wait without a grant. A withdrawn waiter finishes once Redis has forgotten it."""
        self._remove(waiter)
        leaving = self.leave(waiter.ticket) if waiter.ticket else None
        leaving = self.move_on() or leaving
        if leaving is not None and waiter.withdrawn:
            leaving.add_done_callback(lambda _: waiter.finish(error))
        else:
            waiter.finish(error)

    def move_on(self) -> asyncio.Future[Any] | None:
        """After a waiter has left empty-handed."""
        if self.waiters:
            if self.holder is None:
                self.alarm.set(0)
            else:
                self.alarm.keep_set()
            return None
        leaving = self.leave(self.id) if self._signed and not self.kind.queued else None
        self._signed = self._blocked = self._passing = False
        if self._alarm is not None:
            self._alarm.stop()
        self._retire_if_idle()
        return leaving

    def _wake_unless_asking(self) -> None:
        head = self._head()
        if head is not None and not head.asking:
            self.ask(head, WAIT)

    def _remove(self, waiter: Waiter) -> None:
        del self.waiters[waiter]
        if waiter.ticket:
            del self.engine.tickets[waiter.ticket]
        if waiter.timers:
            for timer in waiter.timers:
                timer.cancel()

    # Giving back

    def release(self, tenure: Tenure, entry: Entry) -> Release:
        """Release, and send the next local waiter's attempt in the same write."""
        kind, engine = self.kind, self.engine
        was_live = tenure.live
        if was_live:
            tenure.live = False
            engine.close_tenure(tenure)
            self._tenures -= 1
            self.holder = None
        successor = self._head() if self.waiters and was_live else None
        now = monotonic()
        start = self._slice_start if kind.exclusive else tenure.granted
        passing = (
            successor is not None
            and now - start < SLICE
            and kind.exclusive
            and not (kind.queued or successor.asking)
        )
        if passing:
            command = kind.release(tenure.id, PASS)
        elif (opening := opening_due(start, now)) is NO_OPENING and self._alarm is None:
            command = kind.release(tenure.id)
        else:
            listener = self.id if self._alarm is not None and self._alarm.listening else b""
            command = kind.release(tenure.id, opening, listener, int((now - start) * 1000))
        release = Release(self, command, tenure.reach, entry)
        engine.router.submit(release, successor is not None)
        if successor is not None:
            self._passing = release.passing = passing
            self.ask(successor, PASS if passing else WAIT)
        elif was_live:
            self._retire_if_idle()
        return release

    def undo(self, owner_id: bytes, expiry: float) -> asyncio.Future[Any]:
        """Release a grant that nobody will use."""
        return self._send(Release(self, self.kind.release(owner_id), expiry, None))

    def leave(self, waiter_id: bytes) -> asyncio.Future[Any]:
        return self._send(Leave(self, self.kind.leave(waiter_id), 0.0, None))

    def _send(self, release: Release) -> asyncio.Future[Any]:
        self.engine.router.submit(release)
        return release.future

    def vacate(self, tenure: Tenure) -> None:
        """A local hold was lost."""
        self._tenures -= 1
        if self.holder is tenure:
            self.holder = None
        if self.holder is None and self.waiters:
            self.alarm.set(0)
        self._retire_if_idle()

    def _retire_if_idle(self) -> None:
        if not self.waiters and not self._tenures:
            del self.engine.lines[type(self.kind), self.kind.name]
            if self._alarm is not None:
                self._alarm.stop()
                self._alarm = None
            if self._signed:
                self._signed = False
                self.leave(self.id)

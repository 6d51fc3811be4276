"""Giving a grant back."""

from time import monotonic
from typing import TYPE_CHECKING, Any

from leaselock._engine.entry import Entry
from leaselock._engine.tenure import KEY_GONE
from leaselock._errors import LockError, LockLostError, LockUnavailableError
from leaselock._redis.call import Call, Command, RedisFailure, Role

if TYPE_CHECKING:
    from leaselock._engine.line import Line

_DATA_CLASH = (
    "other fields were written into its hash while it was held. They were kept, with no TTL; "
    "give the lock a name that no data uses"
)


class Release(Call):
    """The outcome is `None` or a `LockError`. With no `entry`, nobody had learnt of the grant."""

    __slots__ = (
        "_entry",
        "_expiry",
        "_line",
        "passing",
    )

    role = Role.RELEASE

    def __init__(self, line: "Line", command: Command, expiry: float, entry: Entry | None) -> None:
        self.key = line.kind.name
        self.command = command
        self.future = line.engine.loop.create_future()
        self.finished = self.passing = False
        self._line = line
        self._expiry = expiry
        self._entry = entry

    def reply(self, value: Any) -> None:
        entry = self._entry
        if value == 1 and entry is not None and entry.loss is None:
            self.finish(None)
        else:
            self._conclude(self._verdict(value))
        if self.passing and self._line.holder is None:
            self._line.wake()  # with replicas, the successor's acquire can overtake this

    def fail(self, failure: RedisFailure) -> None:
        if failure.wrong_type:
            self.reply(0)
            return
        engine = self._line.engine
        if failure.transient and monotonic() < self._expiry and not engine.closed:
            # The caller hears now, but the name should not stay blocked once Redis is back.
            engine.router.submit(self)
        self._conclude(LockUnavailableError(self._line.name, f"not released: {failure}"))

    def _verdict(self, value: Any) -> LockError | None:
        entry = self._entry
        if isinstance(value, bytes):
            return LockError(self._line.name, _DATA_CLASH)
        if entry is None or entry.open or self.finished or entry.loss is not None:
            return None
        if not (self.in_doubt and monotonic() < entry.tenure.deadline):
            entry.lose(KEY_GONE)
            self._line.engine.reporter.lost(entry, KEY_GONE)
        return None

    def _conclude(self, error: LockError | None) -> None:
        entry = self._entry
        if entry is not None and entry.loss is not None:
            error = LockLostError(entry.name, entry.loss)
        self.finish(error)
        self._line.engine.close_if_done()


class Leave(Release):
    """Takes a waiter that has given up off Redis's list."""

    __slots__ = ()

    role = Role.LEAVE

"""The one schedule for every hold's renewal and deadline."""

import asyncio
import contextvars
from collections import deque
from collections.abc import Iterable
from time import monotonic
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from leaselock._engine.tenure import Tenure

_RENEWALS_PER_PASS = 128


class Bucket(set["Tenure"]):
    """The holds that need attention in one millisecond."""

    __slots__ = ("millisecond", "timer")

    millisecond: int
    timer: asyncio.TimerHandle


class Watchdog:
    """Runs on loop timers, not in a task, so that cancelling every task can't stop renewal."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._context = contextvars.Context()
        self._buckets: dict[int, Bucket] = {}
        self._newest: Bucket | None = None
        self._due: deque[Tenure] = deque()

    def watch(self, tenure: "Tenure", when: float) -> None:
        millisecond = int(when * 1000)
        bucket = self._buckets.get(millisecond)
        if tenure.bucket is not None:
            if tenure.bucket is bucket:
                return
            self.forget(tenure)
        if bucket is None:
            bucket = self._new_bucket(millisecond)
        bucket.add(tenure)
        tenure.bucket = bucket

    def forget(self, tenure: "Tenure") -> None:
        bucket, tenure.bucket = tenure.bucket, None
        if bucket is not None:
            bucket.discard(tenure)
            # The newest stays, since the next short hold will most likely land in it.
            if not bucket and bucket is not self._newest:
                self._drop(bucket)

    def renew(self, tenures: Iterable["Tenure"]) -> None:
        if not self._due:
            self._loop.call_soon(self._renew_some, context=self._context)
        self._due.extend(tenures)

    def _renew_some(self) -> None:
        due = self._due
        for _ in range(min(len(due), _RENEWALS_PER_PASS)):
            due.popleft().renew()
        if due:
            self._loop.call_soon(self._renew_some)

    def _new_bucket(self, millisecond: int) -> Bucket:
        if self._newest is not None and not self._newest:
            self._drop(self._newest)
        self._newest = self._buckets[millisecond] = bucket = Bucket()
        bucket.millisecond = millisecond
        delay = millisecond / 1000 - monotonic()
        bucket.timer = self._loop.call_later(delay, self._ring, bucket, context=self._context)
        return bucket

    def _drop(self, bucket: Bucket) -> None:
        bucket.timer.cancel()
        if self._buckets.get(bucket.millisecond) is bucket:
            del self._buckets[bucket.millisecond]

    def _ring(self, bucket: Bucket) -> None:
        self._drop(bucket)
        now = max(monotonic(), (bucket.millisecond + 1.001) / 1000)
        self.renew([tenure for tenure in tuple(bucket) if tenure.wants_renewal(now)])

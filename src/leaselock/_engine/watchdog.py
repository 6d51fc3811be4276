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

    def __init__(self, loop: asyncio.AbstractEventLoop, ttl: float) -> None:
        self._infancy = min(0.02, ttl / 10)
        self._loop = loop
        self._context = contextvars.Context()
        self._buckets: dict[int, Bucket] = {}
        self._nursery: Bucket | None = None
        self._due: deque[Tenure] = deque()

    def adopt(self, tenure: "Tenure") -> None:
        """Most holds end within moments, so a new one's renewal is only planned a little later."""
        nursery = self._nursery
        if nursery is None:
            nursery = self._nursery = self._bucket_at(int((monotonic() + self._infancy) * 1000))
        if tenure.deadline * 1000 > nursery.millisecond:
            nursery.add(tenure)
            tenure.bucket = nursery
        else:
            self.watch(tenure, tenure.deadline)

    def watch(self, tenure: "Tenure", when: float) -> None:
        bucket = self._bucket_at(int(when * 1000))
        if bucket is not tenure.bucket:
            self.forget(tenure)
            bucket.add(tenure)
            tenure.bucket = bucket

    def forget(self, tenure: "Tenure") -> None:
        bucket, tenure.bucket = tenure.bucket, None
        if bucket is not None:
            bucket.discard(tenure)
            if bucket is not self._nursery and not bucket:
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

    def _bucket_at(self, millisecond: int) -> Bucket:
        bucket = self._buckets.get(millisecond)
        if bucket is None:
            bucket = self._buckets[millisecond] = Bucket()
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
        if bucket is self._nursery:
            self._nursery = None
        now = max(monotonic(), (bucket.millisecond + 1.001) / 1000)
        self.renew([tenure for tenure in tuple(bucket) if tenure.wants_renewal(now)])

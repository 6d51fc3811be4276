"""What wakes a line: a message, with a timer as the safety net."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import TYPE_CHECKING

from leaselock._kinds.kind import ROLL_CALL
from leaselock._redis.subscriber import Subscription

if TYPE_CHECKING:
    from leaselock._engine.engine import Engine

_LONGEST_SLEEP = 1.0
_SLEEP_WHILE_DEAF = 0.2
# Long enough for the process whose turn it is to come, if it lives.
_OTHERS_TURN = 0.022


class Alarm:
    def __init__(self, engine: "Engine", wake: Callable[[], None]) -> None:
        self._engine = engine
        self._wake = wake
        self._subscription: Subscription | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._timer_at = 0.0
        self._due: float | None = None
        self._skip_next = False

    @property
    def listening(self) -> bool:
        return self._subscription is not None

    def set(self, delay: float, channel: bytes | None = None) -> None:
        """Wake after `delay` at the latest, and from now on at each message on `channel`."""
        subscription = self._subscription
        if channel is not None:
            if subscription is None or subscription.channel != channel:
                subscription = self._listen(channel)
                if subscription.live:  # shared, so no confirmation will prompt a second try
                    delay = 0
            if not subscription.live:
                delay = min(delay, _SLEEP_WHILE_DEAF)
        self._due = monotonic() + min(delay, _LONGEST_SLEEP)
        # A timer that rings early is simply set again, which is cheaper than moving it each time.
        if self._timer is None or self._due < self._timer_at:
            self._start_timer(self._due)

    def keep_set(self) -> None:
        if self._due is None:
            self.set(_LONGEST_SLEEP)

    def stop(self) -> None:
        self._stop_listening()
        if self._timer is not None:
            self._timer.cancel()
        self._timer = self._due = None

    def _listen(self, channel: bytes) -> Subscription:
        self._stop_listening()
        router = self._engine.router
        sharded = bool(router.clustered)
        self._subscription = router.channels.listen(channel, self._hear, sharded=sharded)
        return self._subscription

    def _stop_listening(self) -> None:
        if self._subscription is not None:
            self._engine.router.channels.ignore(self._subscription, self._hear)
            self._subscription, self._skip_next = None, False

    def _hear(self, message: bytes | None) -> None:
        skip, self._skip_next = self._skip_next, False
        client = self._engine.identity.client
        if message is None or message == b"turn":
            self._wake()
        elif message == b"next":
            self.set(_OTHERS_TURN)
        elif len(message) == len(client):  # whose turn it is; the usual 0 follows
            self._skip_next = True
            if message == client:
                self._wake()
            else:
                self.set(_OTHERS_TURN)
        elif not skip and message != ROLL_CALL:
            self._wake()

    def _start_timer(self, when: float) -> None:
        if self._timer is not None:
            self._timer.cancel()
        self._timer_at = when
        self._timer = self._engine.loop.call_later(when - monotonic(), self._ring)

    def _ring(self) -> None:
        self._timer = None
        if self._due is not None and self._due > self._timer_at:
            self._start_timer(self._due)
        else:
            self._due = None
            self._wake()

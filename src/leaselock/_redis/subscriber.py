"""The connection that listens to one server's channels."""

from collections import deque
from collections.abc import Callable
from typing import Any

from hiredis import ReplyError

from leaselock._redis.call import pack
from leaselock._redis.endpoint import Endpoint
from leaselock._redis.pipe import Pipe

Listener = Callable[[bytes | None], None]
"""Gets each message, and `None` whenever messages may have been missed."""

_PING_INTERVAL = 1.0
_PINGS_BEFORE_ASKING_AGAIN = 10


class Subscription:
    def __init__(self, channel: bytes, *, sharded: bool) -> None:
        self.channel = channel
        self.sharded = sharded
        """Listen to both families of message, since Redisson versions differ on a cluster."""
        self.listeners: list[Listener] = []
        self.subscriber: Subscriber | None = None
        self.live = False

    def tell(self, message: bytes | None) -> None:
        for listener in tuple(self.listeners):
            listener(message)


class Subscriber(Pipe[tuple[bytes, Subscription | None]]):
    def __init__(
        self,
        endpoint: Endpoint,
        patience: float,
        on_forbidden: Callable[[], None] = lambda: None,
        on_moved: Callable[[Subscription], None] = lambda subscription: None,
    ) -> None:
        super().__init__(endpoint, patience)
        self._subscriptions: dict[bytes, Subscription] = {}
        self._on_forbidden = on_forbidden
        self._on_moved = on_moved
        self._pings = 0
        self._quiet = 0.0

    def add(self, subscription: Subscription) -> None:
        subscription.subscriber = self
        self._subscriptions[subscription.channel] = subscription
        self._send(b"subscribe", subscription)

    def remove(self, subscription: Subscription) -> None:
        subscription.subscriber, subscription.live = None, False
        del self._subscriptions[subscription.channel]
        self._send(b"unsubscribe", subscription)

    def tick(self, elapsed: float) -> None:
        super().tick(elapsed)
        self._quiet += elapsed
        if self._quiet >= _PING_INTERVAL and self.wire is not None and not self.pending:
            self._quiet = 0.0
            self._write(pack((b"PING",)), (b"ping", None))
            self._pings += 1
            if self._pings % _PINGS_BEFORE_ASKING_AGAIN == 0:  # an ACL may have been mended
                self._on_open()

    def _send(self, verb: bytes, subscription: Subscription) -> None:
        if self.wire is not None:
            for each in (verb, b"s" + verb) if subscription.sharded else (verb,):
                packed = pack((each, subscription.channel))
                self._write(packed, (each, subscription), more=True)

    def _on_open(self) -> None:
        for subscription in self._subscriptions.values():
            if not subscription.live:
                self._send(b"subscribe", subscription)

    def _on_down(self, unanswered: deque[Any], *, fatal: bool) -> None:
        for subscription in self._subscriptions.values():
            subscription.live = False

    def _on_replies(self, replies: list[Any]) -> None:
        wire = self.wire
        for reply in replies:
            if self.wire is not wire:
                return
            word = reply[0] if type(reply) is list else None
            if word in (b"message", b"smessage"):
                if subscription := self._subscriptions.get(reply[1]):
                    subscription.tell(reply[2])
            elif word == b"sunsubscribe" and not self._awaits(word, reply[1]):
                if subscription := self._subscriptions.get(reply[1]):
                    self._on_moved(subscription)
            elif self.pending:
                self._on_answer(*self.pending.popleft(), reply)

    def _awaits(self, verb: bytes, channel: bytes) -> bool:
        sent, subscription = self.pending[0] if self.pending else (None, None)
        return sent == verb and subscription is not None and subscription.channel == channel

    def _on_answer(self, verb: bytes, subscription: Subscription | None, reply: Any) -> None:
        error = str(reply) if type(reply) is ReplyError else ""
        if error.startswith(("NOAUTH", "LOADING", "BUSY")):
            self.drop(error)
        elif subscription is None or subscription.subscriber is not self or b"un" in verb:
            return
        elif error.startswith(("MOVED", "ASK", "CLUSTERDOWN")):
            self._on_moved(subscription)
        elif error and verb == b"subscribe":
            self._on_forbidden()
        else:
            # A server before Redis 7 refuses only the sharded half, which nobody uses there.
            subscription.live |= not error
            if subscription.live and (verb == b"ssubscribe" or not subscription.sharded):
                subscription.tell(None)

"""Keeps each subscription on the server that has its channel, wherever that moves."""

from collections.abc import Callable

from leaselock._redis.subscriber import Listener, Subscriber, Subscription


class Channels:
    def __init__(self, subscriber_for: Callable[[bytes], Subscriber | None]) -> None:
        self._subscriber_for = subscriber_for
        self._subscriptions: dict[bytes, Subscription] = {}

    def listen(self, channel: bytes, listener: Listener, *, sharded: bool) -> Subscription:
        """If the subscription is `live` already, the listener gets no first `None`."""
        subscription = self._subscriptions.get(channel)
        if subscription is None:
            subscription = self._subscriptions[channel] = Subscription(channel, sharded=sharded)
            self._place(subscription)
        subscription.listeners.append(listener)
        return subscription

    def ignore(self, subscription: Subscription, listener: Listener) -> None:
        subscription.listeners.remove(listener)
        if not subscription.listeners:
            del self._subscriptions[subscription.channel]
            self.displace(subscription)

    def relay(self, channel: bytes, message: bytes) -> None:
        if (subscription := self._subscriptions.get(channel)) is not None:
            subscription.tell(message)

    def displace(self, subscription: Subscription) -> None:
        if subscription.subscriber is not None:
            subscription.subscriber.remove(subscription)

    def place_all(self) -> None:
        for subscription in self._subscriptions.values():
            self._place(subscription)

    def _place(self, subscription: Subscription) -> None:
        subscriber = self._subscriber_for(subscription.channel)
        if subscriber is not subscription.subscriber:
            self.displace(subscription)
            if subscriber is not None:
                subscriber.add(subscription)

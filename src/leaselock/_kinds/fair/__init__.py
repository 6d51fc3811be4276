"""Redisson's fair lock: the plain record, and a queue in front of it."""

from leaselock._kinds.kind import EVALSHA, script
from leaselock._kinds.plain import Plain
from leaselock._redis.call import Command

_ACQUIRE = script("fair/acquire.lua").sha
_RELEASE = script("fair/release.lua", essential_keys=1).sha
_LEAVE = script("fair/leave.lua").sha


class Fair(Plain):
    __slots__ = ("keys",)

    label = "fair"
    queued = True

    def __init__(self, name: bytes, clustered: bool) -> None:
        super().__init__(name, clustered)
        tag = self.tag
        self.keys = name, self.queue, b"redisson_lock_timeout:" + tag, b"leaselock_alive:" + tag

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        keys = (*self.keys, self.counter) if self.fenced else self.keys
        arguments = owner, ttl, manner, waiter, self.channel, self.cluster
        return EVALSHA, _ACQUIRE, len(keys), *keys, *arguments

    def release(self, owner: bytes, *manner: bytes | int) -> Command:
        return EVALSHA, _RELEASE, b"4", *self.keys, owner, self.channel, self.cluster

    def leave(self, waiter: bytes) -> Command:
        return EVALSHA, _LEAVE, b"4", *self.keys, waiter, self.channel, self.cluster

    def channel_for(self, waiter: bytes) -> bytes:
        return b"%b:%b" % (self.channel, waiter)


class FairFenced(Fair):
    __slots__ = ()

    fenced = True

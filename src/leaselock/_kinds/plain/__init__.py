"""Redisson's reentrant lock, and its fenced form."""

from leaselock._kinds.kind import EVALSHA, Kind, script, tagged
from leaselock._redis.call import Command

_ACQUIRE = script("plain/acquire.lua", essential_keys=1).sha
_ACQUIRE_FENCED = script("plain/acquire_fenced.lua", essential_keys=2).sha
_UPDATE = script("plain/update.lua").sha
_RELEASE = script("plain/release.lua", essential_keys=1).sha
_INSPECT = script("plain/inspect.lua", essential_keys=1).sha
_FORCE = script("plain/force.lua", essential_keys=1).sha
LEAVE = script("shared/leave.lua", essential_keys=1).sha


class Plain(Kind):
    __slots__ = ("turns",)

    label = "lock"

    def __init__(self, name: bytes, clustered: bool) -> None:
        self.name = name
        self.cluster = b"1" if clustered else b"0"
        tag = tagged(name, clustered)
        self.turns = b"leaselock_turns:" + tag
        self.channel = b"redisson_lock__channel:" + tag

    @property
    def tag(self) -> bytes:
        return self.turns.removeprefix(b"leaselock_turns:")

    @property
    def queue(self) -> bytes:
        return b"redisson_lock_queue:" + self.tag

    @property
    def counter(self) -> bytes:
        return b"redisson_lock_token:" + self.tag

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        return EVALSHA, _ACQUIRE, b"2", self.name, self.turns, owner, ttl, manner, waiter, patience

    def update(self, owner: bytes, count: int, ttl: int, shorten: bool) -> Command:
        return EVALSHA, _UPDATE, b"1", self.name, owner, count, ttl, b"1" if shorten else b"0"

    def release(self, owner: bytes, *manner: bytes | int) -> Command:
        command = EVALSHA, _RELEASE, b"2", self.name, self.turns, owner, self.channel, self.cluster
        return command + manner

    def leave(self, waiter: bytes) -> Command:
        return EVALSHA, LEAVE, 2, self.name, self.turns, waiter, self.channel, self.cluster

    def inspect(self, full: bool) -> Command:
        return EVALSHA, _INSPECT, 3, self.name, self.turns, self.queue, int(full)

    def force(self, *only: bytes) -> Command:
        return EVALSHA, _FORCE, 2, self.name, self.queue, self.channel, self.cluster, *only


class Fenced(Plain):
    __slots__ = ()

    fenced = True

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        keys = self.name, self.counter, self.turns
        return EVALSHA, _ACQUIRE_FENCED, b"3", *keys, owner, ttl, manner, waiter, patience

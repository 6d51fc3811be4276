"""Redisson's read-write lock."""

from leaselock._kinds.kind import EVALSHA, Kind, script, tagged
from leaselock._kinds.plain import LEAVE
from leaselock._redis.call import Command

_ACQUIRE = script("read_write/acquire.lua").sha
_UPDATE = script("read_write/update.lua").sha
_RELEASE = script("read_write/release.lua").sha
_INSPECT = script("read_write/inspect.lua").sha
_FORCE = script("read_write/force.lua").sha


class _Side(Kind):
    __slots__ = ("keys", "tag")

    mode: bytes

    def __init__(self, name: bytes, clustered: bool) -> None:
        self.name = name
        self.cluster = b"1" if clustered else b"0"
        self.tag = tag = tagged(name, clustered)
        self.keys = name, b"leaselock_turns:" + tag, b"leaselock_writers:" + tag
        self.channel = b"redisson_rwlock:" + tag

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        arguments = owner, ttl, manner, waiter, patience, self.tag, self.mode, extra, self.cluster
        return EVALSHA, _ACQUIRE, b"3", *self.keys, *arguments

    def update(self, owner: bytes, count: int, ttl: int, shorten: bool) -> Command:
        marker = self._marker(owner)
        return EVALSHA, _UPDATE, b"2", self.name, marker, owner, count, ttl, int(shorten), self.tag

    def release(self, owner: bytes, *manner: bytes | int) -> Command:
        arguments = owner, self.channel, self.cluster, self.tag, *manner
        return EVALSHA, _RELEASE, b"3", *self.keys[:2], self._marker(owner), *arguments

    def leave(self, waiter: bytes) -> Command:
        return EVALSHA, LEAVE, 3, *self.keys, waiter, self.channel, self.cluster

    def inspect(self, full: bool) -> Command:
        return EVALSHA, _INSPECT, 3, *self.keys, int(full), self.tag, self.mode

    def force(self, *only: bytes) -> Command:
        return EVALSHA, _FORCE, 1, self.name, self.channel, self.cluster, self.tag, self.mode, *only

    def _marker(self, owner: bytes) -> bytes:
        return b"%b:%b:rwlock_timeout:1" % (self.tag, owner)


class Read(_Side):
    __slots__ = ()

    label = side = "read"
    mode = b"read"
    rivals = ("write",)
    exclusive = False
    # A Java reader's renewal sets the shared TTL to 30 s, even under a longer lease of ours.
    trust = 30.0


class Write(_Side):
    __slots__ = ()

    label = side = "write"
    mode = b"write"
    rivals = ("read", "write")
    id_suffix = b":write"

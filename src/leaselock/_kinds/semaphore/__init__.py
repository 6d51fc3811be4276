"""Redisson's expirable semaphore."""

from leaselock._kinds.kind import EVALSHA, Kind, script, tagged
from leaselock._kinds.plain import LEAVE
from leaselock._redis.call import Command

_ACQUIRE = script("semaphore/acquire.lua").sha
_UPDATE = script("semaphore/update.lua").sha
_RELEASE = script("semaphore/release.lua").sha
_SET_PERMITS = script("semaphore/set_permits.lua").sha
_INSPECT = script("semaphore/inspect.lua").sha
_FORCE = script("semaphore/force.lua").sha

LEASES_SUFFIX = b":timeout"


class Permits(Kind):
    __slots__ = ("leases", "turns", "twin")

    label = side = "semaphore"
    rivals = ("semaphore",)
    exclusive = False
    counted = True

    def __init__(self, name: bytes, clustered: bool) -> None:
        self.name = name
        self.cluster = b"1" if clustered else b"0"
        tag = tagged(name, clustered)
        self.leases = tag + LEASES_SUFFIX
        self.turns = b"leaselock_turns:" + tag
        self.channel = b"redisson_sc:" + tag
        if tag != name:
            self.twin = tag
        else:
            self.twin = name[1:-1] if tagged(name[1:-1], clustered) == name else b""

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        keys = self.name, self.leases, self.turns
        arguments = owner, ttl, manner, waiter, patience, extra, self.twin
        return EVALSHA, _ACQUIRE, b"3", *keys, *arguments, self.channel, self.cluster

    def update(self, owner: bytes, count: int, ttl: int, shorten: bool) -> Command:
        return EVALSHA, _UPDATE, b"1", self.leases, owner, ttl, int(shorten)

    def release(self, owner: bytes, *manner: bytes | int) -> Command:
        keys = self.name, self.leases, self.turns
        return EVALSHA, _RELEASE, b"3", *keys, owner, self.channel, self.cluster, *manner

    def leave(self, waiter: bytes) -> Command:
        return EVALSHA, LEAVE, 2, self.name, self.turns, waiter, self.channel, self.cluster

    def inspect(self, full: bool) -> Command:
        return EVALSHA, _INSPECT, 3, self.name, self.leases, self.turns, int(full)

    def force(self, *only: bytes) -> Command:
        return EVALSHA, _FORCE, 2, self.name, self.leases, self.channel, self.cluster, *only

    def set_permits(self, permits: int) -> Command:
        arguments = permits, self.twin, self.channel, self.cluster
        return EVALSHA, _SET_PERMITS, 2, self.name, self.leases, *arguments

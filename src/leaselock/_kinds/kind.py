"""What the engine needs of a kind of lock.

An acquire script answers with an integer for a grant (the fencing token, or a semaphore's
capacity), with `[ms to sleep, holder, newly signed, note]` for a refusal, or with a string that
says what it found if the key is something else. Update and release answer 1, or 0 if the hold is
gone.
"""

from typing import ClassVar

from leaselock._redis.call import Command
from leaselock._redis.script import Script
from leaselock._redis.slots import slot_of, tag_for

EVALSHA = b"EVALSHA"
_OPENING_BRACE = ord("{")  # searching for an int is much quicker

# How an acquire treats the list of waiting processes.
TRY = b"try"
WAIT = b"wait"
PASS = b"pass"

# How a release treats listeners that are not on that list.
NO_OPENING = b"none"
OPENING = b"opening"
WIDE_OPENING = b"wide"

ROLL_CALL = b"-1"
"""Published only to count the listeners."""


def script(path: str, *, essential_keys: int | None = None) -> Script:
    return Script("leaselock._kinds", path, essential_keys=essential_keys)


IDENTIFY = script("shared/what_is.lua")


def tagged(name: bytes, clustered: bool) -> bytes:
    """The name as it stands in companion keys and channels, so that they share its slot."""
    if _OPENING_BRACE not in name:
        if not clustered or b"}" not in name:
            return b"{%b}" % name
    elif not clustered or name.find(b"}", start := name.find(b"{")) > start + 1:
        return name
    # Redisson's rule would scatter this name's keys over slots, so Java can't use it here anyway.
    return b"{%b}:%b" % (tag_for(slot_of(name)), name)


def describe_clash(found: bytes) -> str:
    what = {
        b"lock": "is in use as a plain lock",
        b"read": "is in use as a read-write lock",
        b"write": "is in use as a read-write lock",
        b"semaphore": "holds a number with no TTL, which is a semaphore or other data",
        b"set-nx": "holds a string with a TTL, which is another library's lock or other data",
        b"twin": "would share its permits with a semaphore whose name differs only by braces",
    }.get(found, f"holds a {found.decode()}")
    return f"its key {what}; it was left as it is"


class Kind:
    """One name's keys, and the commands that work on them."""

    __slots__ = ("channel", "cluster", "name")

    label: ClassVar[str]
    side: ClassVar[str] = "lock"
    """Holds on one side of a name nest in each other and are released together."""
    rivals: ClassVar[tuple[str, ...]] = ("lock",)
    """The sides whose holders keep this one out."""
    exclusive: ClassVar[bool] = True
    queued: ClassVar[bool] = False
    """Every waiter has its own place in Redis, instead of one for each process."""
    fenced: ClassVar[bool] = False
    counted: ClassVar[bool] = False
    """Holds are permits: they never nest, and a grant tells the capacity."""
    trust: ClassVar[float] = float("inf")
    """The most seconds of a TTL that can be relied on."""
    id_suffix: ClassVar[bytes] = b""

    name: bytes
    channel: bytes
    cluster: bytes

    def __init__(self, name: bytes, clustered: bool) -> None:
        raise NotImplementedError

    def acquire(
        self, owner: bytes, ttl: bytes, manner: bytes, waiter: bytes, patience: bytes, extra: bytes
    ) -> Command:
        """`extra` is a semaphore's capacity, or the id under which a reader already writes."""
        raise NotImplementedError

    def update(self, owner: bytes, count: int, ttl: int, shorten: bool) -> Command:
        """Without `shorten` the TTL only rises, so a delayed copy can't cut a hold short."""
        raise NotImplementedError

    def release(self, owner: bytes, *manner: bytes | int) -> Command:
        """`manner` is empty, `PASS`, or a kind of opening with our waiter id and the ms held."""
        raise NotImplementedError

    def leave(self, waiter: bytes) -> Command:
        raise NotImplementedError

    def inspect(self, full: bool) -> Command:
        """Answers `[found, ms left, holds, [id, count, ...], [waiter, ...], capacity]`."""
        raise NotImplementedError

    def force(self, *only: bytes) -> Command:
        """Answers with the number of holds broken."""
        raise NotImplementedError

    def channel_for(self, waiter: bytes) -> bytes:
        return self.channel

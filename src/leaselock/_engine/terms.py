"""A handle's options, checked before anything is sent."""

import asyncio
import weakref
from collections.abc import Hashable
from datetime import timedelta

from leaselock._kinds.kind import Kind

Duration = float | timedelta

INFINITY = float("inf")
LONGEST_NAME = 64 * 1024
_SHORTEST_LEASE = 0.001
_LONGEST_LEASE = 100 * 365 * 86400.0


def _seconds(what: str, value: Duration) -> float:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        raise TypeError(f"{what} must be seconds or a timedelta, not {type(value).__name__}")
    return value


def check_wait(wait: Duration | None) -> float | None:
    if wait is None:
        return None
    seconds = _seconds("wait", wait)
    if not seconds >= 0:
        raise ValueError(f"wait must be 0 or more seconds, or None for no limit, not {wait!r}")
    return min(seconds, _LONGEST_LEASE)


def check_span(what: str, span: Duration) -> float:
    seconds = _seconds(what, span)
    if not _SHORTEST_LEASE <= seconds <= _LONGEST_LEASE:
        raise ValueError(f"{what} must be from 1 ms to 100 years, not {span!r}")
    return seconds


def check_name(name: str) -> bytes:
    if not isinstance(name, str):
        raise TypeError(f"a lock's name must be a str, not {type(name).__name__}")
    encoded = name.encode()
    if not 0 < len(encoded) <= LONGEST_NAME:
        raise ValueError(f"a lock's name must be 1 byte to 64 KiB of UTF-8, not {len(encoded)}")
    return encoded


def check_flag(what: str, flag: bool) -> bool:
    if flag is not True and flag is not False:
        raise TypeError(f"{what} must be True or False, not {type(flag).__name__}")
    return flag


class Terms:
    __slots__ = ("interrupt", "kind", "lease", "max_hold", "owner", "permits", "reentrant", "wait")

    def __init__(
        self,
        kind: type[Kind],
        wait: Duration | None = None,
        lease: Duration | None = None,
        reentrant: bool = True,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
        permits: int = 0,
    ) -> None:
        self.kind = kind
        self.wait = None if wait is None else check_wait(wait)
        self.lease = None if lease is None else check_span("lease", lease)
        self.reentrant = reentrant is True or check_flag("reentrant", reentrant)
        self.interrupt = interrupt is True or check_flag("interrupt", interrupt)
        self.max_hold = INFINITY if max_hold is None else check_span("max_hold", max_hold)
        self.owner = None if owner is None else _check_owner(owner)
        self.permits = permits


def _check_owner(owner: Hashable) -> Hashable:
    try:
        hash(owner)
    except TypeError:
        raise TypeError(f"owner must be hashable, and this {type(owner).__name__} is not") from None
    # Tasks are held weakly everywhere: a finished one can keep a forgotten handle alive.
    return weakref.ref(owner) if isinstance(owner, asyncio.Task) else owner

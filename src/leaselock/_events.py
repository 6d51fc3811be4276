"""What `on_event` is told."""

from dataclasses import dataclass
from typing import Literal

EventType = Literal["acquired", "timeout", "released", "renewal_failed", "lost"]


@dataclass(frozen=True, slots=True)
class LockEvent:
    """One thing that happened to a lock."""

    type: EventType
    name: str
    kind: str
    """`lock`, `fair`, `read`, `write` or `semaphore`."""
    seconds: float
    """Time spent waiting for `acquired` and `timeout`; otherwise time held so far."""
    reason: str | None = None

"""How processes share a busy lock. The scripts' side is in _kinds/shared/turns.lua."""

from leaselock._kinds.kind import NO_OPENING, OPENING, WIDE_OPENING

SLICE = 0.005
"""How long a lock may pass from task to task here before other processes get a turn."""

PATIENCE = 0.02
"""How long a freed lock is kept for this process."""

_LONGEST_PATIENCE = 1.0
# A slice or hold that crosses a multiple of these ends with an opening for Java, if it listens.
# The rare wide one is for a client that is further from Redis than we are.
_OPENING_EVERY = 0.05
_WIDE_OPENING_EVERY = 1.0


def patience_after_a_missed_turn(patience: float) -> float:
    return min(2 * patience, _LONGEST_PATIENCE)


def opening_due(start: float, end: float) -> bytes:
    if start // _OPENING_EVERY == end // _OPENING_EVERY:
        return NO_OPENING
    return OPENING if start // _WIDE_OPENING_EVERY == end // _WIDE_OPENING_EVERY else WIDE_OPENING

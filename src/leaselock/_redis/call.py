"""A command on its way to Redis, and what becomes of it."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto
from typing import Any

import hiredis

Command = tuple[bytes | int, ...]

pack: Callable[[Command], bytes] = hiredis.pack_command  # type: ignore[assignment]


class Role(Enum):
    """How much a call's answer must be able to bear."""

    QUERY = auto()
    GRANT = auto()
    RENEWAL = auto()
    RELEASE = auto()
    LEAVE = auto()


class RedisFailure(Exception):
    """A call got no usable answer. It is `transient` if the same call may work later."""

    def __init__(self, reason: str, *, transient: bool = True) -> None:
        super().__init__(reason)
        self.transient = transient

    @property
    def wrong_type(self) -> bool:
        """The key was overwritten with another type."""
        return "WRONGTYPE" in str(self)


class Call:
    """The router answers each submission with exactly one `reply` or `fail`.

    A caller only awaits `future`, so its cancellation never touches the command. Errors arrive
    as the future's result, since often nobody is left to retrieve them.
    """

    __slots__ = (
        "born",
        "command",
        "confirmed",
        "deadline",
        "finished",
        "future",
        "in_doubt",
        "key",
        "sent",
        "trouble",
    )

    role = Role.QUERY

    # The router sets these at each submission.
    born: float
    sent: float
    deadline: float
    """On the router's clock."""
    in_doubt: bool
    """An earlier copy went unanswered: it may have run, and may yet run."""
    confirmed: bool
    """Enough replicas have it."""
    trouble: str
    """Why it was last parked."""

    def __init__(self, key: bytes, command: Command) -> None:
        self.key = key
        self.command = command
        self.finished = False
        self.future: asyncio.Future[Any] = asyncio.get_running_loop().create_future()

    @property
    def withdrawn(self) -> bool:
        """Nobody needs it any more, so it need not wait out an outage."""
        return False

    def reply(self, value: Any) -> None:
        self.finish(value)

    def fail(self, failure: RedisFailure) -> None:
        self.finish(failure)

    def finish(self, outcome: object) -> None:
        self.finished = True
        if not self.future.done():
            self.future.set_result(outcome)

    def renewed_future(self) -> asyncio.Future[Any]:
        """For waiting on after a cancellation, which has spent the first future."""
        self.future = asyncio.get_running_loop().create_future()
        return self.future

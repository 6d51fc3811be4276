"""The errors that callers catch."""

import reprlib

_short = reprlib.Repr()
_short.maxstring = 200


def quoted(text: str) -> str:
    """Users' text as it may appear in a message: escaped, and cut if very long."""
    return _short.repr(text)


class LockError(Exception):
    """The base of every leaselock error. `name` is the lock and `reason` the cause."""

    def __init__(self, name: str, reason: str) -> None:
        super().__init__()
        self.args = (name, reason)
        self.name = name
        self.reason = reason

    def __str__(self) -> str:
        return f"lock {quoted(self.name)}: {self.reason}"

    def __reduce__(self) -> tuple[type["LockError"], tuple[str, str]]:
        return type(self), (self.name, self.reason)


class LockTimeoutError(LockError, TimeoutError):
    """The lock stayed busy for the whole wait."""


class LockLostError(LockError):
    """The caller had the lock and lost it."""


class LockNotHeldError(LockError):
    """The caller does not hold the lock."""


class LockUnavailableError(LockError):
    """Redis can't be reached or refuses, or the client is closed."""

"""A connection that reopens itself, gathers writes and notices silence."""

import asyncio
import random
from abc import ABC, abstractmethod
from collections import deque
from time import monotonic
from typing import Any, Generic, TypeVar

from redis.exceptions import AuthenticationError, ResponseError

from leaselock._redis.endpoint import Endpoint
from leaselock._redis.tasks import spawn
from leaselock._redis.wire import Wire, open_wire

T = TypeVar("T")

# A long run of commands leaves in growing parts, so that Redis works while Python prepares more.
_BURST = 48
_LONGEST_BACKOFF = 0.25
_LOGIN_BACKOFF = 1.0
_LONGEST_LOGIN = 30.0


class Pipe(ABC, Generic[T]):
    """`pending` has one item for each reply still to come, oldest first."""

    def __init__(self, endpoint: Endpoint, patience: float) -> None:
        self.endpoint = endpoint
        self.pending: deque[T] = deque()
        self.wire: Wire | None = None
        self.trouble = f"no answer from {endpoint}"
        self._patience = patience
        self._loop = asyncio.get_running_loop()
        self._unsent: list[bytes] = []
        self._corked = False
        """The connection was idle, and only waits for the command that was said to follow."""
        self._silence = 0.0
        self._backoff = 0.0
        self._opened_at = 0.0
        self._closed = False
        self._connecting = spawn("connect", self._connect())

    @abstractmethod
    def _on_open(self) -> None: ...

    @abstractmethod
    def _on_replies(self, replies: list[Any]) -> None: ...

    @abstractmethod
    def _on_down(self, unanswered: deque[T], *, fatal: bool) -> None:
        """`fatal` means that trying again will not help, as with a wrong password."""

    def _write(self, packed: bytes, item: T, more: bool = False) -> None:
        """Write at once on an idle connection, and otherwise with this pass's other commands."""
        unsent, pending = self._unsent, self.pending
        pending.append(item)
        if unsent:
            unsent.append(packed)
            if (self._corked and not more) or (
                len(unsent) >= _BURST and 2 * len(unsent) >= len(pending)
            ):
                self.flush()
        elif len(pending) == 1 and not more and self.wire is not None:
            self.wire.write(packed)
        else:
            unsent.append(packed)
            self._corked = len(pending) == 1
            self._loop.call_soon(self.flush)

    def flush(self) -> None:
        if self._unsent and self.wire is not None:
            data = b"".join(self._unsent)
            self._unsent.clear()
            self._corked = False
            self.wire.write(data)

    def tick(self, elapsed: float) -> None:
        if self.wire is None:
            if self._connecting.done():  # cancelled from outside
                self._connecting = spawn("connect", self._connect())
        elif self.pending:
            self._silence += elapsed
            if self._silence > self._patience:
                self.drop("it stopped answering")

    def drop(self, reason: str, *, fatal: bool = False) -> None:
        """Give this connection up and open another."""
        if self.wire is None:
            return
        self.wire.close()
        self.wire = None
        self.trouble = f"lost {self.endpoint}: {reason}"
        if not self._closed:
            if monotonic() - self._opened_at > 1:
                self._backoff = 0.0
            self._connecting = spawn("connect", self._connect())
        unanswered, self.pending = self.pending, deque()
        self._unsent.clear()
        self._on_down(unanswered, fatal=fatal)

    def close(self) -> None:
        self._closed = True
        self._connecting.cancel()
        self.flush()
        self.drop("the connection is no longer needed")

    async def _connect(self) -> None:
        while not self._closed:
            if self._backoff:
                await asyncio.sleep(self._backoff * random.uniform(0.5, 1))
            self._backoff = min(self._backoff * 2 + 0.01, _LONGEST_BACKOFF)
            try:
                async with asyncio.timeout(_LONGEST_LOGIN):
                    wire = await open_wire(self.endpoint, self._patience, self._receive, self.drop)
            except Exception as error:  # a credential provider may raise anything
                fatal = isinstance(error, AuthenticationError | ResponseError)
                fatal &= "is busy" not in str(error)
                if fatal:
                    self._backoff = _LOGIN_BACKOFF
                verb = "log in to" if fatal else "reach"
                self.trouble = f"can't {verb} {self.endpoint}: {self.endpoint.describe(error)}"
                self._on_down(deque(), fatal=fatal)
                continue
            if self._closed:  # Python 3.11's wait_for can swallow a cancellation
                wire.close()
            else:
                self.wire, self._opened_at, self._silence = wire, monotonic(), 0.0
                self._on_open()
            return

    def _receive(self, replies: list[Any]) -> None:
        self._silence = 0.0
        self._on_replies(replies)

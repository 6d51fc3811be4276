"""An open `async with`: interrupting its body, and leaving it."""

import asyncio
import sys
from collections.abc import Coroutine
from typing import TYPE_CHECKING, Any

from leaselock._engine.clean_up import clean_up
from leaselock._engine.entry import Entry
from leaselock._errors import LockLostError

if TYPE_CHECKING:
    from leaselock._engine.engine import Engine


class Block:
    __slots__ = (
        "_cancelled_for",
        "_cancelling",
        "_cancels",
        "_engine",
        "_entries",
        "open",
        "task",
    )

    def __init__(self, engine: "Engine", entries: list[Entry], task: asyncio.Task[Any]) -> None:
        self.task = task
        self.open = True
        self._cancelled_for: Entry | None = None
        self._cancels = 0
        self._engine = engine
        self._entries = entries
        self._cancelling = task.cancelling()
        for entry in entries:
            entry.block = self

    def interrupt(self, lost: Entry) -> None:
        """Cancel the body once, as `asyncio.timeout` does. Never call it from the body's task."""
        if self.open and lost.terms.interrupt and self._cancelled_for is None:
            self._cancel(lost)

    def _cancel(self, lost: Entry) -> None:
        if self.task.cancel(str(LockLostError(lost.name, lost.loss or ""))):
            self._cancelled_for = lost
            self._cancels += 1
            if sys.version_info < (3, 12) and (inner := _awaited_by_wait_for(self.task)):
                self._engine.loop.call_soon(self._repeat_if_swallowed, inner, lost)

    def _repeat_if_swallowed(self, inner: asyncio.Future[Any], lost: Entry) -> None:
        """Python 3.11's `wait_for` drops a cancellation if what it awaits has just finished.

        redis-py can send every command through it, so a body that uses Redis would often run on.
        The dropped one stays counted, or a timeout entered since would take the next as its own.
        """
        if self.open and inner.done() and not inner.cancelled():
            self._cancel(lost)

    def leave(self, error: BaseException | None) -> Coroutine[Any, Any, None]:
        self.open = False
        for entry in self._entries:
            entry.block = None
        lost = self._cancelled_for
        if lost is not None:
            for _ in range(self._cancels):
                self.task.uncancel()
            if self.task.cancelling() > self._cancelling:
                lost = None  # somebody else has cancelled the task too
        if error is None:
            return self._engine.release_all(self._entries)
        return self._leave_after(error, lost)

    async def _leave_after(self, error: BaseException, lost: Entry | None) -> None:
        engine = self._engine
        await clean_up(engine, [engine.release(entry) for entry in self._entries if entry.open])
        if lost is not None and isinstance(error, asyncio.CancelledError):
            raise LockLostError(lost.name, lost.loss or "") from error


def _awaited_by_wait_for(task: asyncio.Task[Any]) -> asyncio.Future[Any] | None:
    step: Any = task.get_coro()
    while (frame := getattr(step, "cr_frame", None)) is not None:
        if frame.f_code is asyncio.wait_for.__code__ and frame.f_locals["timeout"] is not None:
            inner: asyncio.Future[Any] = frame.f_locals["fut"]
            return inner
        step = step.cr_await
    return None

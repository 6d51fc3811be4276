"""For methods that are awaited but are not `async def`."""

import asyncio
import inspect
import sys
from collections.abc import Callable, Coroutine, Generator
from contextlib import suppress
from typing import Any, TypeVar

from leaselock._errors import LockError

F = TypeVar("F", bound=Callable[..., Any])


def awaited(method: F) -> F:
    """Mark it as async, or Starlette would call it in a thread and never await the result."""
    if sys.version_info >= (3, 12):
        return inspect.markcoroutinefunction(method)
    vars(method)["_is_coroutine"] = vars(asyncio.coroutines)["_is_coroutine"]
    return method


class SureToStart(Coroutine[Any, Any, None]):
    """A coroutine that takes its first step even if its task is cancelled before then.

    That is the fate of `gather`'s tasks in a `finally` clause under a cancelled anyio scope.
    """

    __slots__ = ("_inner",)

    def __init__(self, inner: Coroutine[Any, Any, None]) -> None:
        self._inner: Any = inner

    def __await__(self) -> Generator[Any, Any, None]:
        return self._inner.__await__()  # type: ignore[no-any-return]

    def send(self, value: Any) -> Any:
        return self._inner.send(value)

    def throw(self, error: Any, *details: Any) -> Any:
        if inspect.getcoroutinestate(self._inner) == inspect.CORO_CREATED:
            with suppress(LockError, StopIteration):
                self._inner.send(None)
            if not self._inner.cr_suspended:
                raise error
        return self._inner.throw(error, *details)

    def close(self) -> None:
        self._inner.close()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._inner, name)  # asyncio and anyio look at a task's frame and state

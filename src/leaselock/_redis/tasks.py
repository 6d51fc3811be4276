"""The short-lived tasks that connect and survey."""

import asyncio
import contextvars
from collections.abc import Coroutine
from typing import Any

_PREFIX = "leaselock-"


def spawn(name: str, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    # Not through the loop's task factory, since an eager one would run it inside our caller. An
    # empty context, so that a connection does not keep some request's variables alive.
    return asyncio.Task(work, name=_PREFIX + name, context=contextvars.Context())


async def cancelled_tasks_ended() -> None:
    ending = [t for t in asyncio.all_tasks() if t.cancelling() and t.get_name().startswith(_PREFIX)]
    if ending:
        await asyncio.wait(ending, timeout=0.1)

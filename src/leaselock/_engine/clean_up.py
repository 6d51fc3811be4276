"""Holding an exception or a cancellation up for Redis, briefly."""

import asyncio
from typing import TYPE_CHECKING

import anyio

from leaselock._redis.call import Call

if TYPE_CHECKING:
    from leaselock._engine.engine import Engine

_LIMIT = 0.5


async def clean_up(engine: "Engine", calls: list[Call]) -> None:
    """Give the calls a moment, even inside a cancelled scope. After it they go on unwatched."""
    # A coroutine that the garbage collector is closing has no task, and can't wait.
    if all(call.finished for call in calls) or asyncio.current_task(engine.loop) is None:
        return
    with anyio.move_on_after(min(engine.router.timeout, _LIMIT), shield=True):
        for call in calls:
            if not call.finished:
                await call.renewed_future()

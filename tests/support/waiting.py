"""Waiting for a state that no event announces."""

import asyncio
import inspect


async def eventually(condition, within=10):
    """Poll a plain or async function until it gives something true, and return that."""
    async with asyncio.timeout(within):
        while True:
            result = condition()
            if inspect.isawaitable(result):
                result = await result
            if result:
                return result
            await asyncio.sleep(0.005)

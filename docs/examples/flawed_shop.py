"""The shop, with two more routes that oversell. They are for the demo: don't copy them."""

import asyncio
from contextlib import suppress

from redis.exceptions import LockNotOwnedError

from docs.examples.shop import LOCK_TTL, app, redis, sell

# Hundreds of pollers in each worker would make this lock look slower than it need be.
pollers = asyncio.Semaphore(4)


@app.post("/no-lock/items/{item}/orders", status_code=201)
async def buy_with_no_lock(item: str):
    return await sell(item)


@app.post("/set-nx/items/{item}/orders", status_code=201)
async def buy_with_set_nx(item: str):
    # Only the release finds out that the lock expired, and by then the sale is made.
    with suppress(LockNotOwnedError):
        async with pollers, redis.lock(f"lock:stock:{item}", timeout=LOCK_TTL, sleep=0.01):
            order = await sell(item)
    return order

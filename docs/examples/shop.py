"""A FastAPI shop that never sells more than it has, however many workers run it.

Run: REDIS_URL=redis://localhost:6379 uvicorn docs.examples.shop:app --workers 4
"""

import asyncio
import os
from contextlib import asynccontextmanager

from fastapi import FastAPI, HTTPException
from fastapi.responses import JSONResponse
from redis.asyncio import BlockingConnectionPool, Redis

from leaselock import LockClient, LockError, LockTimeoutError

LOCK_TTL = float(os.environ.get("LOCK_TTL", "30"))

redis = Redis.from_pool(BlockingConnectionPool.from_url(os.environ["REDIS_URL"]))
locks = LockClient(redis, watchdog=LOCK_TTL)


@asynccontextmanager
async def lifespan(app):
    async with redis, locks:
        yield


app = FastAPI(lifespan=lifespan)


@app.exception_handler(LockError)
async def lock_failed(request, error):
    if isinstance(error, LockTimeoutError):
        return JSONResponse({"detail": "The shop is busy. Try again."}, 409)
    return JSONResponse({"detail": "The order could not be confirmed."}, 503)


@app.post("/items/{item}/orders", status_code=201)
async def buy(item: str):
    async with locks.lock(f"lock:stock:{item}", wait=30):
        return await sell(item)


async def sell(item):
    """Read, wait, write: two of these at once would sell the same unit twice."""
    left = int(await redis.get(f"stock:{item}") or 0)
    if left == 0:
        raise HTTPException(410, "Sold out.")
    order = await redis.incr(f"orders:{item}")
    await take_payment(order)
    await redis.set(f"stock:{item}", left - 1)
    return {"order": order}


async def take_payment(order):
    """Stands in for a payment service that is slow now and then."""
    await asyncio.sleep(1.5 if order % 200 == 0 else 0.001)

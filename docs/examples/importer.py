"""An aiohttp service that imports a file in the background, and refuses a duplicate meanwhile.

Run: REDIS_URL=redis://localhost:6379 python -m docs.examples.importer
Try: curl -i -X PUT --data-binary @sales.csv localhost:8080/imports/sales.csv
"""

import asyncio
import logging
import os

from aiohttp import web
from redis.asyncio import Redis

from leaselock import LockClient, LockUnavailableError

redis = Redis.from_url(os.environ["REDIS_URL"])
locks = LockClient(redis)
jobs = set()  # the event loop refers to tasks only weakly


async def start_import(request):
    file = request.match_info["file"]
    rows = (await request.read()).splitlines()
    try:
        hold = await locks.lock(f"lock:import:{file}", reentrant=False).try_lock()
    except LockUnavailableError:
        return web.json_response({"detail": "Imports are unavailable."}, status=503)
    if hold is None:
        return web.json_response({"detail": "This file is being imported."}, status=409)
    job = asyncio.create_task(run_import(hold, file, rows), name=f"import {file}")
    jobs.add(job)
    job.add_done_callback(jobs.discard)
    return web.json_response({"rows": len(rows)}, status=202)


async def run_import(hold, file, rows):
    try:
        async with hold:  # this task owns it now, and is interrupted if the lock is lost
            await redis.delete(f"rows:{file}")
            for row in rows:
                await redis.rpush(f"rows:{file}", row)
                await asyncio.sleep(0.01)  # stands in for the real work
    except Exception:
        logging.exception("the import of %r failed", file)


async def lifespan(app):
    async with redis, locks:  # closing `locks` interrupts the jobs, which release as they leave
        yield


app = web.Application()
app.cleanup_ctx.append(lifespan)
app.router.add_put("/imports/{file}", start_import)

if __name__ == "__main__":
    web.run_app(app, host="localhost")

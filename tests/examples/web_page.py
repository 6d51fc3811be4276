"""The apps of docs/web.md, with `work` under the test's control, and a route that it warns of."""

import os
from pathlib import Path

from fastapi import Depends
from redis.asyncio import Redis

from tests.examples.pages import blocks, connect_only_to

URL = os.environ["REDIS_URL"]
PAGE = Path(__file__).parents[2] / "docs" / "web.md"

connect_only_to(URL)
page = {"__name__": "page"}
for source in blocks(PAGE, URL):
    exec(compile(source, PAGE, "exec"), page)
app, aiohttp_app, locks = page["app"], page["aiohttp_app"], page["locks"]
redis = Redis.from_url(URL)


async def work(what):
    """Record each step in a list, and go on only when the test says so."""
    try:
        await redis.rpush(f"started {what}", os.getpid())
        while not await redis.blpop(f"finish {what}", timeout=1):
            pass
        await redis.rpush(f"finished {what}", os.getpid())
    finally:
        await redis.rpush(f"left {what}", os.getpid())


page["work"] = work


@app.post("/orders/{order_id}/pay-in-default-scope", dependencies=[Depends(page["order_lock"])])
async def pay_in_default_scope(order_id: int):
    await work(f"pay {order_id}")

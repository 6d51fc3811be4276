"""`@app.middleware("http")` runs the handler in a child task, which is another owner."""

import asyncio

import httpx
import pytest
from fastapi import FastAPI, Request

from tests.support.waiting import eventually


@pytest.fixture
async def site(connect, standalone, name):
    locks, app = connect(standalone.url), FastAPI()

    @app.middleware("http")
    async def lock_every_request(request, call_next):
        async with locks.lock(name) as hold:
            request.state.owner = hold.owner
            return await call_next(request)

    @app.get("/")
    async def handler(request: Request, share: bool):
        lock = locks.lock(name, owner=request.state.owner if share else None)
        async with lock:
            return await lock.hold_count()

    async with httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://app") as site:
        yield site


async def test_a_handler_stuck_behind_its_middleware_is_warned(site, standalone, name, caplog):
    request = asyncio.create_task(site.get("/?share=false"))
    [warning] = await eventually(lambda: [m for m in caplog.messages if name in m])
    assert "owner=" in warning
    assert not request.done()
    request.cancel()
    await asyncio.wait([request])
    await eventually(lambda: not standalone.admin.exists(name))


async def test_the_advice_of_that_warning_works(site, standalone, name, caplog):
    assert (await site.get("/?share=true")).json() == 2
    assert not standalone.admin.exists(name)
    assert not [message for message in caplog.messages if name in message]

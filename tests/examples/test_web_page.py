"""Each recipe of docs/web.md does what the page says, over real HTTP."""

import asyncio
import os
import signal
import uuid

import httpx
import pytest

from tests.support.servers import Server
from tests.support.waiting import eventually
from tests.support.web import serve_aiohttp, serve_uvicorn

FASTAPI, AIOHTTP = "tests.examples.web_page:app", "tests.examples.web_page:aiohttp_app"


def settings(server):
    # uvloop's connections would pass the page's address guard unseen.
    return {"REDIS_URL": server.url, "UVICORN_LOOP": "asyncio"}


class Work:
    """The test's end of one `work(what)` of the app."""

    def __init__(self, server, what):
        self._redis, self._what = server.admin, what

    def pids(self, step):
        return [int(pid) for pid in self._redis.lrange(f"{step} {self._what}", 0, -1)]

    async def reaches(self, step, times=1):
        await eventually(lambda: len(self.pids(step)) >= times)

    def finish(self, times=1):
        self._redis.rpush(f"finish {self._what}", *["go"] * times)


@pytest.fixture(scope="module")
def redis():
    with Server() as server:
        yield server


@pytest.fixture(scope="module")
def fastapi(redis):
    with serve_uvicorn(FASTAPI, workers=2, env=settings(redis)) as app:
        yield app


@pytest.fixture(scope="module")
def aiohttp(redis):
    with serve_aiohttp(AIOHTTP, env=settings(redis)) as app:
        yield app


@pytest.fixture
def number():
    return uuid.uuid4().int % 10**12


@pytest.fixture(params=["fastapi ship", "fastapi pay", "aiohttp ship"])
def order(request, redis, number):
    """The URL, work and lock name of the decorator, the dependency and the aiohttp handler."""
    framework, verb = request.param.split()
    url = f"{request.getfixturevalue(framework).url}/orders/{number}/{verb}"
    return url, Work(redis, f"{verb} {number}"), f"lock:order:{number}"


async def test_a_second_request_gets_409_until_the_first_is_answered(order, http, redis):
    url, work, name = order
    first = asyncio.create_task(http.post(url))
    await work.reaches("started")
    assert (await http.post(url)).status_code == 409
    work.finish(times=2)
    assert (await first).status_code == 200
    assert not redis.admin.exists(name)
    assert (await http.post(url)).status_code == 200
    assert len(work.pids("started")) == 2


async def test_a_lost_lock_stops_the_handler_runs_its_finally_and_gives_503(
    order, http, redis, connect
):
    url, work, name = order
    response = asyncio.create_task(http.post(url))
    await work.reaches("started")
    assert await connect(redis.url).lock(name).force_release()
    assert (await response).status_code == 503
    assert work.pids("left")
    assert not work.pids("finished")


@pytest.mark.parametrize(("route", "status"), [("pay", 503), ("pay-in-default-scope", 200)])
async def test_only_function_scope_reports_a_loss_found_at_release(
    route, status, fastapi, http, redis, number
):
    work = Work(redis, f"pay {number}")
    response = asyncio.create_task(http.post(f"{fastapi.url}/orders/{number}/{route}"))
    await work.reaches("started")
    assert redis.admin.delete(f"lock:order:{number}")
    work.finish()
    assert (await response).status_code == status


async def test_a_background_job_keeps_the_lock_after_the_response(fastapi, http, redis, number):
    url, work = f"{fastapi.url}/imports/{number}", Work(redis, f"import {number}")
    assert (await http.post(url)).status_code == 202
    await work.reaches("started")
    assert (await http.post(url)).status_code == 409
    work.finish(times=2)
    await eventually(lambda: not redis.admin.exists(f"lock:import:{number}"))
    assert (await http.post(url)).status_code == 202


@pytest.fixture
async def export(fastapi, http, redis, number):
    """A stream whose first page has been read."""
    work = Work(redis, f"export {number}")
    work.finish()
    async with http.stream("GET", f"{fastapi.url}/exports/{number}") as response:
        lines = response.aiter_lines()
        assert await anext(lines) == "page 0"
        await work.reaches("started", times=2)
        yield response, lines, work, f"lock:export:{number}"


async def test_a_stream_holds_its_lock_to_the_end(export, http, redis):
    response, lines, work, name = export
    assert (await http.get(response.url)).status_code == 409
    work.finish(times=2)
    assert [line async for line in lines] == ["page 1", "page 2"]
    await eventually(lambda: not redis.admin.exists(name))


async def test_a_stream_frees_its_lock_when_the_client_leaves(export, redis):
    response, _, _, name = export
    assert redis.admin.exists(name)
    await response.aclose()
    await eventually(lambda: not redis.admin.exists(name))


async def test_a_stream_breaks_off_when_its_lock_is_lost(export, fastapi, redis, connect):
    _, lines, work, name = export
    await connect(redis.url).lock(name).force_release()
    await eventually(lambda: f"{name}': lost" in fastapi.log)
    work.finish()
    with pytest.raises(httpx.RemoteProtocolError):
        await anext(lines)
    assert len(work.pids("finished")) == 2


async def test_one_worker_leads_and_another_takes_over_when_it_stops(fastapi, redis, connect):
    work, lock = Work(redis, "lead"), connect(redis.url).lock("lock:leader")

    async def one_waits():
        return (await lock.info()).waiters

    await work.reaches("started")
    [follower] = await eventually(one_waits)
    [leader] = work.pids("started")
    os.kill(leader, signal.SIGTERM)
    await work.reaches("started", times=2)
    assert work.pids("left") == [leader]
    assert work.pids("started") == [leader, follower.pid]


async def test_the_digest_runs_once_while_its_lease_lasts(server):
    def tries():
        return server.admin.info("commandstats")["cmdstat_evalsha"]["calls"]

    work = Work(server, "digest")
    work.finish(times=10)
    with serve_uvicorn(FASTAPI, workers=2, env=settings(server)):
        await work.reaches("finished")
        before = tries()
        await eventually(lambda: tries() >= before + 10)
        assert len(work.pids("started")) == 1
        assert 30 < server.admin.ttl("lock:digest") <= 60
        server.admin.pexpire("lock:digest", 1)  # the minute is over
        await work.reaches("finished", times=2)


@pytest.mark.parametrize(("serve", "target"), [(serve_uvicorn, FASTAPI), (serve_aiohttp, AIOHTTP)])
async def test_redis_being_down_gives_503_and_the_app_still_stops(serve, target, server, http):
    with serve(target, env=settings(server)) as app:
        server.kill()
        response = await http.post(f"{app.url}/orders/1/ship")
        assert (response.status_code, response.json()) == (503, {"detail": "Unavailable."})
        app.stop()
        assert "lock:order:1" in app.log

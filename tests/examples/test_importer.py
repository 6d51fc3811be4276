"""The aiohttp example."""

import asyncio

import pytest

from tests.support.waiting import eventually
from tests.support.web import serve_aiohttp

LOCK, ROWS = "lock:import:sales.csv", "rows:sales.csv"
ENDLESS = b"row\n" * 50_000


@pytest.fixture
def importer(server):
    with serve_aiohttp("docs.examples.importer:app", env={"REDIS_URL": server.url}) as app:
        yield app


@pytest.fixture
def upload(importer, http):
    async def upload(content, file="sales.csv"):
        return (await http.put(f"{importer.url}/imports/{file}", content=content)).status_code

    return upload


async def test_one_of_many_duplicates_is_imported(upload, server, connect):
    assert sorted(await asyncio.gather(*(upload(ENDLESS) for _ in range(5)))) == [202, *[409] * 4]
    assert await connect(server.url).lock(LOCK).is_locked()
    assert await upload(b"row", "other.csv") == 202


async def test_the_job_releases_when_it_is_done(upload, server):
    for rows in [b"a", b"b", b"c"], [b"d"]:
        assert await upload(b"\n".join(rows)) == 202
        await eventually(lambda: not server.admin.exists(LOCK))
        assert server.admin.lrange(ROWS, 0, -1) == rows


async def test_the_job_stops_when_its_lock_is_broken(upload, importer, server, connect):
    assert await upload(ENDLESS) == 202
    await connect(server.url).lock(LOCK).force_release()
    await eventually(lambda: "LockLostError" in importer.log)
    assert await upload(b"again") == 202
    await eventually(lambda: not server.admin.exists(LOCK))
    assert server.admin.lrange(ROWS, 0, -1) == [b"again"]


async def test_shutting_down_frees_the_lock_of_a_running_job(upload, importer, server):
    assert await upload(ENDLESS) == 202
    importer.stop()
    assert not server.admin.exists(LOCK)


async def test_an_outage_is_not_taken_for_a_duplicate(upload, server):
    server.kill()
    assert await upload(b"row") == 503

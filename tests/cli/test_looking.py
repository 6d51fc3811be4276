"""list, show and release."""

import asyncio
import json
import os
import signal
import uuid
from importlib.metadata import version

import pytest

from leaselock.cli._url import read_url
from tests.support.servers import Server
from tests.support.topologies import target
from tests.support.waiting import eventually

ODD_NAMES = [
    "a b",
    "a*",
    "a?[b]\\",
    "库存:订单",
    "[red]x[/]",
    "\x1b[2J\x1b]0;x\x07\x9b\n\u202e",
    "a}b",
]


async def test_every_kind_is_listed_and_released(cli, connect, deployment, name):
    locks = connect(target(deployment.spec))
    handles = {
        f"{name}:1": ("lock", locks.lock(f"{name}:1", fair=True, fenced=True)),
        f"{name}:2": ("read", locks.read_write_lock(f"{name}:2").read),
        f"{name}:3": ("write", locks.read_write_lock(f"{name}:3").write),
    }
    for ending in ("4", "5{a}", "6}"):
        handles[f"{name}:{ending}"] = "semaphore", locks.semaphore(f"{name}:{ending}", 2)
    holds = {key: await handle.acquire() for key, (_, handle) in handles.items()}

    listed = (await cli("list", f"{name}*", "--json")).json
    assert [(row["name"], row["kind"]) for row in listed] == [(k, handles[k][0]) for k in handles]
    assert {row["holders"][0]["pid"] for row in listed} == {os.getpid()}

    for key in list(holds)[:4]:
        assert (await cli("release", key, "--yes", "--json")).json["released"]
        await asyncio.wait_for(holds[key].wait_lost(), 5)
    assert not holds[f"{name}:6}}"].lost


async def test_names_stay_text(cli, locks, name):
    names = sorted(f"{name}{odd}" for odd in ODD_NAMES)
    asyncio.current_task().set_name("\x1b[31m[bold]")
    holds = {each: await locks.lock(each).acquire() for each in names}

    table = (await cli("list", f"{name}*")).out
    assert len(table.splitlines()) == len(names) + 1
    assert all(line.isprintable() for line in table.split("\n"))
    assert all(text in table for text in ("库存:订单", "[red]x[/]", r"\x1b[2J", r"\x1b[31m[bold]"))
    assert [row["name"] for row in (await cli("list", f"{name}*", "--json")).json] == names
    assert len((await cli("list", f"{name}??:订单", "--json")).json) == 1

    for literal in (f"{name}a*", names[0]):
        released = await cli("release", literal, stdin=b"y\n")
        assert released.out.replace("\n", "").isprintable()
        await asyncio.wait_for(holds.pop(literal).wait_lost(), 5)
    assert all([await locks.lock(each).is_locked() for each in holds])


async def test_show_names_holders_and_waiters(cli, locks, name):
    lock = locks.lock(name, fair=True)

    async def buy():
        await (await lock.acquire()).release()

    asyncio.current_task().set_name("checkout")
    async with lock, lock:
        waiter = asyncio.create_task(buy(), name="next-buyer")
        await eventually(lambda: _waiters(lock))
        shown = (await cli("show", name)).out
    await waiter
    assert f"pid {os.getpid()} task checkout" in shown
    assert "2 deep" in shown
    assert "next-buyer" in shown.partition("Waiter")[2]


async def _waiters(lock):
    return (await lock.info()).waiters


async def test_users_data_is_neither_listed_nor_released(cli, standalone, name):
    redis, java = standalone.admin, f"{uuid.uuid4()}:7"
    hashes = {"visits": {"n": 3}, "cart": {"sku:42": 1}, "file": {"mode": "read", "a:1": 1}}
    for key, fields in {**hashes, "java": {java: 1}}.items():
        redis.hset(f"{name}:{key}", mapping=fields)
        redis.expire(f"{name}:{key}", 100)
    redis.hset(name.encode() + b"\xff", java, 1)
    redis.set(f"{name}:cache", "x", ex=100)
    redis.set(f"{name}:jobs", 5)
    redis.zadd(f"{{{name}:jobs}}:timeout", {"job:1": 2e12})

    (row,) = (await cli("list", f"{name}*", "--json")).json
    assert (row["name"], row["holders"][0]["id"]) == (f"{name}:java", java)
    for key in ("cart", "cache", "jobs"):
        before = redis.dump(f"{name}:{key}")
        result = await cli("release", f"{name}:{key}", "--yes")
        assert (result.status, redis.dump(f"{name}:{key}")) == (1, before)
        assert "left as it is" in result.err


async def test_release_asks_first_and_spares_a_successor(cli, locks, name):
    lock = locks.lock(name)
    async with lock:
        assert (await cli("release", name)).status == 1
        asking = await cli.start("release", name)
        await asking.stderr.readuntil(b"[y/N]")
    async with lock:
        result = await cli.finish(asking, b"y\n")
        assert await lock.is_held()
    assert result.status == 1
    assert "already ended" in result.out
    assert (await cli("release", name, "--json")).json["released"] is False


async def test_watch_follows_a_lock_through_an_outage(cli, connect, server):
    watching = await cli.start("show", "a", "--watch", "--json", "--url", server.url)

    async def shows(field, text):
        return text in json.loads(await watching.stdout.readline()).get(field, "")

    assert await shows("kind", "free")
    server.kill()
    await eventually(lambda: shows("error", str(server.port)), within=30)
    server.start()
    async with connect(server.url).lock("a"):
        await eventually(lambda: shows("kind", "lock"), within=30)
    watching.send_signal(signal.SIGINT)
    assert (await cli.finish(watching)).status == 130


async def test_list_says_what_the_user_may_not_read(cli, connect, server):
    server.admin.execute_command("ACL SETUSER ops on >pw ~mine* ~leaselock_* ~redisson_* +@all")
    async with connect(server.url).multi_lock(["mine", "theirs"]):
        result = await cli("list", "--json", "--url", server.url.replace("//", "//ops:pw@"))
    assert [row["name"] for row in result.json] == ["mine"]
    assert "left out 1 " in result.err


@pytest.mark.parametrize(
    ("url", "status", "words"),
    [
        ("", 2, "REDIS_URL"),
        ("hunter2", 2, "redis://"),
        ("redis+sentinel://:hunter2@127.0.0.1:{port}", 2, "has the form"),
        ("rediss+sentinel://:hunter2@127.0.0.1:{port}/m?ssl_cert_reqs=odd", 2, "options"),
        ("redis://:hunter2@127.0.0.1:{port}", 69, "password"),
    ],
)
async def test_a_bad_url_gets_one_line_without_the_password(cli, url, status, words):
    with Server("requirepass other") as server:
        cli.url = url.format(port=server.port)
        result = await cli("list")
    assert (result.status, result.out, result.err.count("\n")) == (status, "", 1)
    assert words in result.err
    assert "hunter2" not in result.err


@pytest.mark.parametrize("before", [[], ["list"], ["show"], ["doctor"]])
async def test_a_url_without_its_option_is_refused_and_not_repeated(cli, before):
    result = await cli(*before, cli.url.replace("//", "//:hunter2@"))
    assert (result.status, result.out) == (2, "")
    assert "--url" in result.err
    assert "hunter2" not in result.err


async def test_a_name_may_look_like_a_url(cli):
    assert (await cli("show", "--json", "--", "redis://name")).json["name"] == "redis://name"


async def test_the_version(cli):
    assert (await cli("--version")).out == f"leaselock {version('leaselock')}\n"


@pytest.mark.parametrize(
    "url",
    [
        "REDIS+Sentinel://a:1, b:2,/locks/0/?sentinel_password=my@pass/word",
        "redis+sentinel://:p/w?@a:1,b:2/locks/?sentinel_password=my%40pass%2Fword",
    ],
)
def test_a_sentinel_url_as_people_type_it(url):
    pool = read_url(url).connection_pool
    assert pool.service_name == "locks"
    assert [
        tuple(each.connection_pool.connection_kwargs[key] for key in ("host", "port", "password"))
        for each in pool.sentinel_manager.sentinels
    ] == [("a", 1, "my@pass/word"), ("b", 2, "my@pass/word")]


def test_a_sentinel_url_keeps_the_two_logins_apart():
    url = "rediss+sentinel://app:p@ss/w@one,[::1]:5/my%20locks/3?sentinel_password=other"
    pool = read_url(url).connection_pool
    master = pool.connection_kwargs
    assert (pool.service_name, master["db"]) == ("my locks", 3)
    assert (master["username"], master["password"]) == ("app", "p@ss/w")
    sentinels = [each.connection_pool for each in pool.sentinel_manager.sentinels]
    assert [
        tuple(each.connection_kwargs[key] for key in ("host", "port", "password"))
        for each in sentinels
    ] == [("one", 26379, "other"), ("::1", 5, "other")]
    assert all("SSL" in each.connection_class.__name__ for each in (pool, *sentinels))

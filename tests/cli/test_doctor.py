import pytest

from leaselock.cli._doctor import least_rule
from tests.cli.conftest import url_of
from tests.support.servers import HOST, Server
from tests.support.topologies import Cluster


def faults(result):
    return {each["check"]: each for each in result.json if each["status"] != "ok"}


async def test_a_healthy_deployment_passes_and_is_left_clean(cli, deployment, name):
    result = await cli("doctor", "--json", "--prefix", name)
    assert (result.status, faults(result)) == (0, {})
    checks = [each["check"] for each in result.json]
    assert set(checks) == {"connection", "version", "eviction", "replicas", "locks", "pub/sub"}
    assert checks.count("eviction") == len(deployment.masters())
    assert not [key for master in deployment.masters() for key in master.admin.keys(f"*{name}*")]


@pytest.mark.parametrize("start", [Server, Cluster])
async def test_following_its_advice_mends_everything(cli, connect, start):
    options = "maxmemory-policy volatile-lru", "user app on >pw +ping +info +cluster|slots"
    with Server(*options) if start is Server else Cluster(30_000, options) as deployment:
        cli.url = url_of(deployment).replace("//", "//app:pw@")
        result = await cli("doctor", "--json", "--prefix", "lock:")
        found = faults(result)
        assert result.status == 1
        assert found.keys() >= {"eviction", "locks", "pub/sub"}

        for master in deployment.masters():
            for check in ("eviction", "locks"):
                master.admin.execute_command(*found[check]["fix"].replace("<user>", "app").split())
            master.admin.acl_log_reset()
        assert faults(await cli("doctor", "--json", "--prefix", "lock:")) == {}

        # The rule must also bear what the doctor does not try: waiting, breaking, odd names.
        one, two = connect(cli.url), connect(cli.url)
        for handle in (
            lambda locks: locks.lock("lock:a"),
            lambda locks: locks.lock("lock:{b}", fair=True, fenced=True),
            lambda locks: locks.read_write_lock("lock:c").write,
            lambda locks: locks.semaphore("lock:d}", 1),
        ):
            hold = await handle(one).acquire()
            assert await handle(two).try_lock(wait=0.1) is None
            assert await handle(two).force_release()
            await hold.wait_lost()
        refused = {row["object"] for at in deployment.masters() for row in at.admin.acl_log()}
        assert not {each for each in refused if not each.startswith("client")}


async def test_a_dead_server_is_a_finding_with_a_fix(cli, server):
    server.kill()
    result = await cli("doctor", "--url", server.url)
    assert result.status == 1
    assert result.out.startswith("fail  connection")
    assert "fix: check the host and port" in result.out


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("redis://{sentinel}", "redis+sentinel://"),
        ("redis+sentinel://{sentinel}/misspelt", "service's name"),
        ("{master}/99", "database"),
    ],
)
async def test_a_mistake_in_the_url_gets_its_own_fix(cli, sentinel, standalone, url, words):
    cli.url = url.format(sentinel=f"{HOST}:{sentinel.spec['sentinels'][0]}", master=standalone.url)
    [finding] = (await cli("doctor", "--json")).json
    assert words in finding["fix"]


def test_a_prefix_is_literal_in_the_rule():
    assert least_rule("a*[").startswith(r"~a\*\[* ~{a\*\[* ")

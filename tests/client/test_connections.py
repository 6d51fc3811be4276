import asyncio
from urllib.parse import quote

import pytest
import redis
import trustme
from redis.credentials import CredentialProvider

from leaselock import LockUnavailableError
from tests.support.acl import add_user, refusals
from tests.support.kinds import start_waiting, take_and_release
from tests.support.servers import HOST, Server, free_port, require_binary
from tests.support.waiting import eventually

PASSWORD = "p@ss/w#rd?:x"


@pytest.mark.parametrize(
    "template",
    [
        "redis://app:{escaped}@{host}:{port}/3",
        " REDIS://app:{raw}@{host}:{port}/3\n",
        "redis://{host}:{port}?db=3&username=app&password=p@ss/w%23rd?:x",
    ],
)
async def test_a_url_as_people_type_it(connect, server, name, template):
    add_user(server, PASSWORD, "~* &* +@all")
    url = template.format(escaped=quote(PASSWORD, ""), raw=PASSWORD, host=HOST, port=server.port)
    locks = connect(url)
    async with locks.lock(name):
        assert list(server.admin.info("keyspace")) == ["db3"]
    assert "ss" not in repr(locks)


async def test_a_unix_socket(connect, tmp_path_factory, name):
    require_binary()
    path = tmp_path_factory.mktemp("unix") / "redis.sock"
    with Server(f"unixsocket {path}") as server:
        async with connect(f"unix://{path}?db=1").lock(name):
            assert list(server.admin.info("keyspace")) == ["db1"]


async def test_tls_with_a_client_certificate(connect, tmp_path, name, no_safety_net):
    require_binary()
    authority, port = trustme.CA(), free_port()
    ca, own = tmp_path / "ca.pem", tmp_path / "own.pem"
    authority.cert_pem.write_to_path(ca)
    authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(own)
    files = f"tls-cert-file {own}", f"tls-key-file {own}", f"tls-ca-cert-file {ca}"
    with Server(f"tls-port {port}", *files):
        url = f"rediss://{HOST}:{port}?ssl_ca_certs={ca}"
        identity = {"ssl_certfile": str(own), "ssl_keyfile": str(own)}  # redis-py 6 needs both
        client = redis.asyncio.Redis(
            host=HOST, port=port, ssl=True, ssl_ca_certs=str(ca), **identity
        )
        async with connect(f"{url}&ssl_certfile={own}&ssl_keyfile={own}").lock(name):
            waiter = await start_waiting(connect(client).lock(name))
        assert await waiter
        with pytest.raises(LockUnavailableError, match="certificate"):
            await connect(f"rediss://{HOST}:{port}", redis_timeout=0.5).lock(name).try_lock()


@pytest.mark.parametrize(
    ("login", "cause"),
    [("app:hunter2@", "invalid username-password"), ("", "(?i)authentication required")],
)
async def test_a_refused_login_fails_at_once(connect, server, name, caplog, login, cause):
    server.admin.config_set("requirepass", "secret")
    lock = connect(f"redis://{login}{HOST}:{server.port}", redis_timeout=1000).lock(name)
    with pytest.raises(LockUnavailableError, match=cause) as caught:
        await asyncio.wait_for(lock.try_lock(), 10)
    assert "hunter2" not in str(caught.value) + caplog.text


async def test_a_dead_port_is_named(connect, server, name):
    server.kill()
    with pytest.raises(LockUnavailableError, match=f"can't reach {HOST}:{server.port}"):
        await connect(server.url, redis_timeout=0.3).lock(name).try_lock()


@pytest.mark.parametrize("protocol", [2, 3])
async def test_the_users_client_is_only_read(connect, standalone, name, protocol, no_safety_net):
    async with standalone.client(protocol=protocol, decode_responses=True) as client:
        settings = dict(client.connection_pool.connection_kwargs)
        await client.ping()
        first, second = connect(client), connect(client)
        async with first.lock(name):
            waiter = await start_waiting(second.lock(name))
        assert await waiter
        await first.aclose()
        assert client.connection_pool.connection_kwargs == settings
        assert await client.echo("é") == "é"


async def test_rotated_credentials_are_fetched_on_reconnecting(connect, server, name):
    class Rotating(CredentialProvider):
        password = "first"

        async def get_credentials_async(self):
            return "app", self.password

    provider = Rotating()
    add_user(server, "first", "~* &* +@all")
    lock = connect(server.client(credential_provider=provider)).lock(name)
    async with lock:
        provider.password = "second"
        add_user(server, "second", "~* &* +@all")
        server.admin.execute_command("CLIENT KILL USER app")
        assert await lock.is_held()


async def test_the_documented_acl_rule_is_enough(
    kind, connect, server, name, caplog, no_safety_net
):
    url = add_user(server, "secret")
    lock, rival = kind.make(connect(url), name), kind.rival(connect(url), name)
    async with lock as hold:
        await hold.extend(100)
        assert await rival.try_lock(wait=0.05) is None
        waiter = await start_waiting(rival, lambda lock: lock.acquire())
    second = await asyncio.wait_for(waiter, 2.5)
    assert await kind.rival(connect(url), name).force_release()
    await second.wait_lost()
    assert not refusals(server)


async def test_without_channel_rights_waiters_poll(kind, connect, server, name, caplog):
    locks = connect(add_user(server, "secret", "~* resetchannels +@all"))
    async with kind.make(connect(server.url), name):
        waiter = await start_waiting(kind.rival(locks, name))
    assert await waiter
    assert len(caplog.records) == 1
    assert "&redisson_*" in caplog.text


async def test_a_plain_lock_needs_only_its_own_key(connect, server, name):
    url = add_user(server, "secret", "~lock:* &* +@all")
    hold = await connect(url).lock(name).acquire()
    waiter = asyncio.create_task(take_and_release(connect(url).lock(name)))
    await eventually(lambda: server.admin.pubsub_channels(f"*{name}*"))
    await hold.release()
    assert await waiter


@pytest.mark.parametrize("refused", [["CONFIG"], ["INFO"], ["WAIT"], ["INFO", "WAIT", "CLUSTER"]])
async def test_a_server_that_refuses_commands(connect, name, refused, caplog):
    with Server(*(f'rename-command {command} ""' for command in refused)) as server:
        assert await take_and_release(connect(server.url).lock(name))
    assert not caplog.records


async def test_an_evicting_server_gets_one_warning(connect, server, name, caplog):
    server.admin.config_set("maxmemory-policy", "volatile-lru")
    lock = connect(server.url).lock(name)
    for _ in range(2):
        await take_and_release(lock)
        server.admin.client_kill_filter(_type="normal", skipme=True)
    assert len(caplog.records) == 1
    assert "volatile-lru" in caplog.text

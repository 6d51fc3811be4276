import asyncio
import gc
import uuid
from contextlib import AsyncExitStack

import pytest

from leaselock import LockClient
from tests.support.kinds import KINDS
from tests.support.proxy import FaultProxy
from tests.support.servers import NeedsBinaryError, Server
from tests.support.topologies import Cluster, SentinelGroup


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.excinfo and call.excinfo.errisinstance(NeedsBinaryError):
        report.outcome, report.longrepr = "skipped", (str(item.path), 0, NeedsBinaryError.__doc__)
    return report


@pytest.fixture(scope="session")
def standalone():
    """Shared by many tests: use the `name` fixture, and never flush, stop or reconfigure it."""
    with Server() as server:
        yield server


@pytest.fixture(scope="session")
def sentinel():
    """Shared, like `standalone`. Its long timeout keeps a busy machine from failing it over."""
    with SentinelGroup(down_after_ms=30_000) as group:
        yield group


@pytest.fixture(scope="session")
def cluster():
    """Shared, like `standalone`."""
    with Cluster(node_timeout_ms=30_000) as group:
        yield group


@pytest.fixture
def server():
    """This test's own, to do with as it likes."""
    with Server() as server:
        yield server


@pytest.fixture
async def proxy(server):
    async with FaultProxy(server.port) as proxy:
        yield proxy


@pytest.fixture
def name():
    return f"lock:{uuid.uuid4().hex[:12]}"


@pytest.fixture
async def connect():
    """Makes clients, each as good as another process, and closes them afterwards.

    An error in one of their callbacks, which asyncio would only log, fails the test.
    """
    errors, clients = [], []
    asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))

    def connect(redis, **settings):
        clients.append(LockClient(redis, **settings))
        return clients[-1]

    yield connect
    async with AsyncExitStack() as closing:
        for client in clients:
            closing.push_async_callback(client.aclose)
    gc.collect(1)
    # redis-py leaves a socket error unretrieved when a handshake is cut short.
    assert not [error for error in errors if not isinstance(error.get("exception"), OSError)]


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


@pytest.fixture
def no_safety_net(monkeypatch):
    """Waiters stop polling, so only a message or an expiry can wake them."""
    monkeypatch.setattr("leaselock._engine.alarm._LONGEST_SLEEP", 1000)
    monkeypatch.setattr("leaselock._engine.alarm._SLEEP_WHILE_DEAF", 1000)

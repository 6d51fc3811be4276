import pytest

from tests.interop.fleet import Fleet
from tests.interop.java import NEWEST, OLDEST
from tests.interop.redisson import Redisson


@pytest.fixture(scope="session", params=["standalone", "cluster"])
def deployment(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def running():
    """One JVM for each version and deployment, since starting one takes seconds."""
    started = {}
    yield started
    for redisson in started.values():
        redisson.__exit__()


@pytest.fixture(params=[NEWEST, OLDEST])
def java(request, running, deployment):
    """Redisson. Any warning or error in its log fails the test."""
    version = request.param
    if version == OLDEST and "fenced" in request.node.name:
        pytest.skip(f"Redisson {OLDEST} has no fenced lock")
    if (version, deployment) not in running:
        running[version, deployment] = Redisson(version, deployment)
    redisson = running[version, deployment]
    yield redisson
    assert redisson.new_log() == ""


@pytest.fixture
def locks(connect, deployment):
    return connect(deployment.spec["url"])


@pytest.fixture
def redis(deployment, name):
    """A blocking client of the server that has `name`."""
    return deployment.master_of(name).admin


@pytest.fixture
async def fleet(java, deployment, name):
    async with deployment.master_of(name).client() as redis:
        yield Fleet(java, redis, name)

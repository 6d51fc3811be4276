"""The contract suite: what every kind of lock does on every topology."""

import fakeredis
import pytest

from tests.support.kinds import KINDS
from tests.support.topologies import target


class InMemory:
    """What `leaselock.testing` runs on."""

    def __init__(self):
        self.server = fakeredis.FakeServer()
        self.admin = fakeredis.FakeRedis(server=self.server)

    def masters(self):
        return [self]

    def master_of(self, key):
        return self


@pytest.fixture(params=["standalone", "sentinel", "cluster", "fakeredis"])
def deployment(request):
    return InMemory() if request.param == "fakeredis" else request.getfixturevalue(request.param)


@pytest.fixture
def join(deployment, connect):
    def join(**settings):
        if isinstance(deployment, InMemory):
            return connect(fakeredis.FakeAsyncRedis(server=deployment.server), **settings)
        return connect(target(deployment.spec), **settings)

    return join


@pytest.fixture
def locks(join):
    return join()


@pytest.fixture
def others(join):
    """Another process."""
    return join()


@pytest.fixture
def admin(deployment, name):
    return deployment.master_of(name).admin


@pytest.fixture(params=[label for label, kind in KINDS.items() if kind.reentrant])
def reentrant_kind(request):
    return KINDS[request.param]

import pytest

from tests.support.kinds import take_and_release


@pytest.fixture
def others(connect, server):
    """A client that the proxy's faults don't touch."""
    return connect(server.url)


@pytest.fixture
def through_proxy(connect, proxy):
    """Makes a client that is connected already, so that a fault hits the call under test."""

    async def make(**settings):
        locks = connect(proxy.url, **settings)
        await take_and_release(locks.lock("warm-up"))
        return locks

    return make

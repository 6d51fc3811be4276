import pytest


@pytest.fixture
def locks(connect, standalone):
    return connect(standalone.url)


@pytest.fixture
def others(connect, standalone):
    return connect(standalone.url)


@pytest.fixture
def admin(standalone):
    return standalone.admin

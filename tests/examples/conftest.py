import httpx
import pytest


@pytest.fixture
async def http():
    """With no keep-alive, so that requests spread over the workers."""
    limits = httpx.Limits(max_keepalive_connections=0)
    async with httpx.AsyncClient(timeout=30, limits=limits, trust_env=False) as client:
        yield client

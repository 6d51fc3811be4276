"""The locks under test. Each opens on a URL and gives a function from a name to a lock.

leaselock has its defaults. Peers have the fastest settings found for them: no socket timeout,
RESP2, no thread-local token, and a blocking pool where they don't hold a connection to wait.
"""

import asyncio
from collections import defaultdict
from contextlib import asynccontextmanager, nullcontext

import coredis
from coredis.patterns.lock import Lock as CoredisLock
from redis.asyncio import BlockingConnectionPool, Redis
from redis_fifo_lock import FifoLock
from redis_lock.asyncio import RedisLock

from leaselock import LockClient

OURS = "leaselock"
TTL = 30
POLL = 0.001
FAST = {"socket_timeout": None, "protocol": 2}


def data_client(url, connections=64):
    pool = BlockingConnectionPool.from_url(url, max_connections=connections, timeout=None, **FAST)
    return Redis.from_pool(pool)


@asynccontextmanager
async def leaselock(url):
    async with LockClient(url) as locks:
        yield locks.lock


@asynccontextmanager
async def no_lock(url):
    yield nullcontext


@asynccontextmanager
async def redis_py(url):
    async with data_client(url) as redis:
        yield lambda name: redis.lock(name, timeout=TTL, thread_local=False)


def redis_py_unpooled(client, **settings):
    """With a connection for every task, which is what its ordinary pool needs."""

    @asynccontextmanager
    async def contender(url):
        async with client.from_url(url, max_connections=20_000, **settings) as redis:
            yield lambda name: redis.lock(name, timeout=TTL, thread_local=False)

    return contender


@asynccontextmanager
async def redis_py_gated(url):
    """One task for each name polls every millisecond; the rest queue behind an asyncio.Lock."""
    gates = defaultdict(asyncio.Lock)

    @asynccontextmanager
    async def lock(name):
        async with gates[name], redis.lock(name, timeout=TTL, sleep=POLL, thread_local=False):
            yield

    async with data_client(url) as redis:
        yield lock


@asynccontextmanager
async def fifo_lock(url):
    handles = {}

    def lock(name):
        if name not in handles:
            handles[name] = FifoLock(redis, name)
        return handles[name].hold()

    async with Redis.from_url(url, max_connections=20_000, **FAST) as redis:
        yield lock


@asynccontextmanager
async def redis_lock_py(url):
    async with Redis.from_url(url, max_connections=20_000, **FAST) as redis:
        yield lambda name: RedisLock(redis, name, expire_timeout=TTL)


@asynccontextmanager
async def coredis_lock(url):
    async with coredis.Redis.from_url(url) as redis:
        yield lambda name: CoredisLock(redis, name, timeout=TTL, sleep=POLL * 10)


PYTHON = {
    OURS: leaselock,
    "redis-py": redis_py,
    "redis-py untuned": redis_py_unpooled(Redis),
    "redis-py gated": redis_py_gated,
    "redis-fifo-lock": fifo_lock,
    "redis-lock-py": redis_lock_py,
    "coredis": coredis_lock,
}

"""Leases run out, and watchdogs renew, whatever the other language does meanwhile."""

import asyncio
from time import monotonic

import pytest

from tests.interop.java import NEWEST, OLDEST
from tests.interop.kinds import each_pair_of_rivals, handle
from tests.interop.redisson import Redisson
from tests.support.waiting import eventually

LEASE = 0.1


@each_pair_of_rivals
async def test_java_follows_a_lapsed_python_lease(java, locks, name, holding, wanting):
    if (java.version, wanting) == (OLDEST, "fair"):
        pytest.skip("its fair waiters often sleep through an expiry, behind a Java holder too")
    thread = java.thread(wanting, name)
    await handle(locks, holding, name).acquire(lease=LEASE)
    await asyncio.wait_for(thread.lock(), 10)
    await thread.unlock()


@each_pair_of_rivals
async def test_python_attempts_do_not_prolong_a_java_lease(java, locks, name, holding, wanting):
    await java.thread(holding, name).lease(LEASE)
    lock = handle(locks, wanting, name)
    async with asyncio.timeout(3):
        while not any(await asyncio.gather(*(lock.try_lock() for _ in range(20)))):
            pass


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
async def test_watchdog_holds_outlast_traffic(connect, deployment, name, version):
    watchdog = 2
    locks = connect(deployment.spec["url"], watchdog=watchdog)

    async def pester(kind, name):
        """Readers come and go beside a reader, and nobody else gets in."""
        rival = "write" if kind == "read" else kind
        in_java, reader = java.thread(rival, name), java.thread("read", name)
        end = monotonic() + 2 * watchdog
        while monotonic() < end:
            if kind == "read":
                async with handle(locks, "read", name, owner="passing"):
                    await reader.lock()
                    await reader.unlock()
            assert not await in_java.try_lock()
            assert await handle(locks, rival, name, owner="rival").try_lock() is None
            await asyncio.sleep(0.1)

    async def hold_in_python(kind, name):
        async with handle(locks, kind, name):
            await pester(kind, name)

    async def hold_in_java(kind, name):
        thread = java.thread(kind, name)
        await thread.lock()
        await pester(kind, name)
        await thread.unlock()

    with Redisson(version, deployment, watchdog) as java:
        await asyncio.gather(
            *(
                hold(kind, f"{name}:{kind}:{hold.__name__}")
                for kind in ("plain", "fair", "read", "write", "semaphore")
                for hold in (hold_in_python, hold_in_java)
            )
        )
        assert java.new_log() == ""


async def test_a_long_read_lease_survives_a_java_readers_renewal(connect, standalone, name):
    """That renewal cuts the shared TTL to 30 s. Both versions run at once, as this takes 45 s."""
    locks, redis = connect(standalone.url), standalone.admin

    async def outlive(java, name):
        async with locks.read_write_lock(name, lease=300).read:
            await java.thread("read", name).lock()
            await eventually(lambda: redis.pttl(name) <= 30_000, within=20)
            java.kill()
            await asyncio.sleep(31)
            assert await locks.read_write_lock(name, owner="rival").write.try_lock() is None
        assert java.new_log() == ""

    with Redisson(NEWEST, standalone) as newest, Redisson(OLDEST, standalone) as oldest:
        await asyncio.gather(outlive(newest, f"{name}:new"), outlive(oldest, f"{name}:old"))

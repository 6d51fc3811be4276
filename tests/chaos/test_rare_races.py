"""Races too narrow for a random run to meet, each staged step by step."""

import asyncio

import pytest
from redis.crc import key_slot

from leaselock import LockError
from tests.support.servers import HOST
from tests.support.topologies import Cluster
from tests.support.waiting import eventually


async def test_a_read_that_is_sent_again_after_its_lease_keeps_writers_out(server, proxy, connect):
    slow = connect(proxy.url).read_write_lock("x")
    other = connect(server.url).read_write_lock("x")
    await slow.info()
    async with other.read:  # keeps the hash alive while the first grant's marker expires
        proxy.drop_reply(cut=False)
        read = await slow.read.acquire(lease=1)
    write = await other.write.try_lock()
    assert write is None or read.lost


async def test_a_fair_waiters_last_try_frees_its_place_and_can_still_win(server, proxy, connect):
    lock = connect(server.url).lock("x", fair=True)
    async with lock:
        last_try = proxy.drop_reply(b"\r\ntry\r\n", cut=False)
        late = asyncio.create_task(connect(proxy.url).lock("x", fair=True).try_lock(wait=0.5))
        await eventually(lambda: server.admin.exists("redisson_lock_queue:{x}"))
        await last_try
        assert (await lock.info()).waiters == ()
    async with lock:
        assert not late.done()
    proxy.cut()
    await (await late).release()


async def test_a_reader_whose_marker_has_not_migrated_yet_keeps_writers_out(connect):
    with Cluster(node_timeout_ms=30_000) as cluster:
        reader = connect(cluster.spec["url"]).read_write_lock("x").read
        writer = connect(cluster.spec["url"], redis_timeout=1).read_write_lock("x").write
        source = cluster.master_of("x")
        destination = next(master for master in cluster.masters() if master is not source)
        async with reader:
            writing = asyncio.create_task(writer.acquire(wait=3))
            await eventually(lambda: source.admin.exists("leaselock_writers:{x}"))
            cluster.begin_move(key_slot(b"x"), destination)
            keys = [key for key in source.admin.scan_iter() if b"rwlock_timeout" not in key]
            source.admin.migrate(HOST, destination.port, keys, 0, 5000)
            with pytest.raises(LockError):
                await writing
            cluster.finish_move(key_slot(b"x"), source, destination)

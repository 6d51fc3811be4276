import asyncio

import pytest
from redis.crc import key_slot

from leaselock import LockUnavailableError
from tests.support.acl import add_user, needs_redis_7, refusals
from tests.support.kinds import KINDS, assert_nothing_left, start_waiting, take_and_release
from tests.support.servers import HOST
from tests.support.topologies import Cluster
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def group():
    with Cluster() as group:
        yield group


def another_master(group, name):
    return next(master for master in group.masters() if master is not group.master_of(name))


async def test_a_cluster_client_or_a_url_to_any_node(connect, cluster, name):
    async with connect(cluster.client()).lock(name):
        for node in cluster.servers:
            assert await connect(node.url).lock(name).is_locked()


async def test_the_documented_acl_rule_is_enough(connect, group, name, no_safety_net):
    url = [add_user(node, "secret") for node in group.servers][0]  # noqa: RUF015
    async with connect(url).lock(name):
        waiter = await start_waiting(connect(url).lock(name))
    assert await asyncio.wait_for(waiter, 2.5)
    assert not any(refusals(node) for node in group.servers)


@pytest.mark.parametrize("verb", ["PUBLISH", "SPUBLISH"])
async def test_both_families_of_message_wake_us(connect, cluster, name, verb, no_safety_net):
    needs_redis_7(cluster.servers[0])
    admin, channel = cluster.master_of(name).admin, f"redisson_lock__channel:{{{name}}}"
    admin.hset(name, "java:1", 1)
    admin.expire(name, 100)
    waiter = await start_waiting(connect(cluster.spec["url"]).lock(name))
    await eventually(lambda: admin.execute_command("PUBSUB", "SHARDNUMSUB", channel)[1])
    await asyncio.sleep(0.05)  # for the try that follows subscribing
    admin.delete(name)
    sender = admin if verb == "SPUBLISH" else another_master(cluster, name).admin
    sender.execute_command(verb, channel, 0)
    assert await asyncio.wait_for(waiter, 5)


@pytest.mark.parametrize("verb", ["SUBSCRIBE", "SSUBSCRIBE"])
async def test_we_wake_both_families_of_listener(connect, cluster, name, verb):
    needs_redis_7(cluster.servers[0])
    node = cluster.master_of(name) if verb == "SSUBSCRIBE" else another_master(cluster, name)
    async with node.client(protocol=2) as client:
        listener = await client.connection_pool.get_connection()
        await listener.send_command(verb, f"redisson_lock__channel:{{{name}}}")
        await listener.read_response()
        await take_and_release(connect(cluster.spec["url"]).lock(name))
        assert (await listener.read_response())[2] == b"0"


async def test_a_plain_lock_works_while_its_slot_migrates(connect, group, name):
    locks, others = connect(group.spec["url"]), connect(group.spec["url"])
    slot, destination = key_slot(name.encode()), another_master(group, name)
    lock = locks.lock(name)
    hold = await lock.acquire()
    source = group.begin_move(slot, destination)
    assert await others.lock(name).try_lock() is None
    await hold.release()
    async with lock:
        assert destination.admin.execute_command("cluster", "countkeysinslot", slot) == 1
        assert await others.lock(name).try_lock(wait=0.05) is None
        await take_and_release(lock)
    group.finish_move(slot, source, destination)
    assert await others.lock(name).try_lock()


async def test_a_waiter_is_woken_after_its_slot_has_moved(
    kind, connect, group, name, no_safety_net
):
    needs_redis_7(group.servers[0])
    async with kind.make(connect(group.spec["url"]), name):
        waiter = await start_waiting(kind.rival(connect(group.spec["url"]), name))
        destination = another_master(group, name)
        await asyncio.to_thread(group.move_slot, key_slot(name.encode()), destination)
        await eventually(lambda: destination.admin.pubsub_shardchannels(f"*{name}*"))
    assert await asyncio.wait_for(waiter, 5)


async def test_resharding_under_load_loses_no_update(connect, group, name):
    counters, done = dict.fromkeys(KINDS, 0), dict.fromkeys(KINDS, 0)

    async def work(label, locks):
        while not moving.done():
            async with KINDS[label].rival(locks, f"{{{name}}}:{label}"):
                seen = counters[label]
                await asyncio.sleep(0.001)
                counters[label] = seen + 1
            done[label] += 1

    async def move():
        for _ in range(8):
            await asyncio.sleep(0.1)
            slot, destination = key_slot(name.encode()), another_master(group, name)
            await asyncio.to_thread(group.move_slot, slot, destination)
            await asyncio.to_thread(group.wait_healthy)

    clients = [connect(group.spec["url"], redis_timeout=10) for _ in range(2)]
    moving = asyncio.create_task(move())
    await asyncio.gather(moving, *(work(label, locks) for label in KINDS for locks in clients))
    assert counters == done
    assert all(done.values())
    await eventually(lambda: not any(m.admin.keys(f"leaselock_*{name}*") for m in group.masters()))
    await assert_nothing_left(group, name, *clients)


@pytest.mark.parametrize("manner", ["graceful", "takeover", "crash"])
async def test_holders_and_waiters_come_through_a_failover(connect, name, manner, no_safety_net):
    with Cluster(node_timeout_ms=1000) as group:
        locks, others = (connect(group.spec["url"], redis_timeout=30) for _ in range(2))
        async with locks, others:
            async with locks.lock(name):
                waiter = await start_waiting(others.lock(name))
                old = group.master_of(name)
                if manner == "crash":
                    old.kill()
                else:
                    how = ["TAKEOVER"] if manner == "takeover" else []
                    await asyncio.to_thread(group.fail_over, old, *how)
                assert await locks.lock(name).is_held()
                assert not waiter.done()
            assert await asyncio.wait_for(waiter, 15)


async def test_a_reader_whose_marker_moves_last_keeps_writers_out(connect, group, name):
    theirs = connect(group.spec["url"], redis_timeout=0.5).read_write_lock(name).write
    slot, destination = key_slot(name.encode()), another_master(group, name)
    async with connect(group.spec["url"]).read_write_lock(name).read:
        lists = [f"leaselock_{which}:{{{name}}}" for which in ("turns", "writers")]
        for key in lists:
            group.master_of(name).admin.zadd(key, {"py:1:1:gone:write:0": 1044})
        source = group.begin_move(slot, destination)
        source.admin.migrate(HOST, destination.port, [name, *lists], 0, 5000)
        with pytest.raises(LockUnavailableError):
            await theirs.try_lock()
        group.finish_move(slot, source, destination)
        assert await theirs.try_lock() is None

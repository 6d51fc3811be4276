"""Format 1 of docs/storage.md, spelled out.

Processes of different releases share locks during a deploy. If a change breaks a test here, mend
the change: these literals are what earlier releases read and write.
"""

import asyncio
import os
import re
import socket
from datetime import UTC, datetime
from time import time

import pytest

from tests.support.waiting import eventually

CLIENT = "1000000000000000007"
PEER = f"py:{CLIENT}:42:web-1:job: import:1700000000000000"
PEER_PROCESS = f"py:{CLIENT}:42:web-1:plain:0"

OUR_PROCESS = rf"py:[1-9]\d{{18}}:{os.getpid()}:{re.escape(socket.gethostname())}"


def readable(stored):
    """Our own ids, which differ in every run, as `<task name>` or `<process>`."""
    text = re.sub(rf"{OUR_PROCESS}:([\w-]+):\d{{16}}", r"<\1>", stored.decode())
    return re.sub(rf"{OUR_PROCESS}:\w+:0", "<process>", text)


class Store:
    def __init__(self, server):
        self.redis = server.admin
        self._listener = self.redis.pubsub()

    def write(self, *commands):
        for command in commands:
            self.redis.execute_command(*command)

    def now(self):
        seconds, microseconds = self.redis.time()
        return seconds * 1000 + microseconds // 1000

    def contents(self):
        """Every key. A sorted set is its members, in order."""
        return {readable(key): self._value(key) for key in self.redis.keys("*")}

    def lasting_keys(self):
        return {readable(key) for key in self.redis.keys("*") if self.redis.pttl(key) == -1}

    def scores(self, key):
        return [score for _, score in self.redis.zrange(key, 0, -1, withscores=True)]

    def channels(self):
        return {readable(channel) for channel in self.redis.pubsub_channels("redisson*")}

    def listen(self):
        self._listener.psubscribe("*")
        self._listener.get_message(timeout=5)

    def messages(self):
        """All since `listen`."""
        self.redis.publish("end", "")
        heard = []
        while (message := self._listener.get_message(timeout=5))["channel"] != b"end":
            heard.append((readable(message["channel"]), readable(message["data"])))
        self._listener.close()
        return heard

    def _value(self, key):
        match self.redis.type(key):
            case b"hash":
                fields = self.redis.hgetall(key).items()
                return {readable(field): readable(value) for field, value in fields}
            case b"list":
                return [readable(item) for item in self.redis.lrange(key, 0, -1)]
            case b"zset":
                return [readable(member) for member in self.redis.zrange(key, 0, -1)]
        return readable(self.redis.get(key) or b"")


@pytest.fixture
def store(server):
    return Store(server)


@pytest.fixture
def locks(connect, server):
    return connect(server.url)


def as_task(task_name, call):
    async def run():
        return await call()

    return asyncio.create_task(run(), name=task_name)


def about(ms):
    return pytest.approx(ms, abs=10_000)


def held_by_peer(store, **fields):
    store.redis.hset("n", mapping=fields or {PEER: 1})
    store.redis.expire("n", 60)


# What we write


async def test_writes_a_lock(store, locks):
    asyncio.current_task().set_name("main")
    lock = locks.lock("n", lease=60)
    async with lock, lock:
        assert store.contents() == {"n": {"<main>": "2"}}
        assert store.redis.pttl("n") == about(60_000)
        [owner] = store.redis.hkeys("n")
        assert int(owner.rsplit(b":", 1)[1]) / 1000 == about(time() * 1000)
        store.listen()
    assert store.messages() == [("redisson_lock__channel:{n}", "0")]
    await eventually(lambda: store.contents() == {})  # the listener may cause a brief opening


@pytest.mark.parametrize(
    ("prefix", "name", "counter"),
    [
        ("", "n", "redisson_lock_token:{n}"),
        ("app:", "n", "redisson_lock_token:{app:n}"),
        ("", "a{b}c", "redisson_lock_token:a{b}c"),
        ("", "a{b", "redisson_lock_token:a{b"),
        ("", "库存", "redisson_lock_token:{库存}"),
    ],
)
async def test_writes_a_fencing_counter(store, connect, server, prefix, name, counter):
    async with connect(server.url, prefix=prefix).lock(name, fenced=True) as hold:
        assert store.contents().keys() == {prefix + name, counter}
    assert store.contents() == {counter: str(hold.token)}
    assert store.lasting_keys() == {counter}
    assert hold.token / 1000 == about(store.now())


@pytest.mark.parametrize(
    ("name", "tag"), [("a{b", "{16189}"), ("a{}b", "{3991}"), ("a}b", "{20658}")]
)
async def test_writes_a_slot_tag_for_odd_braces_on_a_cluster(connect, cluster, name, tag):
    async with connect(cluster.spec["url"]).lock(name, fenced=True) as hold:
        counter = cluster.master_of(name).admin.get(f"redisson_lock_token:{tag}:{name}")
        assert counter == b"%d" % hold.token


async def test_writes_the_turn_of_a_waiting_process(store, locks):
    held_by_peer(store)
    waiting = as_task("waiter", locks.lock("n").acquire)
    assert await eventually(store.channels) == {"redisson_lock__channel:{n}"}
    assert store.contents() == {"n": {PEER: "1"}, "leaselock_turns:{n}": ["<process>"]}
    assert store.scores("leaselock_turns:{n}") == [1024 + 20]
    assert store.lasting_keys() == set()
    waiting.cancel()


async def test_writes_a_fair_queue(store, locks):
    held_by_peer(store)
    waiting = as_task("waiter", locks.lock("n", fair=True).acquire)
    assert await eventually(store.channels) == {"redisson_lock__channel:{n}:<waiter>"}
    client = store.redis.lindex("redisson_lock_queue:{n}", 0).decode().split(":")[1]
    assert store.contents() == {
        "n": {PEER: "1"},
        "redisson_lock_queue:{n}": ["<waiter>"],
        "redisson_lock_timeout:{n}": ["<waiter>"],
        "leaselock_alive:{n}": [client],
    }
    assert store.scores("redisson_lock_timeout:{n}") == [about(store.now() + 600_000)]
    assert store.scores("leaselock_alive:{n}") == [about(store.now() + 3000)]
    waiting.cancel()


@pytest.mark.parametrize(
    ("side", "field", "message"), [("read", "<main>", "0"), ("write", "<main>:write", "1")]
)
async def test_writes_a_read_write_lock(store, locks, side, field, message):
    asyncio.current_task().set_name("main")
    lock = getattr(locks.read_write_lock("n", lease=20), side)
    async with lock, lock:
        assert store.contents() == {
            "n": {"mode": side, field: "2"},
            f"{{n}}:{field}:rwlock_timeout:1": "1",
        }
        assert store.lasting_keys() == set()
        store.listen()
    assert store.messages() == [("redisson_rwlock:{n}", message)]


async def test_writes_a_waiting_writer(store, locks):
    held_by_peer(store, mode="write", **{"java:1:write": 1})
    waiting = as_task("waiter", locks.read_write_lock("n").write.acquire)
    assert await eventually(store.channels) == {"redisson_rwlock:{n}"}
    assert store.contents() == {
        "n": {"mode": "write", "java:1:write": "1"},
        "leaselock_turns:{n}": ["<process>"],
        "leaselock_writers:{n}": ["<process>"],
    }
    assert store.scores("leaselock_writers:{n}") == [about(store.now() + 3000)]
    waiting.cancel()


async def test_writes_a_semaphore(store, locks):
    asyncio.current_task().set_name("main")
    async with locks.semaphore("n", 3, lease=60):
        assert store.contents() == {"n": "2", "{n}:timeout": ["<main>"]}
        assert store.scores("{n}:timeout") == [about(store.now() + 60_000)]
        store.listen()
    assert store.messages() == [("redisson_sc:{n}", "3")]
    assert store.contents() == {"n": "3"}
    assert store.lasting_keys() == {"n"}


# What we honour


async def test_honours_a_lock(store, locks):
    held_by_peer(store, **{PEER: 2})
    for options in ({}, {"fair": True}, {"fenced": True}):
        assert await locks.lock("n", **options).try_lock() is None
    [holder] = (await locks.lock("n").info()).holders
    assert (holder.pid, holder.host, holder.task, holder.count) == (42, "web-1", "job: import", 2)
    assert holder.since == datetime(2023, 11, 14, 22, 13, 20, tzinfo=UTC)


async def test_tells_a_holder_whose_lock_it_breaks(store, locks):
    held_by_peer(store)
    store.listen()
    assert await locks.lock("n").force_release()
    assert store.messages() == [
        (f"leaselock_client:{CLIENT}", PEER),
        ("redisson_lock__channel:{n}", "0"),
    ]


async def test_honours_word_that_its_lock_was_broken(store, locks):
    hold = await locks.lock("n", lease=100).acquire()
    [owner] = store.redis.hkeys("n")
    channel = b"leaselock_client:" + owner.split(b":")[1]
    await eventually(lambda: store.redis.pubsub_channels(channel))
    store.write(("DEL", "n"), ("PUBLISH", channel, owner))
    await eventually(lambda: hold.lost)


async def test_honours_a_fencing_counter(store, locks):
    store.write(("SET", "redisson_lock_token:{n}", 9_000_000_000_000_000))
    async with locks.lock("n", fenced=True) as hold:
        assert hold.token == 9_000_000_000_000_001


@pytest.mark.parametrize("strangers", [0, 2])
async def test_offers_a_freed_lock_to_the_first_waiting_process(store, locks, strangers):
    channel = "redisson_lock__channel:{n}"
    listeners = [store.redis.pubsub() for _ in range(strangers)]
    for listener in listeners:
        listener.subscribe(channel)
        listener.get_message(timeout=5)
    async with locks.lock("n"):
        store.write(
            ("ZADD", "leaselock_turns:{n}", 1024 + 1000, PEER_PROCESS),
            ("EXPIRE", "leaselock_turns:{n}", 60),
        )
        [waiter] = (await locks.lock("n").info()).waiters
        assert (waiter.pid, waiter.host, waiter.task) == (42, "web-1", None)
        store.listen()
    to_all = [(channel, CLIENT), (channel, "0")]
    to_the_first = [(f"leaselock_client:{CLIENT}", f"turn {channel}")]
    assert store.messages() == (to_all if strangers else to_the_first)
    assert store.contents()["leaselock_turns:{n}"] in (
        ["offer", PEER_PROCESS],
        ["opening", PEER_PROCESS],  # it may take this test's listener for Java
    )


@pytest.mark.parametrize("marker", ["offer", "opening"])
async def test_honours_a_marker_on_the_turn_list(store, locks, marker):
    ends = store.now() + 60_000
    store.write(("ZADD", "leaselock_turns:{n}", -ends, marker, 1024 + 20, PEER_PROCESS))
    waiting = as_task("waiter", locks.lock("n").acquire)
    await eventually(store.channels)
    assert store.contents() == {"leaselock_turns:{n}": [marker, PEER_PROCESS, "<process>"]}
    waiting.cancel()


async def test_honours_a_fair_ticket_while_its_client_lives(store, locks):
    lock = locks.lock("n", fair=True)
    async with lock:
        store.write(
            ("RPUSH", "redisson_lock_queue:{n}", PEER),
            ("ZADD", "redisson_lock_timeout:{n}", store.now() + 600_000, PEER),
            ("ZADD", "leaselock_alive:{n}", store.now() + 60_000, CLIENT),
        )
        store.listen()
    assert store.messages() == [(f"redisson_lock__channel:{{n}}:{PEER}", "0")]
    assert await lock.try_lock() is None
    store.write(("ZADD", "leaselock_alive:{n}", store.now() - 1, CLIENT))
    assert await lock.try_lock()


@pytest.mark.parametrize(("side", "field"), [("read", PEER), ("write", f"{PEER}:write")])
async def test_honours_a_share_while_its_marker_lives(store, locks, side, field):
    lock, marker = locks.read_write_lock("n"), f"{{n}}:{field}:rwlock_timeout:1"
    held_by_peer(store, mode=side, **{field: 2})
    store.write(("SET", marker, 1, "EX", 60))
    assert await lock.write.try_lock() is None
    reader = await lock.read.try_lock()
    assert (reader is not None) == (side == "read")
    if reader:
        await reader.release()
    assert store.contents() == {"n": {"mode": side, field: "2"}, marker: "1"}
    store.write(("DEL", marker))
    assert await lock.write.try_lock()


async def test_honours_a_waiting_writer_until_its_deadline(store, locks):
    writer, read = f"py:{CLIENT}:42:web-1:write:0", locks.read_write_lock("n").read
    held_by_peer(store, mode="read", **{PEER: 1})
    store.write(
        ("SET", f"{{n}}:{PEER}:rwlock_timeout:1", 1, "EX", 60),
        ("ZADD", "leaselock_turns:{n}", 1024 + 20, writer),
        ("ZADD", "leaselock_writers:{n}", store.now() + 60_000, writer),
    )
    assert await read.try_lock() is None
    store.write(("ZADD", "leaselock_writers:{n}", store.now() - 1, writer))
    assert await read.try_lock()


async def test_honours_a_permit_until_its_expiry(store, locks):
    semaphore = locks.semaphore("n", 1)
    store.write(("SET", "n", 0), ("ZADD", "{n}:timeout", store.now() + 60_000, PEER))
    assert await semaphore.try_lock() is None
    store.write(("ZADD", "{n}:timeout", store.now() - 1, PEER))
    assert await semaphore.try_lock()

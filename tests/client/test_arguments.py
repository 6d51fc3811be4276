import pickle
from datetime import timedelta

import pytest
import redis

from leaselock import LockClient, LockTimeoutError

NOWHERE = "unix:///nonexistent/redis.sock"
NAN, INFINITY = float("nan"), float("inf")


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"name": ""}, ValueError),
        ({"name": "x" * 65537}, ValueError),
        ({"name": "\ud800"}, ValueError),
        ({"name": b"bytes"}, TypeError),
        ({"wait": -1}, ValueError),
        ({"wait": NAN}, ValueError),
        ({"wait": "1"}, TypeError),
        ({"wait": True}, TypeError),
        ({"lease": 0.0009}, ValueError),
        ({"lease": NAN}, ValueError),
        ({"lease": INFINITY}, ValueError),
        ({"max_hold": timedelta(0)}, ValueError),
        ({"fair": "yes"}, TypeError),
        ({"interrupt": None}, TypeError),
        ({"owner": []}, TypeError),
    ],
)
def test_a_bad_option_raises_before_anything_is_sent(options, error):
    with pytest.raises(error):
        LockClient(NOWHERE).lock(**{"name": "a", **options})


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda locks: locks.lock("a").try_lock(wait=-1), ValueError),
        (lambda locks: locks.lock("a").acquire(lease=0), ValueError),
        (lambda locks: locks.semaphore("a", 0), ValueError),
        (lambda locks: locks.semaphore("a", 1.5), TypeError),
        (lambda locks: locks.multi_lock("ab"), TypeError),
        (lambda locks: locks.multi_lock([]), ValueError),
        (lambda _: LockClient(redis.Redis()), TypeError),
        (lambda _: LockClient(redis.asyncio.Sentinel([]).master_for("locks")), ValueError),
        (lambda _: LockClient(NOWHERE, watchdog=0), ValueError),
        (lambda _: LockClient(NOWHERE, replicas=-1), ValueError),
        (lambda _: LockClient(NOWHERE, replicas=True), TypeError),
        (lambda _: LockClient(NOWHERE, prefix=b"x"), TypeError),
        (lambda _: LockClient(NOWHERE, on_event="log"), TypeError),
    ],
)
def test_other_bad_arguments(call, error):
    with pytest.raises(error):
        call(LockClient(NOWHERE))


@pytest.mark.parametrize(
    "url",
    [
        "localhost:6379",
        "http://:hunter2@localhost",
        "redis://:hunter2",
        "redis://:hunter2@localhost:99999",
        "redis://:hunter2@localhost/zero",
        "redis://:hunter2@localhost?colour=blue",
        "redis://:hunter2@[::1",
        "unix://",
    ],
)
def test_a_malformed_url_is_named_without_its_password(url):
    with pytest.raises(ValueError, match="Redis URL") as caught:
        LockClient(url)
    assert "hunter2" not in str(caught.value)
    assert caught.value.__cause__ is None


@pytest.mark.parametrize("path", ["", "/", "/0", "/0/"])
def test_an_at_sign_in_a_query_is_not_the_end_of_a_login(path):
    assert repr(LockClient(f"redis://host:1{path}?password=my@hunter2")) == "<LockClient host:1>"


async def test_force_release_takes_records_not_ids():
    with pytest.raises(TypeError, match="Party"):
        await LockClient(NOWHERE).lock("a").force_release(only=["py:1"])


async def test_arguments_override_the_handle(connect, standalone, name):
    lock = connect(standalone.url).lock(name, wait=INFINITY, lease=timedelta(seconds=100))
    for arguments, most in [({}, 100), ({"lease": 5}, 5), ({"lease": None}, 30)]:
        async with await lock.acquire(**arguments):
            assert most - 3 < await lock.remaining() <= most


def test_errors_escape_the_name_and_can_be_pickled():
    error = pickle.loads(pickle.dumps(LockTimeoutError("库存\n\x1b[31m", "busy")))
    assert str(error) == "lock '库存\\n\\x1b[31m': busy"
    assert (error.name, error.reason) == ("库存\n\x1b[31m", "busy")

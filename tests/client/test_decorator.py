import asyncio
import inspect
from types import SimpleNamespace

import pytest

from leaselock import LockTimeoutError


@pytest.fixture
def locks(connect, standalone, name):
    return connect(standalone.url, prefix=name)


async def test_arguments_name_the_lock(locks):
    @locks.locked("{order.id}:{{x}}:{region}")
    async def ship(order, region="eu"):
        """Ships."""
        return await locks.lock(f"{order.id}:{{x}}:{region}").is_held()

    order = SimpleNamespace(id="{0} 库存")
    assert [await ship(order), await ship(order, "us"), await ship(region="", order=order)] == [
        1
    ] * 3
    assert (ship.__doc__, list(inspect.signature(ship).parameters)) == (
        "Ships.",
        ["order", "region"],
    )


async def test_the_task_that_runs_it_is_the_owner(locks):
    @locks.locked("job", wait=0)
    async def job(depth):
        return await job(depth - 1) if depth else await locks.lock("job").hold_count()

    first, second = await asyncio.gather(job(2), job(2), return_exceptions=True)
    assert first == 3
    assert isinstance(second, LockTimeoutError)


async def test_mistakes_are_caught_when_decorating(locks):
    async def handler(order_id): ...

    async def stream():
        yield

    with pytest.raises(ValueError, match=r"\{id}, which is not a parameter"):
        locks.locked("{id}")(handler)
    for function in (stream, len):
        with pytest.raises(TypeError, match="async def"):
            locks.locked("a")(function)


async def test_a_name_made_from_an_address_is_refused(locks):
    @locks.locked("user:{user}")
    async def handler(user):
        return True

    assert await handler("<Foo object at 0x1>")
    for user in (object(), [object()]):
        with pytest.raises(TypeError, match="no stable text"):
            await handler(user)

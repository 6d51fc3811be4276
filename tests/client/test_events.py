import asyncio

from tests.support.kinds import take_and_release


async def test_each_step_gives_one_event(connect, standalone, name, caplog):
    events = []
    lock = connect(standalone.url, on_event=events.append).lock(name, reentrant=False)
    async with lock:
        await lock.try_lock(wait=0.05)
    await (await lock.acquire(lease=0.2)).wait_lost()
    types = [event.type for event in events]
    assert types == ["acquired", "timeout", "released", "acquired", "lost"]
    assert {(event.name, event.kind) for event in events} == {(name, "lock")}
    assert events[2].seconds >= events[1].seconds >= 0.05
    assert events[4].reason == "its lease ran out"
    assert not caplog.records


async def test_a_hook_that_raises_harms_no_lock(connect, standalone, name, caplog):
    lock = connect(standalone.url, on_event=lambda event: 1 / 0).lock(name)
    assert all(await asyncio.gather(*(take_and_release(lock) for _ in range(3))))
    assert not await lock.is_locked()
    assert "ZeroDivisionError" in caplog.text

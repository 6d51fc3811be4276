import pytest
from starlette.background import BackgroundTask


@pytest.mark.parametrize("through", ["handle", "hold"])
async def test_release_works_as_a_background_task(connect, standalone, name, through):
    lock = connect(standalone.url).lock(name, owner="request")
    hold = await lock.acquire()
    await BackgroundTask((lock if through == "handle" else hold).release)()
    assert not await lock.is_locked()

"""Every test with the `java` fixture asserts an empty log, which counts only if it can fill."""

import pytest

from tests.interop.java import NEWEST, OLDEST
from tests.interop.redisson import Redisson
from tests.support.waiting import eventually


@pytest.mark.parametrize("version", [NEWEST, OLDEST])
async def test_a_message_that_is_no_number_is_logged(connect, standalone, name, version):
    with Redisson(version, standalone) as java:
        async with connect(standalone.url).lock(name):
            thread = java.thread("plain", name)
            thread.lock()
            await thread.asleep()
            standalone.admin.publish(f"redisson_lock__channel:{{{name}}}", "released")
            await eventually(lambda: "ERROR" in java.new_log())

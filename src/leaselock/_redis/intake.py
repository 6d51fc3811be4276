"""Holds new work back while a link is crowded."""

import asyncio
from collections import deque
from collections.abc import Callable
from time import monotonic

from leaselock._redis.call import Call
from leaselock._redis.node import Node

_CROWD = 256
# Some get in regardless, so that neither a distant or silent server nor a slow loop stalls them.
_LEAST_PER_PASS = 8
_LEAST_PER_SECOND = 20_000


class Intake:
    """First in, first out. Releases and renewals pass it by, and so wait behind no crowd.

    Work under way then ends while its state is still in the CPU's cache, and too young for the
    garbage collector's full scans.
    """

    def __init__(
        self, submit: Callable[[Call], None], node_for: Callable[[bytes], Node | None]
    ) -> None:
        self.waiting: deque[Call] = deque()
        self._submit = submit
        self._node_for = node_for
        self._loop = asyncio.get_running_loop()

    def add(self, call: Call) -> None:
        if self.waiting:
            self.waiting.append(call)
        elif self._has_room(call):
            self._submit(call)
        else:
            self.waiting.append(call)
            self._loop.call_soon(self._let_in, monotonic())

    def _has_room(self, call: Call) -> bool:
        node = self._node_for(call.key)
        return node is None or len(node.link.pending) < _CROWD

    def _let_in(self, last_pass: float) -> None:
        waiting, now = self.waiting, monotonic()
        least = max(_LEAST_PER_PASS, (now - last_pass) * _LEAST_PER_SECOND)
        while waiting and (least > 0 or self._has_room(waiting[0])):
            self._submit(waiting.popleft())
            least -= 1
        if waiting:
            self._loop.call_soon(self._let_in, now)

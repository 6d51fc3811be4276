"""Which of several open blocks on one handle an `__aexit__` belongs to."""

import asyncio
from inspect import CO_ASYNC_GENERATOR
from itertools import chain
from types import FrameType
from typing import Any

from leaselock._engine.block import Block

Opened = tuple[FrameType, Block]
"""A block, and the frame that entered it."""


class OpenBlocks(dict[asyncio.Task[Any] | None, list[Opened]]):
    """A stack for each task."""

    @staticmethod
    def including(earlier: "Opened | OpenBlocks", opened: Opened) -> "OpenBlocks":
        blocks = OpenBlocks({earlier[1].task: [earlier]}) if isinstance(earlier, tuple) else earlier
        blocks.setdefault(opened[1].task, []).append(opened)
        return blocks

    def take(self, frame: FrameType, task: asyncio.Task[Any] | None) -> Block:
        stack, place = self._find(frame, self.get(task, []))
        block = stack.pop(place)[1]
        if not stack:
            del self[block.task]
        return block

    def _find(self, frame: FrameType, own: list[Opened]) -> tuple[list[Opened], int]:
        """A generator may leave its block out of order or in another task: its frame finds it.

        An exit stack enters and leaves in different frames, which share only their `self`.
        Failing that, the task has to do.
        """
        if own and own[-1][0] is frame:
            return own, -1
        anywhere = not own or frame.f_code.co_flags & CO_ASYNC_GENERATOR
        for stack in self.values() if anywhere else [own]:
            for place, (entered_in, _) in enumerate(stack):
                if entered_in is frame:
                    return stack, place
        if (helper := frame.f_locals.get("self")) is not None:
            for stack in chain([own], self.values()):
                for place in reversed(range(len(stack))):
                    if stack[place][0].f_locals.get("self") is helper:
                        return stack, place
        return own or max(self.values(), key=lambda stack: stack[0][1].task.done()), -1

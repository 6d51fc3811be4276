"""Gives a client one engine for each process and event loop that it finds itself in."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator
from typing import Any

from leaselock._engine.engine import Engine, Settings
from leaselock._errors import LockError

# A forked child shares its parent's sockets and epoll set; finalising them would break the parent.
_inherited: list[Engine] = []


class Host:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._engine: Engine | None = None
        self._closed = False
        self._switching = threading.Lock()

    def engine_for(self, task: asyncio.Task[Any], name: str) -> Engine:
        engine = self._engine
        if engine is not None and engine.loop is task.get_loop():
            return engine
        with self._switching:
            self._retire_foreign_engine(name)
            self._engine = engine = Engine(self.settings)
            if not self._closed:
                self._open(engine)
            return engine

    def open(self) -> None:
        self._closed = False
        engine = self._engine
        if engine is not None and engine.closed and engine.loop is asyncio.get_running_loop():
            self._open(engine)

    async def close(self) -> None:
        engine = self._engine
        if engine is not None and engine.loop is not asyncio.get_running_loop():
            with self._switching:
                self._retire_foreign_engine("")
        self._closed = True
        if self._engine is not None:
            lifetime, self._engine.lifetime = self._engine.lifetime, None
            if lifetime is not None and not self._engine.closed:
                await lifetime.aclose()

    @staticmethod
    def _open(engine: Engine) -> None:
        engine.open()
        engine.lifetime = _close_with_the_loop(engine)
        next(engine.lifetime.asend(None).__await__(), None)

    def _retire_foreign_engine(self, name: str) -> None:
        engine = self._engine
        if engine is None:
            return
        if engine.pid != os.getpid():
            _inherited.append(engine)
        elif not engine.closed:
            if engine.loop.is_running():
                raise LockError(
                    name,
                    "this LockClient is in use by another running event loop; "
                    "give each loop its own client",
                )
            if not engine.loop.is_closed():
                engine.loop.call_soon_threadsafe(engine.loop.create_task, engine.close())
        self._engine = None


async def _close_with_the_loop(engine: Engine) -> AsyncGenerator[None, None]:
    """`asyncio.run` finalises async generators last of all, which spares us a task."""
    try:
        yield
    finally:
        await engine.close()

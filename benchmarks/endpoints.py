"""What a lock adds to an HTTP request, with one worker kept busy over 64 connections."""

import asyncio
from itertools import count
from time import monotonic

import uvloop

from benchmarks.processes import finish, in_processes
from tests.support.servers import HOST
from tests.support.web import serve_aiohttp, serve_uvicorn

SERVE = {"fastapi": serve_uvicorn, "aiohttp": serve_aiohttp}
CONNECTIONS, SECONDS = 64, 2


class _Load(asyncio.Protocol):
    """As light as it can be, since it shares the machine with the app and Redis."""

    names, answered, failed = count(), 0, False

    def connection_made(self, transport):
        self.transport, self.received = transport, b""
        transport.write(b"GET /lock:%d HTTP/1.1\r\nHost: bench\r\n\r\n" % next(self.names))

    def data_received(self, data):
        self.received += data
        _Load.failed |= not self.received.startswith(b"HTTP/1.1 200")
        if self.received.endswith(b"done"):
            _Load.answered += 1
            self.connection_made(self.transport)


def microseconds_per_request(framework, contender, url):
    async def work(number, together):
        for _ in range(CONNECTIONS):
            await asyncio.get_running_loop().create_connection(_Load, HOST, app.port)
        await asyncio.sleep(0.5)
        before, started = _Load.answered, monotonic()
        await asyncio.sleep(SECONDS)
        assert not _Load.failed, app.log
        await finish((monotonic() - started) / (_Load.answered - before) * 1e6)

    env = {"CONTENDER": contender.__name__, "REDIS_URL": url}
    with SERVE[framework](f"benchmarks.apps:{framework}", env=env) as app:
        return in_processes(work, run=uvloop.run)[0]

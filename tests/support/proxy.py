"""A loopback TCP proxy that misbehaves on request. It runs in the caller's event loop."""

import asyncio
from contextlib import suppress

from tests.support.servers import HOST


class FaultProxy:
    """
    delay: seconds added in each direction.
    reply_delay: seconds added to replies alone.
    silent: while true, bytes vanish. A connection that has lost some stays dead.
    refusing: while true, new connections are closed at once.
    """

    def __init__(self, upstream_port):
        self.upstream_port = upstream_port
        self.delay = self.reply_delay = 0.0
        self.silent = False
        self.refusing = False
        self.flows = set()
        self.traps = []

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}"

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _ClientSide(self), HOST, 0, backlog=4096)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *error):
        self._server.close()
        self.cut()

    def cut(self):
        for flow in list(self.flows):
            flow.abort()

    def drop_reply(self, pattern=b"EVAL", *, cut=True):
        """The next request that holds `pattern` runs, but its reply never comes back.

        The returned future is done once Redis has answered.
        """
        return self._trap(pattern, "cut reply" if cut else "swallow reply")

    def hold_request(self, pattern=b"EVAL", *, cut=True):
        """The next request that holds `pattern` is kept back, and its connection dies.

        The returned future gives an async function that delivers it late.
        """
        return self._trap(pattern, "cut request" if cut else "swallow request")

    def stall_reply(self, pattern=b"EVAL"):
        """The next request that holds `pattern` runs, but its connection's replies are kept back.

        Once Redis has answered, the returned future gives a function that lets them through.
        """
        return self._trap(pattern, "stall")

    def _trap(self, pattern, action):
        sprung = asyncio.get_running_loop().create_future()
        self.traps.append((pattern, action, sprung))
        return sprung


class _Side(asyncio.Protocol):
    transport = None

    def __init__(self, proxy):
        self.proxy = proxy
        self._delayed = []

    def write(self, data):
        """In order, however the delay changes."""
        delay = self.proxy.delay + (self.proxy.reply_delay if isinstance(self, _ClientSide) else 0)
        if delay or self._delayed:
            self._delayed.append(data)
            asyncio.get_running_loop().call_later(delay, self._write_oldest)
        else:
            self._write_now(data)

    def _write_oldest(self):
        self._write_now(self._delayed.pop(0))

    def _write_now(self, data):
        if not self.transport.is_closing():
            self.transport.write(data)


class _ClientSide(_Side):
    def __init__(self, proxy):
        super().__init__(proxy)
        self.redis = _RedisSide(proxy, self)
        self.dead = False
        self.keeps_redis_open = False
        self.on_reply = None
        self._early = []

    def connection_made(self, transport):
        self.transport = transport
        self.proxy.flows.add(self)
        if self.proxy.refusing:
            transport.abort()
        else:
            self._connecting = asyncio.ensure_future(self._connect())

    async def _connect(self):
        loop = asyncio.get_running_loop()
        with suppress(OSError):
            await loop.create_connection(lambda: self.redis, HOST, self.proxy.upstream_port)
        if self.redis.transport is None or self.transport.is_closing():
            return self.abort()
        early, self._early = self._early, None
        for data in early:
            self.data_received(data)
        return None

    def data_received(self, data):
        if self._early is not None:
            return self._early.append(data)
        self.dead |= self.proxy.silent
        if self.dead:
            return None
        trap = next((trap for trap in self.proxy.traps if trap[0] in data), None)
        if trap is None:
            return self.redis.write(data)
        self.proxy.traps.remove(trap)
        _, action, sprung = trap
        return (
            self._stall(data, sprung) if action == "stall" else self._spring(data, action, sprung)
        )

    def _stall(self, data, sprung):
        def resume():
            self.redis.transport.resume_reading()
            self.write(b"".join(kept))

        def keep(replies):
            kept.append(replies)
            self.redis.transport.pause_reading()
            self.on_reply = None
            sprung.set_result(resume)

        kept, self.on_reply = [], keep
        self.redis.write(data)

    def _spring(self, data, action, sprung):
        self.dead = True
        if action.endswith("reply"):
            self.on_reply = lambda _: self._end_trap(action, sprung, None)
            self.redis.write(data)
            return

        async def deliver():
            answered = asyncio.Event()
            self.on_reply = lambda _: answered.set()
            self.redis.write(data)
            await answered.wait()
            self.redis.transport.abort()

        self.keeps_redis_open = True
        self._end_trap(action, sprung, deliver)

    def _end_trap(self, action, sprung, result):
        if action.startswith("cut"):
            self.transport.abort()
        if not sprung.done():
            sprung.set_result(result)

    def connection_lost(self, error):
        if not self.keeps_redis_open:
            self.abort()

    def abort(self):
        self.proxy.flows.discard(self)
        for transport in (self.transport, self.redis.transport):
            if transport is not None:
                transport.abort()


class _RedisSide(_Side):
    def __init__(self, proxy, client):
        super().__init__(proxy)
        self.client = client

    def connection_made(self, transport):
        self.transport = transport

    def data_received(self, data):
        client = self.client
        client.dead |= self.proxy.silent
        if client.on_reply is not None:
            client.on_reply(data)
        elif not client.dead:
            client.write(data)

    def connection_lost(self, error):
        if not self.client.dead:
            self.client.abort()

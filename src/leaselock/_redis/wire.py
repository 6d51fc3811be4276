"""One open connection: bytes go out, parsed replies come back through a callback."""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, Protocol

import hiredis
from redis.asyncio.connection import AbstractConnection
from redis.exceptions import NoScriptError, RedisError, ResponseError

from leaselock._redis.endpoint import Endpoint

OnReplies = Callable[[list[Any]], None]
OnLost = Callable[[str], None]

# While the loop turns quickly, a flood of replies is taken in sips. Each sip's tasks then finish
# before the next is read, which keeps them in the CPU's cache and away from the garbage collector.
_SIP, _GULP = 512, 8192
_QUICK_PASS = 0.005
# The loop is kept turning this long after a write. Each miss puts the next try off for longer.
_REPLY_IS_NEAR = 0.0001
_LONGEST_NAP = 0.1


class Wire(Protocol):
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


async def open_wire(
    endpoint: Endpoint, patience: float, on_replies: OnReplies, on_lost: OnLost
) -> Wire:
    """Let redis-py connect, shake hands and log in, then take the connection over."""
    connection = endpoint.new_connection(patience)
    try:
        await connection.connect()  # type: ignore[no-untyped-call]
    except BaseException:
        await connection.disconnect(nowait=True)
        raise
    if isinstance(connection._writer, asyncio.StreamWriter):
        stream, connection._writer = connection._writer, None
        return _SocketWire(stream, on_replies, on_lost)
    return _InMemoryWire(connection, on_replies, on_lost)


class _SocketWire(asyncio.BufferedProtocol):
    """Feeds the socket straight to hiredis.

    With no reader or writer task, a round trip takes two passes of the event loop instead of
    four, and a release still gets through while `asyncio.run` is cancelling every task.
    """

    def __init__(self, stream: asyncio.StreamWriter, on_replies: OnReplies, on_lost: OnLost):
        self._stream = stream  # closes the transport if collected
        self._transport = stream.transport
        self._buffer = memoryview(bytearray(_GULP))
        self._sip = self._buffer[:_SIP]
        self._loop = asyncio.get_running_loop()
        self._read_at = self._written_at = self._nap_until = 0.0
        self._staying_awake = False
        self._nap = _REPLY_IS_NEAR
        self._parser = hiredis.Reader(notEnoughData=...)
        self._on_replies = on_replies
        self._on_lost = on_lost
        self._open = True
        self._transport.set_protocol(self)

    def write(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)
            self._written_at = now = monotonic()
            if now > self._nap_until and not self._staying_awake:
                self._staying_awake = True
                self._loop.call_soon(self._stay_awake)

    def _stay_awake(self) -> None:
        """From a nearby server a reply comes sooner than a sleeping CPU wakes."""
        if self._read_at > self._written_at:
            self._staying_awake, self._nap = False, _REPLY_IS_NEAR
        elif (now := monotonic()) < self._written_at + _REPLY_IS_NEAR:
            self._loop.call_soon(self._stay_awake)
        else:
            self._nap = min(4 * self._nap, _LONGEST_NAP)
            self._staying_awake, self._nap_until = False, now + self._nap

    def close(self) -> None:
        self._open = False
        self._transport.abort()

    def get_buffer(self, sizehint: int) -> memoryview:
        previous, self._read_at = self._read_at, monotonic()
        return self._sip if self._read_at - previous < _QUICK_PASS else self._buffer

    def buffer_updated(self, nbytes: int) -> None:
        self._parser.feed(self._buffer, 0, nbytes)  # type: ignore[arg-type]
        self._on_replies(list(iter(self._parser.gets, ...)))

    def connection_lost(self, exc: Exception | None) -> None:
        if self._open:
            self._on_lost(f"the connection broke ({exc})" if exc else "the connection was closed")


class _InMemoryWire:
    """The same over a connection that has no socket, as fakeredis's."""

    def __init__(self, connection: AbstractConnection, on_replies: OnReplies, on_lost: OnLost):
        connection.socket_timeout = None
        self._connection = connection
        self._reading = asyncio.create_task(self._read(on_replies, on_lost))

    def write(self, data: bytes) -> None:
        if self._connection._writer is not None:
            self._connection._writer.writelines([data])

    def close(self) -> None:
        self._reading.cancel()

    async def _read(self, on_replies: OnReplies, on_lost: OnLost) -> None:
        while True:
            try:
                reply = await self._connection.read_response(disable_decoding=True)
            except NoScriptError:
                reply = hiredis.ReplyError("NOSCRIPT")
            except ResponseError as error:
                reply = hiredis.ReplyError(str(error))
            except RedisError as error:
                on_lost(str(error))
                return
            on_replies([reply])

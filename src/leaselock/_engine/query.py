"""Commands that concern no hold of ours, such as `info` and `force_release`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from leaselock._engine.tenure import CLOSED
from leaselock._errors import LockError, LockUnavailableError
from leaselock._kinds.kind import Kind, describe_clash
from leaselock._redis.call import Command, RedisFailure

if TYPE_CHECKING:
    from leaselock._engine.engine import Engine

K = TypeVar("K", bound=Kind)


async def connect(engine: "Engine", name: str, key: bytes) -> None:
    """Keys can't be named until it is known whether Redis is a cluster."""
    await _call(engine, name, key, (b"EXISTS", key))


async def query(
    engine: "Engine", name: str, key: bytes, kind: type[K], ask: Callable[[K], Command]
) -> Any:
    if engine.router.clustered is None:
        await connect(engine, name, key)
    answer = await _call(engine, name, key, ask(kind(key, engine.router.clustered is True)))
    if isinstance(answer, bytes):
        raise LockError(name, describe_clash(answer))
    return answer


async def _call(engine: "Engine", name: str, key: bytes, command: Command) -> Any:
    if engine.closed:
        raise LockUnavailableError(name, CLOSED)
    try:
        return await engine.router.call(key, command)
    except RedisFailure as failure:
        raise LockUnavailableError(name, str(failure)) from None

"""The client, which makes every handle."""

import inspect
from collections.abc import Callable, Hashable, Iterable
from types import TracebackType
from typing import Literal, Self

from redis.asyncio import Redis, RedisCluster

from leaselock._decorator import AsyncFunction, P, R, run_locked
from leaselock._engine.engine import Settings
from leaselock._engine.host import Host
from leaselock._engine.terms import Duration, Terms, check_flag, check_name, check_span
from leaselock._events import LockEvent
from leaselock._kinds.fair import Fair, FairFenced
from leaselock._kinds.kind import Kind
from leaselock._kinds.plain import Fenced, Plain
from leaselock._kinds.read_write import Read, Write
from leaselock._kinds.semaphore import Permits
from leaselock._lock import Lock
from leaselock._multi_lock import MultiLock
from leaselock._read_write_lock import ReadWriteLock
from leaselock._redis.endpoint import read_target
from leaselock._semaphore import Semaphore, check_permits

_DEFAULT_TERMS = Terms(Plain)


def _mutex(fair: bool, fenced: bool) -> type[Kind]:
    if check_flag("fenced", fenced):
        return FairFenced if check_flag("fair", fair) else Fenced
    return Fair if check_flag("fair", fair) else Plain


class LockClient:
    """Locks on one Redis, Sentinel service or cluster. Making one does no I/O.

    Args:
        redis: A URL, or a redis-py asyncio client whose address, TLS and credentials are used.
            That client is never closed or changed.
        watchdog: The TTL of a hold with no lease. It is renewed every third of this.
        redis_timeout: How long Redis may be silent or unreachable before a call fails.
        prefix: Goes before every name to make its key.
        replicas: How many replicas must confirm a grant; "auto" is one if there are any.
        on_event: Gets a `LockEvent` for each acquire, timeout, release, failed renewal and loss.
    """

    def __init__(
        self,
        redis: str | Redis | RedisCluster,
        *,
        watchdog: Duration = 30,
        redis_timeout: Duration = 3,
        prefix: str = "",
        replicas: int | Literal["auto"] = "auto",
        on_event: Callable[[LockEvent], object] | None = None,
    ) -> None:
        if not isinstance(prefix, str):
            raise TypeError(f"prefix must be a str, not {type(prefix).__name__}")
        if replicas != "auto" and (type(replicas) is not int or replicas < 0):
            error = ValueError if type(replicas) in (int, str) else TypeError
            raise error(f'replicas must be "auto" or a number from 0 up, not {replicas!r}')
        if on_event is not None and (
            not callable(on_event) or inspect.iscoroutinefunction(on_event)
        ):
            raise TypeError("on_event must be a plain function that takes one LockEvent")
        self._prefix = prefix.encode()
        self._host = Host(
            Settings(
                read_target(redis),
                check_span("watchdog", watchdog),
                check_span("redis_timeout", redis_timeout),
                replicas,
                on_event,
            )
        )

    def lock(
        self,
        name: str,
        *,
        wait: Duration | None = None,
        lease: Duration | None = None,
        fair: bool = False,
        fenced: bool = False,
        reentrant: bool = True,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
    ) -> Lock:
        """A handle on the lock with this name.

        Args:
            wait: How long to wait for it. `None` is as long as it takes.
            lease: A fixed TTL that is never renewed. With `None`, the watchdog renews.
            fair: Grant in strict order of arrival, across processes.
            fenced: Give each hold a `token` above all earlier ones.
            reentrant: Let an owner take it again while holding it.
            interrupt: Cancel the body of an `async with` when the lock is lost.
            max_hold: Lose the lock after this long, however it is renewed.
            owner: Who holds it, instead of the calling task.
        """
        plain = fair is fenced is False
        if plain and wait is lease is max_hold is owner is None and reentrant is interrupt is True:
            terms = _DEFAULT_TERMS
        else:
            kind = Plain if plain else _mutex(fair, fenced)
            terms = Terms(kind, wait, lease, reentrant, interrupt, max_hold, owner)
        return Lock(self._host, name, self._prefix + check_name(name), terms)

    def read_write_lock(
        self,
        name: str,
        *,
        wait: Duration | None = None,
        lease: Duration | None = None,
        reentrant: bool = True,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
    ) -> ReadWriteLock:
        """Many readers or one writer. The options are those of `lock`, for both sides."""
        key = self._prefix + check_name(name)
        options = wait, lease, reentrant, interrupt, max_hold, owner
        read = Lock(self._host, name, key, Terms(Read, *options))
        return ReadWriteLock(name, read, Lock(self._host, name, key, Terms(Write, *options)))

    def semaphore(
        self,
        name: str,
        permits: int,
        *,
        wait: Duration | None = None,
        lease: Duration | None = None,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
    ) -> Semaphore:
        """At most `permits` holders. If the semaphore is stored already, its capacity rules."""
        check_permits(permits, least=1)
        terms = Terms(Permits, wait, lease, False, interrupt, max_hold, owner, permits)
        return Semaphore(self._host, name, self._prefix + check_name(name), terms)

    def multi_lock(
        self,
        names: Iterable[str],
        *,
        wait: Duration | None = None,
        lease: Duration | None = None,
        fair: bool = False,
        fenced: bool = False,
        reentrant: bool = True,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
    ) -> MultiLock:
        """All of these locks or none, in whatever order they are listed."""
        if isinstance(names, str | bytes):
            raise TypeError("multi_lock takes a list of names, not one name")
        keys = {name: self._prefix + check_name(name) for name in names}
        if not keys:
            raise ValueError("multi_lock needs at least one name")
        terms = Terms(_mutex(fair, fenced), wait, lease, reentrant, interrupt, max_hold, owner)
        return MultiLock(self._host, keys, terms)

    def locked(
        self,
        name: str,
        *,
        wait: Duration | None = None,
        lease: Duration | None = None,
        fair: bool = False,
        fenced: bool = False,
        reentrant: bool = True,
        interrupt: bool = True,
        max_hold: Duration | None = None,
        owner: Hashable | None = None,
    ) -> Callable[[AsyncFunction[P, R]], AsyncFunction[P, R]]:
        """Run an async function under a lock. `name` is formatted with the call's arguments."""
        check_name(name)
        terms = Terms(_mutex(fair, fenced), wait, lease, reentrant, interrupt, max_hold, owner)

        def lock_named(name: str) -> Lock:
            return Lock(self._host, name, self._prefix + check_name(name), terms)

        return lambda function: run_locked(name, lock_named, function)

    async def aclose(self) -> None:
        """Fail the waiters, interrupt open blocks, stop renewing, and disconnect."""
        await self._host.close()

    async def __aenter__(self) -> Self:
        self._host.open()
        return self

    async def __aexit__(
        self,
        exc_type: type[BaseException] | None,
        exc: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        await self.aclose()

    def __repr__(self) -> str:
        target = self._host.settings.target
        return f"<LockClient {target.service or target.seeds[0]}>"

"""All that the command needs of the package's private layers."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from leaselock import LockClient
from leaselock._kinds.kind import EVALSHA, IDENTIFY, tagged
from leaselock._kinds.plain import Fenced
from leaselock._kinds.semaphore import LEASES_SUFFIX
from leaselock._lock import running_task
from leaselock._redis.call import Call, RedisFailure
from leaselock._redis.script import SCRIPTS

__all__ = ["LEASES_SUFFIX", "Deployment", "Master", "RedisFailure", "script_commands"]


@dataclass(frozen=True)
class Master:
    address: str
    ask: Callable[..., asyncio.Future[Any]]
    """Sends one command. The result is the reply or a `RedisFailure`."""


class Deployment:
    """The servers behind a client, reached over that client's own connections."""

    def __init__(self, locks: LockClient) -> None:
        self.locks = locks
        self.service = locks._host.settings.target.service
        """Empty unless Sentinel names the master."""
        self._router = locks._host.engine_for(running_task(), "").router

    @property
    def clustered(self) -> bool:
        return self._router.clustered is True

    async def call(self, key: bytes, *command: bytes | int) -> Any:
        """Send a command to the key's master. Raises `RedisFailure`."""
        return await self._router.call(key, command)

    async def masters(self) -> list[Master]:
        await self.call(b"", b"PING")
        return [Master(str(node.endpoint), node.link.ask) for node in self._router.atlas.masters]

    async def identify(self, keys: list[bytes]) -> list[str | RedisFailure]:
        """What each key holds, as in `LockInfo.kind`, or words for anything else."""
        calls = [Call(key, (EVALSHA, IDENTIFY.sha, 1, key)) for key in keys]
        for call in calls:
            self._router.submit(call, more=True)
        answers = [await call.future for call in calls]
        return [found.decode() if isinstance(found, bytes) else found for found in answers]

    def semaphore_keys(self, leases: bytes) -> set[bytes]:
        """The semaphores that would keep their permits under this key."""
        tag = leases.removesuffix(LEASES_SUFFIX)
        guesses = tag, tag[1:-1], tag.partition(b"}:")[2]
        return {key for key in guesses if tagged(key, self.clustered) == tag}

    def counter_key(self, name: str) -> str:
        return Fenced(name.encode(), self.clustered).counter.decode()

    def listen(self, channel: bytes) -> asyncio.Queue[bytes | None]:
        """The queue gets `None` once the subscription stands, and then each message."""
        heard: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._router.channels.listen(channel, heard.put_nowait, sharded=self.clustered)
        return heard


def script_commands() -> set[str]:
    """Read from the scripts themselves, so that advice on ACLs can't fall behind them."""
    source = b"".join(script.source for script in SCRIPTS.values()).decode()
    calls = re.findall(r"redis\.p?call\('(PUBSUB', '\w+|\w+)'", source)
    return {name.lower().replace("', '", "|") for name in calls}

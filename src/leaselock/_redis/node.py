"""One master: its connections, and whether a grant made there can be believed."""

import asyncio
import re
from collections import deque
from collections.abc import Iterable, Iterator
from time import monotonic
from typing import TYPE_CHECKING, Any

from leaselock._redis.call import Call, Command, RedisFailure, Role
from leaselock._redis.confirming_link import ConfirmingLink
from leaselock._redis.endpoint import Endpoint
from leaselock._redis.link import Link
from leaselock._redis.subscriber import Subscriber
from leaselock._redis.tasks import spawn

if TYPE_CHECKING:
    from leaselock._redis.router import Router

_CENSUS_INTERVAL = 1.0
_REPLICA_TIMEOUT = 60.0  # when Redis itself, by default, drops a silent replica
_REMEMBERED_RELEASES = 2048


class Node:
    def __init__(self, router: "Router", endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self.link = Link(endpoint, router.patience, self)
        self.direct = False
        """Every call can go straight to `link`: the short cut for a server without replicas."""
        self.reports_replicas = True
        self.replicas = 0
        self.doubted_at: float | None = None
        """When a replica went missing. It may have been promoted, so grants pause."""
        self._router = router
        self._confirming: ConfirmingLink | None = None
        self._subscriber: Subscriber | None = None
        self._can_wait = router.replicas != 0
        self._unfit: str | None = self.link.trouble
        self._census: asyncio.Task[None] | None = None
        self._census_due = self._counted_at = 0.0
        self._connections = 0
        self._releases: deque[tuple[float, bytes, Command]] = deque(maxlen=_REMEMBERED_RELEASES)

    @property
    def subscriber(self) -> Subscriber:
        if self._subscriber is None:
            router = self._router
            self._subscriber = Subscriber(
                self.endpoint,
                router.patience,
                router.channels_forbidden,
                router.atlas.channel_moved,
            )
        return self._subscriber

    @property
    def busy(self) -> bool:
        return any(call.role is not Role.QUERY for call in self._calls())

    def offer(self, call: Call, *, more: bool = False, asking: bool = False) -> str | None:
        """Send the call, or say why it has to wait."""
        if not self.link.usable:
            return self.link.trouble
        if self._unfit:
            return self._unfit
        if call.role is Role.GRANT or call.role is Role.RENEWAL:
            if obstacle := self._obstacle_to_granting(call):
                return obstacle
            if self.confirmations_needed(call):
                link = self._confirming_link()
                if not link.usable:
                    return link.trouble
                if asking:
                    link.ask(b"ASKING")
                link.enqueue(call)
                return None
        elif call.role is Role.RELEASE and self.replicas:
            self._releases.append((call.sent, call.key, call.command))
        if asking:
            self.link.ask(b"ASKING")
        self.link.send(call, more)
        return None

    def _obstacle_to_granting(self, call: Call) -> str | None:
        demanded = self._router.replicas
        if self.doubted_at is not None:
            return f"{self.endpoint} lost a replica and is not yet confirmed as the master"
        if isinstance(demanded, int) and demanded and call.role is Role.GRANT:
            if not self._can_wait:
                return f"replicas={demanded} needs WAIT, which {self.endpoint} refuses"
            if self.replicas < demanded:
                return f"replicas={demanded}, but {self.endpoint} has {self.replicas}"
        topology = self._router.atlas.topology
        if topology.unreachable and self._can_wait and self.reports_replicas and self.replicas:
            return None  # all replicas must confirm, which shows that none was promoted
        return topology.objection()

    def confirmations_needed(self, call: Call) -> int:
        if not self._can_wait or call.role is Role.QUERY:
            return 0
        if self._router.atlas.topology.unreachable:
            return self.replicas
        demanded = self._router.replicas
        if isinstance(demanded, int) and call.role is Role.GRANT:
            return demanded
        return min(self.replicas, 1)

    def still_master(self, report: object) -> bool:
        """Take in an answer to INFO replication."""
        if isinstance(report, bytes) and b"role:" in report:
            if b"role:slave" in report:
                self._unfit = f"{self.endpoint} is a read-only replica"
                self._update_direct()
                return False
            self._count_replicas(report.count(b"state=online"))
        return self.doubted_at is None

    def cannot_wait(self, error: str) -> None:
        if re.search("NOPERM|unknown command|not allowed|not supported|unsupported", error, re.I):
            self._can_wait = False
            self._update_direct()

    def vouch(self, surveyed_at: float) -> None:
        if self.doubted_at is not None and self.doubted_at <= surveyed_at:
            self.doubted_at = None
            self._update_direct()

    def tick(self, elapsed: float, clock: float) -> None:
        for link in self._links():
            link.fail_overdue(clock)
            link.tick(elapsed)
        if self._subscriber is not None:
            self._subscriber.tick(elapsed)
        if self.link.wire is not None and (self._unfit or monotonic() >= self._census_due):
            self._start_census()

    def close(self) -> list[Call]:
        """Returns the latest releases: a successor may have got the grant and missed those."""
        if self._census is not None:
            self._census.cancel()
        for pipe in (*self._links(), self._subscriber):
            if pipe is not None:
                pipe.close()
        return [Call(key, command) for _, key, command in self._releases]

    def link_opened(self, link: Link) -> None:
        if link is self.link:
            self._connections += 1
            self._census = None
            self._start_census()
        else:
            self._router.retry()

    def link_drained(self, link: Link) -> None:
        self._update_direct()
        self._router.retry()

    def link_returned(self, link: Link, calls: Iterable[Call], *, fatal: bool) -> None:
        if link is self.link:
            self._unfit = link.trouble  # the address may lead to another server next time
            self._update_direct()
            if self._census is not None:
                self._census.cancel()
        for call in calls:
            self._router.park(call, link.trouble)
        self._router.connection_failed(self, link.trouble, fatal=fatal)

    def link_refused(self, link: Link, call: Call, error: str) -> None:
        self._update_direct()
        self._router.refused(self, call, error)
        if re.search(r"(^|-)READONLY ", error):
            link.drop("it is a read-only replica")

    def _links(self) -> tuple[Link, ...]:
        return (self.link,) if self._confirming is None else (self.link, self._confirming)

    def _calls(self) -> Iterator[Call]:
        for link in self._links():
            yield from link.pending
        if self._confirming is not None:
            yield from self._confirming.queued

    def _confirming_link(self) -> ConfirmingLink:
        if self._confirming is None:
            self._confirming = ConfirmingLink(self.endpoint, self._router.patience, self)
        return self._confirming

    def _update_direct(self) -> None:
        self.direct = (
            self.link.usable
            and not (self._unfit or self.replicas or self.doubted_at)
            and self._router.replicas in ("auto", 0)
            and not self._router.atlas.topology.must_vouch
        )

    def _count_replicas(self, count: int) -> None:
        if count != self.replicas:
            if count < self.replicas and self._router.replicas != 0:
                self.doubted_at = monotonic()
                self._router.atlas.survey_soon()
            self.replicas = count
            self._update_direct()

    def _start_census(self) -> None:
        if self._census is None or self._census.done():
            self._census_due = monotonic() + _CENSUS_INTERVAL
            self._census = spawn("census", self._take_census())

    async def _take_census(self) -> None:
        """Count the replicas. It is also the heartbeat that finds a dead idle connection."""
        was_unfit = self._unfit is not None
        report = await self._ask_about_replicas(check_eviction=was_unfit)
        if isinstance(report, RedisFailure):
            self._unfit = str(report)
        else:
            self._unfit = None
            self.still_master(report)
        self._update_direct()
        if self._unfit:
            if isinstance(report, bytes):
                self.link.drop("it is a read-only replica")  # its name may lead elsewhere by now
            return
        if self.replicas and self._can_wait:
            self._confirming_link().ask(b"PING")  # opens it ahead of need, and is its heartbeat
        while self._releases and self._releases[0][0] < monotonic() - 2 * _CENSUS_INTERVAL:
            self._releases.popleft()
        if was_unfit:
            self._router.node_ready(reconnected=self._connections > 1)

    async def _ask_about_replicas(self, *, check_eviction: bool) -> Any:
        if self.reports_replicas:
            if check_eviction:
                memory = self.link.ask(b"INFO", b"memory")
                memory.add_done_callback(self._check_eviction)
            report = await self.link.ask(b"INFO", b"replication")
            if not isinstance(report, RedisFailure) or report.transient:
                return report
            self.reports_replicas = False
        if self._can_wait:
            # Without INFO, only WAIT can count. It blocks, so it stays off the first link.
            demanded = self._router.replicas
            wanted = demanded if isinstance(demanded, int) else 1
            count = await self._confirming_link().ask(b"WAIT", wanted, 20)
            if isinstance(count, int):
                # A low count can't tell a stalled replica from a missing one, until it has lasted.
                if count >= self.replicas or monotonic() > self._counted_at + _REPLICA_TIMEOUT:
                    self._counted_at = monotonic()
                    self._count_replicas(min(count, wanted))
            else:
                self.cannot_wait(str(count))
        pong = await self.link.ask(b"PING")
        return pong if isinstance(pong, RedisFailure) and pong.transient else None

    def _check_eviction(self, memory: asyncio.Future[Any]) -> None:
        report = memory.result()
        policy = isinstance(report, bytes) and re.search(rb"maxmemory_policy:([\w-]+)", report)
        if policy and policy[1] != b"noeviction":
            self._router.warn_once(
                "eviction",
                f"Redis at {self.endpoint} has maxmemory-policy {policy[1].decode()}, which can "
                "evict a held lock and let a second holder in. Set it to noeviction.",
            )

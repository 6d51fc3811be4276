"""Takes each call to the master of its key, and rides out outages and moves on the way."""

import asyncio
import contextvars
import logging
import re
from collections.abc import Callable
from operator import attrgetter
from time import monotonic
from typing import Any, Literal

from leaselock._redis.call import Call, Command, RedisFailure, Role
from leaselock._redis.channels import Channels
from leaselock._redis.cluster import ServerOrCluster
from leaselock._redis.endpoint import Address, Target
from leaselock._redis.node import Node
from leaselock._redis.script import without_spare_keys
from leaselock._redis.sentinel import Sentinels
from leaselock._redis.slots import SLOT_COUNT, slot_of
from leaselock._redis.subscriber import Subscriber, Subscription
from leaselock._redis.tasks import spawn
from leaselock._redis.topology import Topology, View

logger = logging.getLogger("leaselock")

Replicas = int | Literal["auto"]

# Before Redis 7, an error inside a script is wrapped, with a dash before its code.
_PASSING = re.compile(
    r"(^|-)(NOSCRIPT|NOAUTH|LOADING|BUSY|READONLY|MASTERDOWN|CLUSTERDOWN|NOREPLICAS)\b"
)
_MIGRATING = re.compile(r"^TRYAGAIN|non local key|during rehashing|cluster is down")
_SURVEY_GAP = 0.05
_MIGRATION_RETRY = 0.01


class Router:
    def __init__(
        self,
        target: Target,
        *,
        timeout: float,
        patience: float,
        replicas: Replicas,
        on_reconnect: Callable[[], None],
    ) -> None:
        """A call fails after `timeout`; a connection is replaced after `patience` of silence."""
        self.patience = patience
        self.replicas = replicas
        self.channels = Channels(self._subscriber_for)
        self.clustered: bool | None = None
        """Unknown until the first survey."""
        self.topology = Topology()
        self._target = target
        self._timeout = timeout
        self._on_reconnect = on_reconnect
        self._loop = asyncio.get_running_loop()
        self._nodes: dict[Address, Node] = {}
        self._importing: dict[Address, float] = {}
        """Nodes that ASK led to, which may own no slot yet, and until when to keep them."""
        self._slots: list[Node | None] = []
        self._sole: Node | None = None
        self._view: View | None = None
        self._parked: list[Call] = []
        self._trouble = "no answer from Redis"
        self._warned: set[str] = set()
        self._surveying: asyncio.Task[None] | None = None
        self._survey_wanted = False
        self._retrying: asyncio.TimerHandle | None = None
        # Runs only while the loop does, so that a blocked loop is not taken for a silent server.
        self._clock = 0.0
        self._tick_length = min(0.1, patience / 5)
        self._ticker: asyncio.TimerHandle | None = None

    @property
    def masters(self) -> list[Node]:
        return [node for node in dict.fromkeys(self._slots) if node is not None]

    @property
    def busy(self) -> bool:
        """Whether any lock is still being taken, renewed or released."""
        parked = any(call.role is not Role.QUERY for call in self._parked)
        return parked or any(node.busy for node in self._nodes.values())

    def submit(self, call: Call, more: bool = False) -> None:
        """With `more`, another call follows in this pass and should share the write."""
        call.born = call.sent = monotonic()
        call.deadline = self._clock + self._timeout
        call.in_doubt = False
        call.confirmed = True
        node = self._sole or self._node_for(call.key)
        if node is not None and node.direct:
            node.link.send(call, more)
        else:
            self._dispatch(call, node, more=more)

    async def call(self, key: bytes, command: Command) -> Any:
        call = Call(key, command)
        self.submit(call)
        answer = await call.future
        if isinstance(answer, RedisFailure):
            raise answer
        return answer

    def close(self) -> None:
        """Drop every connection. A later `submit` opens them again."""
        for pending in (self._ticker, self._retrying, self._surveying):
            if pending is not None:
                pending.cancel()
        self._ticker = self._retrying = self._surveying = self._view = self._sole = None
        self._slots = []
        self.topology.close()
        while self._nodes:
            self._nodes.popitem()[1].close()
        self._fail_parked(lambda call: True, RedisFailure("the client is closed", transient=False))

    def warn_once(self, topic: str, message: str) -> None:
        if topic not in self._warned:
            self._warned.add(topic)
            logger.warning("%s", message)

    # Calls that can't be sent yet

    def park(self, call: Call, trouble: str) -> None:
        call.trouble = trouble
        self._parked.append(call)

    def retry(self) -> None:
        self._retrying = None
        calls, self._parked = self._parked, []
        now = monotonic()
        for call in sorted(calls, key=attrgetter("born")):
            call.sent = now
            self._dispatch(call, self._node_for(call.key))

    def refused(self, node: Node, call: Call, error: str) -> None:
        trouble = f"{node.endpoint} answered: {error[:300]!r}"
        migrating = _MIGRATING.search(error)
        if migrating and not error.startswith(("TRYAGAIN", "CLUSTERDOWN")):
            call.in_doubt = True  # the script stopped part-way
        if error.startswith(("MOVED ", "ASK ")) and self.clustered:
            self._redirect(node, call, error, trouble)
        elif (migrating or error.startswith("NOPERM")) and (
            lean := without_spare_keys(call.command)
        ):
            call.command = lean
            self._dispatch(call, self._node_for(call.key))
        elif migrating:
            self.park(call, trouble)
            if self._retrying is None:
                self._retrying = self._loop.call_later(_MIGRATION_RETRY, self.retry)
        elif _PASSING.search(error):
            self.park(call, trouble)
        else:
            if error.startswith(("MOVED", "CROSSSLOT")):
                trouble += "; on a cluster the user needs the right +cluster|slots"
            call.fail(RedisFailure(trouble, transient=False))

    def _redirect(self, source: Node, call: Call, error: str, trouble: str) -> None:
        code, slot, where = error.split()
        host, _, port = where.rpartition(":")
        node = self._node_at(self._target.remap((host or source.endpoint.address[0], int(port))))
        if code == "MOVED":
            self._slots[int(slot)], self._sole, self._view = node, None, None
            self.survey_soon()
        else:
            self._importing[node.endpoint.address] = self._clock + self._timeout
        if call.deadline <= self._clock:
            call.fail(RedisFailure(trouble))
        else:
            self._dispatch(call, node, asking=code == "ASK")

    def _dispatch(
        self, call: Call, node: Node | None, *, more: bool = False, asking: bool = False
    ) -> None:
        if self._ticker is None:
            self._open()
        call.confirmed = True
        trouble = node.offer(call, more=more, asking=asking) if node else self._trouble
        if trouble:
            self.park(call, trouble)

    def _fail_parked(
        self, chosen: Callable[[Call], bool], failure: RedisFailure | None = None
    ) -> None:
        calls, self._parked = self._parked, []
        failing: list[Call] = []
        for call in calls:
            (failing if chosen(call) else self._parked).append(call)
        for call in failing:
            call.fail(failure or RedisFailure(call.trouble))

    # What the nodes report

    def node_ready(self, *, reconnected: bool) -> None:
        self.retry()
        if reconnected:
            self._on_reconnect()

    def connection_failed(self, node: Node, trouble: str, *, fatal: bool) -> None:
        if fatal:
            failure = RedisFailure(trouble, transient=False)
            self._fail_parked(lambda call: self._node_for(call.key) in (node, None), failure)
        self.survey_soon()

    def channels_forbidden(self) -> None:
        self.warn_once(
            "channels",
            "Redis refuses SUBSCRIBE, so waiters poll. To wake them at once, give the user the "
            "ACL rule: &redisson_* &leaselock_* +subscribe +unsubscribe +publish",
        )

    def channel_moved(self, subscription: Subscription) -> None:
        self.channels.displace(subscription)
        self.survey_soon()

    # Where the keys are

    def survey_soon(self) -> None:
        self._survey_wanted = True
        if self._ticker is not None and (self._surveying is None or self._surveying.done()):
            self._surveying = spawn("survey", self._survey())

    async def _survey(self) -> None:
        while True:
            self._survey_wanted = False
            started = monotonic()
            try:
                view = await self.topology.survey(thorough=self._in_doubt())
            except RedisFailure as failure:
                self._trouble = str(failure)
            else:
                self._adopt(view, started)
            self.retry()
            if not self._survey_wanted:
                return
            await asyncio.sleep(_SURVEY_GAP)

    def _adopt(self, view: View, surveyed_at: float) -> None:
        self.clustered = self.topology.clustered
        self._trouble = "no master serves this key"
        masters = {master for _, _, master in view.ranges}
        if self._view is None or view.ranges != self._view.ranges:
            self._slots = [None] * SLOT_COUNT
            for first, last, master in view.ranges:
                self._slots[first : last + 1] = [self._node_at(master)] * (last + 1 - first)
            self._sole = None if self.clustered else self._slots[0]
        self._view = view
        for address in view.confirmed:
            self._nodes[address].vouch(surveyed_at)
        self.channels.place_all()
        for address in self._nodes.keys() - masters - self._importing.keys():
            for release in self._nodes.pop(address).close():
                self.submit(release)
            self._on_reconnect()

    def _node_for(self, key: bytes) -> Node | None:
        return self._sole or (self._slots[slot_of(key)] if self._slots else None)

    def _node_at(self, address: Address) -> Node:
        if address not in self._nodes:
            self._nodes[address] = Node(self, self._target.seeds[0].at(address))
        return self._nodes[address]

    def _subscriber_for(self, channel: bytes) -> Subscriber | None:
        node = self._node_for(channel)
        return node.subscriber if node else None

    # The clock

    def _open(self) -> None:
        target = self._target
        if target.sentinels:
            self.topology = Sentinels(target, self.survey_soon, self.patience)
        else:
            self.topology = ServerOrCluster(
                target, lambda at: self._node_at(at).link, self.patience
            )
        self._trouble = f"no answer from {(target.sentinels or target.seeds)[0]}"
        self._schedule_tick()
        self.survey_soon()

    def _schedule_tick(self) -> None:
        self._ticker = self._loop.call_later(
            self._tick_length, self._tick, monotonic(), context=contextvars.Context()
        )

    def _tick(self, previous: float) -> None:
        self._schedule_tick()
        elapsed = min(monotonic() - previous, 2 * self._tick_length)
        self._clock += elapsed
        self.topology.tick(elapsed)
        for node in tuple(self._nodes.values()):
            node.tick(elapsed, self._clock)
        self._fail_parked(lambda call: call.withdrawn or call.deadline <= self._clock)
        for address in [at for at, until in self._importing.items() if until <= self._clock]:
            del self._importing[address]
            self.survey_soon()
        if self._parked or self._in_doubt():
            self.retry()
            self.survey_soon()

    def _in_doubt(self) -> bool:
        return any(node.doubted_at for node in self._nodes.values())

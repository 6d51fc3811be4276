"""Which master has which keys and channels, kept up to date by surveys."""

import asyncio
from time import monotonic
from typing import TYPE_CHECKING

from leaselock._redis.call import RedisFailure
from leaselock._redis.channels import Channels
from leaselock._redis.cluster import ServerOrCluster
from leaselock._redis.endpoint import Address, Target
from leaselock._redis.node import Node
from leaselock._redis.sentinel import Sentinels
from leaselock._redis.slots import SLOT_COUNT, slot_of
from leaselock._redis.subscriber import Subscriber, Subscription
from leaselock._redis.tasks import spawn
from leaselock._redis.topology import Topology, View

if TYPE_CHECKING:
    from leaselock._redis.router import Router

_SURVEY_GAP = 0.05


class Atlas:
    def __init__(self, router: "Router", target: Target) -> None:
        self.channels = Channels(self._subscriber_for)
        self.topology = Topology()
        self.nodes: dict[Address, Node] = {}
        self.sole: Node | None = None
        """The master, where there is only one."""
        self.trouble = ""
        """Why a key has no master."""
        self._router = router
        self._target = target
        self._slots: list[Node | None] = []
        self._view: View | None = None
        self._importing: dict[Address, float] = {}
        """Nodes that ASK led to, which may own no slot yet, and until when to keep them."""
        self._open = False
        self._surveying: asyncio.Task[None] | None = None
        self._survey_wanted = False

    @property
    def masters(self) -> list[Node]:
        return [node for node in dict.fromkeys(self._slots) if node is not None]

    @property
    def in_doubt(self) -> bool:
        return any(node.doubted_at for node in self.nodes.values())

    def node_for(self, key: bytes) -> Node | None:
        return self.sole or (self._slots[slot_of(key)] if self._slots else None)

    def follow(self, source: Node, redirection: str) -> Node:
        """The node that a MOVED or ASK reply names."""
        code, slot, where = redirection.split()
        host, _, port = where.rpartition(":")
        address = self._target.remap((host or source.endpoint.address[0], int(port)))
        node = self._node_at(address)
        if code == "MOVED":
            self._slots[int(slot)], self._view = node, None
            self.survey_soon()
        else:
            self._importing[address] = monotonic() + self._router.timeout
        return node

    def channel_moved(self, subscription: Subscription) -> None:
        self.channels.displace(subscription)
        self.survey_soon()

    def survey_soon(self) -> None:
        self._survey_wanted = True
        if self._open and (self._surveying is None or self._surveying.done()):
            self._surveying = spawn("survey", self._survey())

    def open(self) -> None:
        target, patience = self._target, self._router.patience
        if target.sentinels:
            self.topology = Sentinels(target, self.survey_soon, patience)
        else:
            self.topology = ServerOrCluster(target, lambda at: self._node_at(at).link, patience)
        self.trouble = f"no answer from {(target.sentinels or target.seeds)[0]}"
        self._open = True
        self.survey_soon()

    def tick(self, elapsed: float, clock: float) -> None:
        self.topology.tick(elapsed)
        for node in tuple(self.nodes.values()):
            node.tick(elapsed, clock)
        for address in [at for at, until in self._importing.items() if until <= monotonic()]:
            del self._importing[address]
            self.survey_soon()

    def close(self) -> None:
        if self._surveying is not None:
            self._surveying.cancel()
        self._open = False
        self._surveying = self._view = self.sole = None
        self._slots = []
        self.topology.close()
        while self.nodes:
            self.nodes.popitem()[1].close()

    async def _survey(self) -> None:
        while True:
            self._survey_wanted = False
            started = monotonic()
            try:
                view = await self.topology.survey(thorough=self.in_doubt)
            except RedisFailure as failure:
                self.trouble = str(failure)
            else:
                self._adopt(view, started)
            self._router.retry()
            if not self._survey_wanted:
                return
            await asyncio.sleep(_SURVEY_GAP)

    def _adopt(self, view: View, surveyed_at: float) -> None:
        router = self._router
        router.clustered = self.topology.clustered
        self.trouble = "no master serves this key"
        if self._view is None or view.ranges != self._view.ranges:
            self._slots = [None] * SLOT_COUNT
            for first, last, master in view.ranges:
                self._slots[first : last + 1] = [self._node_at(master)] * (last + 1 - first)
            self.sole = None if router.clustered else self._slots[0]
        self._view = view
        for address in view.confirmed:
            self.nodes[address].vouch(surveyed_at)
        self.channels.place_all()
        masters = {master for _, _, master in view.ranges}
        for address in self.nodes.keys() - masters - self._importing.keys():
            for release in self.nodes.pop(address).close():
                router.submit(release)
            router.on_reconnect()

    def _node_at(self, address: Address) -> Node:
        if address not in self.nodes:
            self.nodes[address] = Node(self._router, self._target.seeds[0].at(address))
        return self.nodes[address]

    def _subscriber_for(self, channel: bytes) -> Subscriber | None:
        node = self.node_for(channel)
        return node.subscriber if node else None

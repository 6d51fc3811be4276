"""A plain address: one server, or any node of a cluster. The first survey finds out which."""

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Any

from leaselock._redis.call import RedisFailure
from leaselock._redis.endpoint import Address, Target
from leaselock._redis.link import Link
from leaselock._redis.slots import SLOT_COUNT
from leaselock._redis.topology import SlotRange, Topology, View, canvass

# Time for news of a promotion to reach the other masters before they are asked.
_GOSSIP = 0.05


class ServerOrCluster(Topology):
    def __init__(self, target: Target, link_to: Callable[[Address], Link], patience: float):
        self._target = target
        self._link_to = link_to
        self._patience = patience
        self._seeds = {seed.address for seed in target.seeds}
        self._masters: set[Address] = set()
        self._replicas: set[Address] = set()
        self._standalone: View | None = None

    async def survey(self, *, thorough: bool) -> View:
        if self._standalone is not None:
            return self._standalone
        if self.clustered:
            await asyncio.sleep(_GOSSIP)
        try:
            answers = await self._ask(self._masters or self._seeds, thorough)
        except RedisFailure as failure:
            if self.clustered:
                answers = await self._ask(self._replicas | self._seeds, thorough)
            elif failure.transient or len(self._seeds) > 1:
                raise
            else:
                (address,) = self._seeds
                self._standalone = View(((0, SLOT_COUNT - 1, address),), frozenset([address]))
                return self._standalone
        self.clustered = True
        return self._agree(answers)

    async def _ask(self, addresses: set[Address], thorough: bool) -> dict[Address, Any]:
        questions = {at: self._link_to(at).ask(b"CLUSTER", b"SLOTS") for at in addresses}
        return await canvass(questions, self._patience, thorough=thorough)

    def _agree(self, answers: dict[Address, Any]) -> View:
        self._replicas = set()
        maps = [self._read(asked, answer) for asked, answer in answers.items()]
        ranges = Counter(maps).most_common(1)[0][0]
        self._masters = {master for _, _, master in ranges}
        confirmed = set(self._masters)
        for other in maps:
            confirmed &= {master for _, _, master in other}
        if 2 * len(answers.keys() & self._masters) <= len(self._masters):
            confirmed.clear()
        return View(ranges, frozenset(confirmed))

    def _read(self, asked: Address, answer: Any) -> tuple[SlotRange, ...]:
        ranges = []
        for first, last, *servers in answer:
            master, *replicas = (
                # An empty host means "the one you asked".
                self._target.remap((host.decode() if host else asked[0], port))
                for host, port, *_ in servers
            )
            ranges.append((first, last, master))
            self._replicas.update(replicas)
        return tuple(sorted(ranges))

"""A master that Sentinel names.

A demoted master goes on accepting writes, so a grant needs Sentinel's recent word for it.
"""

import asyncio
from collections.abc import Callable
from time import monotonic
from typing import Any, NamedTuple

from leaselock._redis.call import RedisFailure
from leaselock._redis.endpoint import Address, Target
from leaselock._redis.link import Link
from leaselock._redis.slots import SLOT_COUNT
from leaselock._redis.subscriber import Subscriber, Subscription
from leaselock._redis.topology import Topology, View, canvass

_WORD_LASTS = 0.75
_ASK_AGAIN_AFTER = 0.25
_ANNOUNCEMENTS = (b"+try-failover", b"+promoted-slave", b"+switch-master")


class _Opinion(NamedTuple):
    epoch: int
    master: Address
    promoting: bool


class Sentinels(Topology):
    must_vouch = True

    def __init__(self, target: Target, survey_soon: Callable[[], None], patience: float) -> None:
        self._target = target
        self._survey_soon = survey_soon
        self._patience = patience
        self._links = [Link(endpoint, patience) for endpoint in target.sentinels]
        self._pipes: list[Link | Subscriber] = [*self._links]
        for endpoint in target.sentinels:
            self._pipes.append(subscriber := Subscriber(endpoint, patience))
            for channel in _ANNOUNCEMENTS:
                subscription = Subscription(channel, sharded=False)
                subscription.listeners.append(self._hear)
                subscriber.add(subscription)
        self._epoch = -1
        self._unsettled = False
        self._announced_at = self._vouched_at = float("-inf")
        self._objection = "Sentinel has not named the master"

    def _hear(self, announcement: bytes | None) -> None:
        if announcement is not None and self._target.service.encode() in announcement.split():
            self._unsettled, self._vouched_at = True, float("-inf")
            self._announced_at = monotonic()
        self._survey_soon()

    def objection(self) -> str | None:
        age = monotonic() - self._vouched_at
        if age > _ASK_AGAIN_AFTER:
            self._survey_soon()
        return self._objection if age > _WORD_LASTS else None

    async def survey(self, *, thorough: bool) -> View:
        started = monotonic()
        questions = {
            link.endpoint.address: asyncio.ensure_future(self._ask(link)) for link in self._links
        }
        try:
            # Only the Sentinel that leads a failover knows of it, and it may be the furthest.
            answers = await canvass(questions, self._patience, thorough=thorough or self._unsettled)
        except RedisFailure as failure:
            self.unreachable = self._epoch >= 0
            self._objection = f"no Sentinel confirms the master: {failure}"
            raise RedisFailure(self._objection) from None
        finally:
            for question in questions.values():
                question.cancel()
        opinions: list[_Opinion] = list(answers.values())
        newest = max(opinions)
        # A minority may be cut off together with us and an old master.
        majority = 2 * len(opinions) > len(self._links)
        self.unreachable = not majority
        if newest.epoch < self._epoch and not majority:
            raise RedisFailure("only a Sentinel that missed the last failover answers")
        self._epoch = newest.epoch
        settled = started > self._announced_at and not any(
            opinion.promoting or opinion.master != newest.master
            for opinion in opinions
            if opinion.epoch == newest.epoch
        )
        self._unsettled = not settled
        self._objection = "most Sentinels are not answering"
        if not settled:
            self._vouched_at, self._objection = float("-inf"), "Sentinel is failing over"
            self.unreachable = False
        elif majority:
            self._vouched_at = started
        master = self._target.remap(newest.master)
        confirmed = frozenset([master] if settled and majority else [])
        return View(((0, SLOT_COUNT - 1, master),), confirmed)

    async def _ask(self, link: Link) -> _Opinion | RedisFailure:
        service = self._target.service.encode()
        # Only the second answer names a promoted replica before its failover has ended.
        answers: tuple[Any, Any] = await asyncio.gather(
            link.ask(b"SENTINEL", b"MASTER", service),
            link.ask(b"SENTINEL", b"GET-MASTER-ADDR-BY-NAME", service),
        )
        for answer in answers:
            if isinstance(answer, RedisFailure):
                return answer
        fields, (host, port) = answers
        state = dict(zip(fields[::2], fields[1::2], strict=True))
        unchanged = (state[b"ip"], state[b"port"]) == (host, port)
        flags = set(state[b"flags"].split(b","))
        promoting = unchanged and bool(flags & {b"o_down", b"failover_in_progress"})
        return _Opinion(int(state[b"config-epoch"]), (host.decode(), int(port)), promoting)

    def tick(self, elapsed: float) -> None:
        for pipe in self._pipes:
            pipe.tick(elapsed)

    def close(self) -> None:
        for pipe in self._pipes:
            pipe.close()

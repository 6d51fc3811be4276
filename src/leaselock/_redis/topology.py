"""Finding the masters: what the three topologies have in common."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from leaselock._redis.call import RedisFailure
from leaselock._redis.endpoint import Address

SlotRange = tuple[int, int, Address]
"""First slot, last slot, and their master."""

_GRACE = 0.1


@dataclass(frozen=True)
class View:
    ranges: tuple[SlotRange, ...]
    confirmed: frozenset[Address]
    """Masters that enough witnesses agree on."""


class Topology:
    clustered = False
    must_vouch = False
    """Whether `objection` can ever have one."""
    unreachable = False
    """The last survey found too few to vouch for the master."""

    async def survey(self, *, thorough: bool) -> View:
        """Raises `RedisFailure` if nobody could say. A `thorough` one waits for every witness."""
        raise NotImplementedError

    def objection(self) -> str | None:
        """Why no grant may be made just now."""
        return None

    def tick(self, elapsed: float) -> None:
        """For a topology with connections of its own."""

    def close(self) -> None:
        """For a topology with connections of its own."""


async def canvass(
    questions: Mapping[Address, asyncio.Future[Any]], patience: float, *, thorough: bool
) -> dict[Address, Any]:
    """The answers of a majority and those soon after, so that a silent server delays nobody."""
    waiting, answered = set(questions.values()), 0
    failure = RedisFailure(
        "no answer from " + ", ".join(f"{host}:{port}" for host, port in questions)
    )
    while waiting:
        done, waiting = await asyncio.wait(
            waiting, timeout=patience, return_when=asyncio.FIRST_COMPLETED
        )
        if not done:
            break
        for question in done:
            if isinstance(question.result(), RedisFailure):
                failure = question.result()
            else:
                answered += 1
        if 2 * answered > len(questions) and not thorough:
            patience = _GRACE
    answers = {
        asked: question.result()
        for asked, question in questions.items()
        if question.done() and not isinstance(question.result(), RedisFailure)
    }
    if not answers:
        raise failure
    return answers

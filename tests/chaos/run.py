"""One run: start everything, deal out faults, let it settle, and look at what is left."""

import asyncio
import itertools
import random
import shutil
import traceback
from contextlib import AsyncExitStack, suppress
from time import monotonic

from tests.chaos.crew import Member
from tests.chaos.history import NAMES, PERMITS, WATCHDOG, Fault, History, Journal
from tests.chaos.stages import STAGES

WORKERS = 4
FINISH_WITHIN = 30
DRAIN_WITHIN = 6


async def run(topology, seconds, seed, directory, program=("tests.chaos.worker",)):
    """Record a history in `directory` and return it. A seed fixes the choices, not the timing."""
    async with AsyncExitStack() as stack:
        journal = Journal(directory / "run.jsonl")
        stack.callback(journal.close)
        stage = STAGES[topology]()
        stack.callback(stage.group.close)
        crew = [Member(number, stage, directory, seed, program) for number in range(WORKERS)]
        for member in crew:
            stack.push_async_callback(member.close)
        try:
            await together(member.start() for member in crew)
            end = monotonic() + seconds
            lanes = [trouble_worker(member, seed, end, journal) for member in crew]
            await together([*lanes, trouble_servers(stage, seed, end, journal)])
            await settle(stage, crew, journal)
        except Exception:
            journal.write(error=f"the run could not go on: {traceback.format_exc()}")
        for server in stage.servers:
            with suppress(FileNotFoundError):
                shutil.copy(server.directory / "log", directory / f"server-{server.port}.log")
    return History.read(directory)


async def together(coroutines):
    async with asyncio.TaskGroup() as group:
        for coroutine in coroutines:
            group.create_task(coroutine)


def deal(cards, rng):
    """Every card once before any comes again, so that a short run meets many."""
    while True:
        yield from rng.sample(cards, len(cards))


async def trouble_worker(member, seed, end, journal):
    rng = random.Random(f"{seed}/{member.number}")
    for inflict in deal(member.faults(), rng):
        await asyncio.sleep(min(rng.uniform(0.2, 4), end - monotonic()))
        if monotonic() >= end:
            return
        fault = Fault(inflict.__name__, monotonic(), worker=member.number)
        await inflict(rng)
        fault.end = monotonic()
        journal.write(fault=fault)


async def trouble_servers(stage, seed, end, journal):
    """One at a time, each on a whole deployment: that is what the safety model covers."""
    rng = random.Random(f"{seed}/servers")
    upsets = deal(stage.upsets(), rng)
    rounds = zip(upsets, deal(stage.upheavals(), rng), upsets, strict=True)

    def inflict_and_heal(inflict):
        masters = set(stage.group.masters())
        fault = Fault(inflict.__name__, monotonic())
        try:
            inflict(rng, fault)
            stage.heal()
            fault.failover = set(stage.group.masters()) != masters
        finally:
            fault.end = monotonic()
            journal.write(fault=fault)

    for number, inflict in enumerate(itertools.chain.from_iterable(rounds)):
        await asyncio.sleep(rng.uniform(1.1, 2))  # clients count the replicas once a second
        if monotonic() >= end and number > 1:  # however slow the machine, one master is replaced
            return
        await uninterrupted(asyncio.to_thread(inflict_and_heal, inflict))


async def uninterrupted(work):
    """A thread can't be cancelled, and must not start a server after the clean-up."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.shield(task)
    finally:
        await asyncio.wait([task])


async def settle(stage, crew, journal):
    # A dead holder's permit is purged by the first caller after it has expired.
    await asyncio.sleep(WATCHDOG)
    async with asyncio.timeout(FINISH_WITHIN):
        await together(member.finish() for member in crew)
    # The clients are still open, so a leaked lock is still renewed and can't slip away.
    give_up = monotonic() + DRAIN_WITHIN
    while (found := await asyncio.to_thread(leftovers, stage)) and monotonic() < give_up:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    for leftover in found:
        journal.write(leftover=leftover)
    async with asyncio.timeout(FINISH_WITHIN):
        await together(member.leave() for member in crew)


def leftovers(stage):
    found = []
    for master in stage.group.masters():
        for key in map(bytes.decode, master.admin.keys()):
            if key in NAMES["semaphore"]:
                if (free := int(master.admin.get(key))) != PERMITS:
                    found.append(f"{free} of {PERMITS} permits free in {key}")
            elif not key.startswith("redisson_lock_token:"):
                found.append(f"the key {key}, with a TTL of {master.admin.pttl(key)} ms")
        channels = master.admin.pubsub_channels("redisson*")
        found += [f"a subscription to {channel.decode()}" for channel in channels]
    return found

"""Short chaos runs on real servers. A failed one leaves its history in pytest's directory."""

import sys

import pytest

from tests.chaos.checker import check
from tests.chaos.history import NAMES
from tests.chaos.run import run
from tests.chaos.stages import STAGES
from tests.chaos.summary import summarise

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs 127.0.0.2 and up")


@pytest.mark.parametrize("topology", STAGES)
async def test_every_invariant_holds_under_faults(topology, tmp_path):
    history = await run(topology, 6, 1, tmp_path)
    verdict = check(history)
    assert not verdict.violations, f"in {tmp_path}\n{summarise(history, verdict)}"
    assert {attempt.kind for attempt in history.attempts if attempt.got} == set(NAMES)
    assert any(fault.worker is not None for fault in history.faults)
    assert any(fault.failover or topology == "standalone" for fault in history.faults)


async def caught(breakage, seconds, directory):
    program = "tests.chaos.broken", breakage
    return check(await run("standalone", seconds, 1, directory, program))


async def test_locks_that_do_not_exclude_other_processes_are_caught(tmp_path):
    verdict = await caught("private-keys", 3, tmp_path)
    assert {"exclusion", "leftovers"} <= verdict.broken


async def test_holders_that_never_learn_of_loss_are_caught(tmp_path):
    verdict = await caught("oblivious", 5, tmp_path)
    assert "exclusion" in verdict.broken

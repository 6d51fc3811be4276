"""Small made-up histories: for each invariant, some that break it and some that nearly do."""

import pytest

from tests.chaos.checker import check
from tests.chaos.history import WATCHDOG, Attempt, Fault, History, Journal, Risk


def hold(got, seen, kind="plain", **fields):
    usual = {"id": f"{kind}@{got}", "worker": 0, "names": ["x"], "asked": got - 0.01}
    ending = {"ended": seen, "outcome": "released"}
    return Attempt(kind=kind, got=got, seen=seen, **usual | ending | fields)


def restart(at, name="x"):
    return Fault("restart_empty", at, at + 0.1, risk=Risk.wipe([name], at))


def failover(start, until):
    return Fault("failover_on_request", start, until, risk=Risk(["x"], start, start, until))


def judge(*records):
    attempts = [record for record in records if isinstance(record, Attempt)]
    return check(History(attempts, [record for record in records if isinstance(record, Fault)]))


def permits(count):
    return [hold(10 + number / 10, 11, "semaphore") for number in range(count)]


def fair(first, second, *, queue=("first", "second"), second_asked=10.2, wait=None):
    return [
        hold(10, 11, "fair", queue=(10.5, list(queue))),
        hold(first, first + 0.1, "fair", id="first", asked=10.1, wait=wait),
        hold(second, second + 0.1, "fair", id="second", asked=second_asked, worker=1),
    ]


def fenced(first, second):
    """The first holder stalls, and writes after the second has."""
    stalled = hold(10, 10.1, "fenced", token=first, wrote=14)
    return [stalled, hold(13, 13.1, "fenced", token=second, wrote=13.1)]


SOUND = {
    "one after another": [hold(10, 11), hold(11, 12)],
    "passed after its wait": fair(12, 11, wait=0.8),
    "other names": [hold(10, 12), hold(11, 12, names=["y"])],
    "lost before first seen": [hold(10, 12), hold(11, None, outcome=None)],
    "readers together": [hold(10, 12, "read"), hold(11, 12, "read")],
    "a downgrade": [hold(10, 12, "write", id="w"), hold(11, 13, "read", under="w")],
    "every permit taken": permits(3),
    "in fair order": fair(11, 12),
    "passed while paused": [*fair(12, 11), Fault("pause_worker", 10.6, 11.9, worker=0)],
    "a stale ticket": fair(12, 9, second_asked=8.9),
    "rising tokens": fenced(1, 2),
    "a reported loss": [hold(10, 13, saw_loss=True, outcome="lost")],
    "lost in a restart": [hold(10, 10.5, outcome="lost"), restart(10.2)],
    "no progress in an outage": [hold(10, 11), hold(40, 41), Fault("failover_by_crash", 12, 39)],
}

BROKEN = {
    "two holders": ({"exclusion"}, [hold(10, 12), hold(11, 11.1)]),
    "a multi-lock's member": (
        {"exclusion"},
        [hold(10, 12, "multi", names=["y", "x"]), hold(11, 12)],
    ),
    "a writer beside a reader": ({"exclusion"}, [hold(10, 12, "read"), hold(11, 12, "write")]),
    "a reader beside a writer": ({"exclusion"}, [hold(10, 12, "write"), hold(11, 12, "read")]),
    "a permit too many": ({"exclusion"}, permits(4)),
    "a restart before both": ({"exclusion"}, [restart(9.9), hold(10, 11), hold(10.5, 11)]),
    "a restart after both": ({"exclusion"}, [hold(10, 11), hold(10.5, 11), restart(10.6)]),
    "a restart elsewhere": ({"exclusion"}, [hold(10, 11), restart(10.2, "y"), hold(10.5, 11)]),
    "past the failover bound": ({"exclusion"}, [failover(9, 9.9), hold(10, 11), hold(10.5, 11)]),
    "granted before a failover": (
        {"exclusion"},
        [hold(10, 13), failover(11, 11.2), hold(11.5, 12)],
    ),
    "a failover that lost nothing": (
        {"exclusion"},
        [hold(10, 11), Fault("failover_graceful", 10.1, 10.4, failover=True), hold(10.5, 11)],
    ),
    "holding on after a restart": (
        {"exclusion", "loss"},
        [hold(10, 11.1 + WATCHDOG), restart(11), hold(11.5, 12)],
    ),
    "a silent loss": ({"loss"}, [hold(10, 13, saw_loss=True)]),
    "lost for no cause": ({"durability"}, [hold(10, 10.5, outcome="lost")]),
    "a falling token": ({"tokens"}, fenced(2, 1)),
    "a falling token after a restart": ({"tokens"}, [*fenced(2, 1), restart(11)]),
    "a repeated token": ({"tokens", "resource"}, fenced(1, 1)),
    "out of fair order": ({"order"}, fair(12, 11)),
    "passed within its wait": ({"order"}, fair(12, 11, wait=1)),
    "a newcomer barges": ({"order"}, fair(12, 11, queue=["first"], second_asked=10.9)),
    "a name stalls": ({"progress"}, [hold(10, 11), hold(40, 41)]),
    "a waiter starves": ({"progress"}, [hold(50, 51, asked=10)]),
    "nothing happens": ({"progress"}, []),
}

EXCUSED = {
    "a restart": [hold(10, 11), restart(10.2), hold(10.5, 12)],
    "a grant on a demoted master": [failover(9.9, 10.6), hold(10, 11), hold(10.5, 12)],
    "a renewal on a demoted master": [hold(8, 11), failover(9, 9.8), hold(10.5, 12)],
    "permits in a restart": [*permits(3), restart(10.3), hold(10.5, 12, "semaphore")],
}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_history_passes(case):
    verdict = judge(*SOUND[case])
    assert (verdict.violations, verdict.excused) == ([], [])


@pytest.mark.parametrize("case", BROKEN)
def test_a_broken_history_is_caught(case):
    invariants, records = BROKEN[case]
    assert judge(*records).broken == invariants


@pytest.mark.parametrize("case", EXCUSED)
def test_an_overlap_after_a_loss_of_data_is_measured(case):
    verdict = judge(*EXCUSED[case])
    assert (verdict.violations, verdict.excused) == ([], [0.5])


def test_the_resource_refuses_a_late_write():
    verdict = judge(*fenced(1, 2))
    assert (verdict.updates, verdict.fenced_off) == (1, 1)


def test_errors_and_leftovers_survive_a_journal_that_was_cut_short(tmp_path):
    journal = Journal(tmp_path / "worker.jsonl")
    journal.write(id="a", worker=0, kind="plain", names=["x"], asked=10)
    journal.write(id="a", got=11)
    journal.write(fault=restart(12))
    journal.write(error="a callback raised")
    journal.write(leftover="the key x")
    journal.close()
    with open(tmp_path / "worker.jsonl", "a") as file:
        file.write('{"id": "a", "se')
    history = History.read(tmp_path)
    assert history.faults == [restart(12)]
    assert check(history).broken == {"errors", "leftovers"}

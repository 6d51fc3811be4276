"""Judges a history. Each check is a sweep in time order, so a long run costs little more."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from math import inf

from tests.chaos.history import PERMITS, WATCHDOG

STALL = 15.0
"""Seconds of healthy servers without progress. Several dead holders in a row take less."""
AFTERMATH = 1.0
"""How long after a fault a client may still be finding out that a connection is dead."""
KEEP_ORDER = {"cancel_tasks", "cut", "flush_scripts", "kill_connections", "kill_worker"}
KEEP_ORDER |= {"lose_reply", "move_slot", "restart_sentinel"}
"""The faults that can neither silence a fair waiter for long nor undo its grant."""


@dataclass
class Verdict:
    violations: list[tuple[str, str]] = field(default_factory=list)
    """The invariant, and what broke it."""
    excused: list[float] = field(default_factory=list)
    """The length of each overlap that a loss of data explains."""
    updates: int = 0
    fenced_off: int = 0
    fair_pairs: int = 0
    longest_stall: float = 0.0

    @property
    def broken(self):
        return {invariant for invariant, _ in self.violations}


def check(history):
    return Checker(history).verdict


class Spans:
    """The union of some stretches of time."""

    def __init__(self, spans):
        self._starts, self._ends = [], []
        for start, end in sorted(spans):
            if self._ends and start <= self._ends[-1]:
                self._ends[-1] = max(self._ends[-1], end)
            else:
                self._starts.append(start)
                self._ends.append(end)

    def within(self, start, end):
        """How much of that time they cover."""
        near = range(bisect_left(self._ends, start), bisect_left(self._starts, end))
        return sum(min(end, self._ends[i]) - max(start, self._starts[i]) for i in near)


class Checker:
    def __init__(self, history):
        self.verdict = Verdict()
        self._history = history
        self._holds = sorted((a for a in history.attempts if a.got), key=lambda hold: hold.got)
        self._risks = [fault.risk for fault in history.faults if fault.risk]
        self._risks.sort(key=lambda risk: risk.until)
        self._outages = Spans((f.start, f.end) for f in history.faults if f.worker is None)
        harsh = [fault for fault in history.faults if fault.type not in KEEP_ORDER]
        self._disturbed = {
            worker: Spans((f.start, f.end + AFTERMATH) for f in harsh if f.worker in (None, worker))
            for worker in {attempt.worker for attempt in history.attempts}
        }
        self.verdict.violations += [("errors", error) for error in history.errors]
        self.verdict.violations += [("leftovers", what) for what in history.leftovers]
        self._check_losses()
        self._check_waits()
        by_name = defaultdict(list)
        for hold in self._holds:
            for name in hold.names:
                by_name[name].append(hold)
        for name, holds in by_name.items():
            self._check_exclusion(name, holds)
            self._check_progress(name, holds)
            if "fenced" in holds[0].kind:
                self._check_tokens(name, holds)
                self._check_resource(holds)
            if "fair" in holds[0].kind:
                self._check_order(holds)

    def _fail(self, invariant, what, *attempts):
        self.verdict.violations.append((invariant, "\n    ".join([what, *map(str, attempts)])))

    def _risks_to(self, hold, name, moment):
        """The losses of data by that moment that can have taken its grant or a renewal."""
        first = bisect_left(self._risks, hold.asked, key=lambda risk: risk.until)
        last = bisect_right(self._risks, moment, key=lambda risk: risk.at)
        return [risk for risk in self._risks[first:last] if name in risk.names]

    def _forgotten(self, hold, name, moment):
        """Whether Redis can have had no record of it then, and its holder stopped within a TTL."""
        return any(
            (hold.seen or 0) <= risk.until + WATCHDOG
            # If only a renewal was lost, the one before it still had over half of its time to run.
            and (hold.got >= risk.since or moment >= risk.since + WATCHDOG / 2)
            for risk in self._risks_to(hold, name, moment)
        )

    def _check_exclusion(self, name, holds):
        """A hold counts from when it was returned until its holder last saw it stand."""
        standing = []
        for hold in holds:
            if hold.seen is None:
                continue
            standing = [other for other in standing if other.seen > hold.got]
            rivals = [other for other in standing if excludes(other, hold)]
            standing.append(hold)
            room = PERMITS if hold.kind == "semaphore" else 1
            if len(rivals) < room:
                continue
            known = [other for other in rivals if not self._forgotten(other, name, hold.got)]
            if len(known) < room or self._forgotten(hold, name, hold.got):
                crowded_until = sorted(other.seen for other in rivals)[-room]
                self.verdict.excused.append(min(hold.seen, crowded_until) - hold.got)
            else:
                self._fail("exclusion", f"too many holders of {name}", *rivals, hold)

    def _check_losses(self):
        for hold in self._holds:
            if hold.saw_loss and hold.outcome == "released":
                self._fail("loss", "a lost hold was released without an error", hold)
            for name in hold.names:
                for risk in self._risks_to(hold, name, (hold.seen or 0) - WATCHDOG):
                    if risk.since == 0 and hold.got < risk.at:
                        self._fail("loss", "a hold outlived its server's data by a TTL", hold)
            early = hold.outcome == "lost" and hold.ended < hold.asked + 0.9 * hold.ttl - 0.01
            if early and not any(self._forgotten(hold, name, hold.ended) for name in hold.names):
                self._fail("durability", "lost within its TTL, though no data was", hold)

    def _check_tokens(self, name, holds):
        highest = holds[0]
        for hold in holds[1:]:
            if hold.token > highest.token:
                highest = hold
            elif hold.asked > highest.got or (
                hold.seen and not any(self._forgotten(h, name, hold.got) for h in (hold, highest))
            ):
                self._fail("tokens", "a later hold has no higher token", highest, hold)

    def _check_resource(self, holds):
        """Replay the reads and writes on a counter that refuses tokens below the highest seen."""
        steps = [(hold.got, False, hold) for hold in holds]
        steps += [(hold.wrote, True, hold) for hold in holds if hold.wrote]
        fence, value, read = -inf, 0, {}
        for _, writing, hold in sorted(steps, key=lambda step: step[:2]):
            if hold.token < fence:
                self.verdict.fenced_off += writing
                continue
            fence = hold.token
            if not writing:
                read[hold.id] = value
                continue
            if read[hold.id] != value:
                self._fail("resource", "the fenced resource lost an update", hold)
            value = read[hold.id] + 1
            self.verdict.updates += 1

    def _check_order(self, holds):
        """Nobody passes a waiter that was seen in the queue, unless a fault cost it its place."""
        places = {hold.id: place for place, hold in enumerate(holds)}
        for witness, holder in enumerate(holds):
            moment, ids = holder.queue or (0, [])
            # A request that lands late can list a caller that has been and gone.
            queue = [holds[places[id]] for id in ids if places.get(id, 0) > witness]
            for position, waiter in enumerate(queue):
                # A short lease can lapse before its task runs, which then queues again.
                if waiter.lease or self._disturbed[waiter.worker].within(waiter.asked, waiter.got):
                    continue
                behind = queue[position + 1 :]
                newcomers = [h for h in holds[witness : places[waiter.id]] if h.asked > moment]
                self.verdict.fair_pairs += len(behind)
                # Its place ends with its wait, though a last try that is resent can still win.
                place_ends = inf if waiter.wait is None else waiter.asked + waiter.wait
                for other in behind + newcomers:
                    if other.got < min(waiter.got, place_ends):
                        self._fail("order", "a fair waiter was passed", waiter, other)

    def _check_progress(self, name, holds):
        start, end = self._holds[0].got, self._holds[-1].got
        for before, after in pairwise([start, *(hold.got for hold in holds), end]):
            stall = after - before - self._outages.within(before, after)
            self.verdict.longest_stall = max(self.verdict.longest_stall, stall)
            if stall > STALL:
                self._fail("progress", f"nobody got {name} from {before:.3f} to {after:.3f}")

    def _check_waits(self):
        if not self._holds:
            self._fail("progress", "nobody got any lock")
        for attempt in self._history.attempts:
            start, end = attempt.asked, attempt.got or attempt.ended or attempt.asked
            if end - start - self._outages.within(start, end) > 2 * STALL:
                self._fail("progress", "a waiter starved", attempt)


def excludes(first, second):
    both_read = first.kind == second.kind == "read"
    return not both_read and second.under != first.id

"""What a run records. Times are `time.monotonic()`, which all processes of a machine share."""

import json
import os
from dataclasses import asdict, dataclass, field
from math import inf
from pathlib import Path

WATCHDOG = 2.0
"""No lease in a run is longer."""
PERMITS = 3
NAMES = {
    "plain": ["stock:a", "stock:b", "stock:c"],
    "multi": ["stock:a", "stock:b", "stock:c"],
    "fenced": ["account"],
    "fair": ["queue"],
    "fair+fenced": ["ledger"],
    "read": ["catalogue"],
    "write": ["catalogue"],
    "semaphore": ["pool"],
}
ALL_NAMES = sorted({name for names in NAMES.values() for name in names})


@dataclass(slots=True)
class Attempt:
    """One call for a lock. A time stays `None` if it never came, or the worker was killed."""

    id: str
    worker: int
    kind: str
    names: list[str]
    asked: float
    wait: float | None = None
    lease: float | None = None
    under: str | None = None
    """For a read, the same task's write."""
    got: float | None = None
    seen: float | None = None
    """The last moment at which `hold.lost` was false."""
    saw_loss: bool = False
    ended: float | None = None
    outcome: str | None = None
    """released, busy, lost, unavailable, cancelled or error."""
    reason: str = ""
    token: int | None = None
    wrote: float | None = None
    """When it wrote back, unchecked, what it had read from the fenced resource at `got`."""
    queue: tuple[float, list[str]] | None = None
    """A moment, and the attempts that `info` had listed as waiting by then."""

    @property
    def ttl(self):
        return self.lease or WATCHDOG


@dataclass(slots=True)
class Risk:
    """From `at` on, Redis may lack what was written to these names from `since` to `until`."""

    names: list[str]
    at: float
    since: float
    until: float

    @classmethod
    def wipe(cls, names, at):
        return cls(names, at, since=0, until=at)


@dataclass(slots=True)
class Fault:
    type: str
    start: float
    end: float = inf
    worker: int | None = None
    """`None` for a fault of the servers."""
    failover: bool = False
    risk: Risk | None = None


@dataclass
class History:
    attempts: list[Attempt] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)

    @classmethod
    def read(cls, directory):
        history, attempts = cls(), {}
        for path in sorted(Path(directory).glob("*.jsonl")):
            # What follows the last newline was cut short by a kill.
            for record in map(json.loads, path.read_text().split("\n")[:-1]):
                if "id" in record:
                    attempts.setdefault(record["id"], {}).update(record)
                elif fault := record.get("fault"):
                    risk = fault.pop("risk")
                    history.faults.append(Fault(**fault, risk=risk and Risk(**risk)))
                elif "error" in record:
                    history.errors.append(record["error"])
                else:
                    history.leftovers.append(record["leftover"])
        history.attempts = [Attempt(**fields) for fields in attempts.values()]
        return history


class Journal:
    """One process's part of the history. It is unbuffered, so that a kill loses nothing."""

    def __init__(self, path):
        self._file = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND)

    def write(self, **record):
        os.write(self._file, json.dumps(record, default=asdict).encode() + b"\n")

    def close(self):
        os.close(self._file)

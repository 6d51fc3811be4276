"""Locks as text and as JSON. Nothing from Redis is read as markup or sent raw to a terminal."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from time import monotonic
from typing import Any, NamedTuple

from rich.cells import cell_len
from rich.console import Console
from rich.progress import Progress

from leaselock import LockInfo, Party

# One very long name should not push every other row's columns off the screen.
_WIDEST_COLUMN = 48
_LOG_PROGRESS_EVERY = 1.0


class Report(NamedTuple):
    """Made on demand, since only one form is wanted and either may be large."""

    lines: Callable[[], list[str]]
    data: Callable[[], object]

    def text(self, as_json: bool) -> str:
        return json.dumps(self.data()) if as_json else "\n".join(self.lines())


def printable(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def say(message: str) -> None:
    print(f"leaselock: {printable(message)}", file=sys.stderr, flush=True)


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned by hand, because a rich table takes minutes over 100,000 rows."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(cell_len, each)), _WIDEST_COLUMN) for each in zip(*cells, strict=True)]
    return [
        "  ".join(
            cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True)
        ).rstrip()
        for row in cells
    ]


@contextmanager
def progress(*, shown: bool) -> Iterator[Callable[[float, int], None]]:
    """On stderr: a bar in a terminal, and elsewhere a line for each second that a search takes."""
    on_terminal, logged = sys.stderr.isatty(), monotonic()
    bar = Progress(console=Console(stderr=True), transient=True)
    task = bar.add_task("Scanning", total=1)

    def advance(done: float, found: int) -> None:
        nonlocal logged
        bar.update(task, completed=done, description=f"Scanning, {found:,} found")
        if shown and not on_terminal and monotonic() - logged > _LOG_PROGRESS_EVERY:
            logged = monotonic()
            say(f"scanned {done:.0%}, {found:,} found")

    if shown and on_terminal:
        with bar:
            yield advance
    else:
        yield advance


def many_locks(infos: list[LockInfo]) -> Report:
    def lines() -> list[str]:
        if not infos:
            return ["No locks are held."]
        heading = "NAME", "KIND", "TTL", "HELD", "WAITING", "HOLDER"
        return columns([heading, *map(_summary, infos)])

    return Report(lines, lambda: [lock_data(info) for info in infos])


def one_lock(info: LockInfo) -> Report:
    rows = [("Name", info.name), ("Kind", _kind(info))]
    if info.ttl is not None:
        rows.append(("TTL", _span(info.ttl)))
    rows += [("Holder", _details(holder)) for holder in info.holders]
    if not info.holders:
        other = "another library's lock, or other data" if info.kind == "set-nx" else "nobody"
        rows.append(("Holder", other))
    rows += [("Waiter", _details(waiter)) for waiter in info.waiters]
    return Report(lambda: columns(rows), lambda: lock_data(info))


def failure(message: str) -> Report:
    return Report(lambda: [printable(message)], lambda: {"error": message})


def lock_data(info: LockInfo) -> dict[str, Any]:
    return {
        "name": info.name,
        "kind": info.kind,
        "ttl": info.ttl,
        "permits": info.permits,
        "holders": [_party_data(holder) for holder in info.holders],
        "waiters": [_party_data(waiter) for waiter in info.waiters],
    }


def _party_data(party: Party) -> dict[str, Any]:
    return {
        "id": party.id,
        "host": party.host,
        "pid": party.pid,
        "task": party.task,
        "since": party.since and party.since.isoformat(),
        "count": party.count,
    }


def _summary(info: LockInfo) -> tuple[str, ...]:
    first, others = info.holders[0], len(info.holders) - 1
    holder = _who(first) + (f" and {others} more" if others else "")
    waiting = str(len(info.waiters))
    return info.name, _kind(info), _span(info.ttl or 0), _age(first) or "-", waiting, holder


def _kind(info: LockInfo) -> str:
    return info.kind if info.permits is None else f"semaphore {len(info.holders)}/{info.permits}"


def _who(party: Party) -> str:
    if party.host is None:
        return party.id
    process = f"{party.host} pid {party.pid}"
    return process if party.task is None else f"{process} task {party.task}"


def _details(party: Party) -> str:
    age = f", for {_age(party)}" if party.since else ""
    return _who(party) + age + (f", {party.count} deep" if party.count > 1 else "")


def _age(party: Party) -> str | None:
    return _span((datetime.now(UTC) - party.since).total_seconds()) if party.since else None


def _span(seconds: float) -> str:
    if seconds < 60:
        return f"{max(seconds, 0):.1f}s"
    hours, minutes = divmod(int(seconds) // 60, 60)
    return f"{hours}h{minutes:02}m" if hours else f"{minutes}m{int(seconds) % 60:02}s"

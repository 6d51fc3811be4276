"""A run's figures, in a few lines."""

from collections import Counter

_VIOLATIONS_SHOWN = 10


def tally(words):
    counts = Counter(words)
    parts = ", ".join(f"{word.replace('_', ' ')} {count:,}" for word, count in counts.most_common())
    return f"{counts.total():,}" + (f" ({parts})" if parts else "")


def summarise(history, verdict):
    holds = [attempt for attempt in history.attempts if attempt.got]
    refused = [a.outcome for a in history.attempts if a.outcome and not a.got]
    excused = verdict.excused
    lengths = f", {sum(excused):.3f} s in all, longest {max(excused):.3f} s" if excused else ""
    rows = {
        "holds": tally(hold.kind for hold in holds),
        "not granted": tally(refused),
        "faults": tally(fault.type for fault in history.faults),
        "failovers": tally(fault.type for fault in history.faults if fault.failover),
        "losses": tally(
            "lease" if hold.lease else "watchdog" for hold in holds if hold.outcome == "lost"
        ),
        "fenced writes": f"{verdict.updates:,} accepted, {verdict.fenced_off:,} refused as late",
        "fair order": f"{verdict.fair_pairs:,} pairs of waiters compared",
        "longest stall": f"{verdict.longest_stall:.1f} s for one name, with the servers whole",
        "excused overlaps": f"{len(excused):,}{lengths}",
        "violations": tally(invariant for invariant, _ in verdict.violations),
    }
    lines = [f"  {label:<17}{figure}" for label, figure in rows.items()]
    lines += [f"  {name}: {what}" for name, what in verdict.violations[:_VIOLATIONS_SHOWN]]
    return "\n".join(lines)

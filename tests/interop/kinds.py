"""The kinds of lock that both languages have, under the driver's names for them."""

import pytest

EXCLUSIVE = ["plain", "fair", "fenced", "write", "semaphore"]
RIVALS = [*((kind, kind) for kind in EXCLUSIVE), ("read", "write"), ("write", "read")]

each_pair_of_rivals = pytest.mark.parametrize(("holding", "wanting"), RIVALS)


def handle(locks, kind, name, **options):
    if kind == "semaphore":
        return locks.semaphore(name, 1, **options)
    if kind in ("read", "write"):
        return getattr(locks.read_write_lock(name, **options), kind)
    return locks.lock(name, fair=kind == "fair", fenced=kind == "fenced", **options)

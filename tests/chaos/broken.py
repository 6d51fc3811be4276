"""Workers whose lock is really broken, to show that a run can fail."""

import os
import sys
from functools import partial

from leaselock import Hold, LockClient
from tests.chaos import worker


def private_keys():
    """Each process locks keys of its own, so none excludes another."""
    return partial(LockClient, prefix=f"{os.getpid()}:")


def oblivious():
    """A holder never learns that its lock has gone, as with a bare SET NX."""
    Hold.lost = False
    return LockClient


if __name__ == "__main__":
    worker.main({"private-keys": private_keys, "oblivious": oblivious}[sys.argv[1]]())

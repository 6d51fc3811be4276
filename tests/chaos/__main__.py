"""Contend for every kind of lock under faults, on throwaway servers, and check the history."""

import argparse
import asyncio
import random
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tests.chaos.checker import check
from tests.chaos.run import run
from tests.chaos.stages import STAGES
from tests.chaos.summary import summarise


def duration(text):
    if not 0 < (seconds := float(text)) <= 86_400:
        raise argparse.ArgumentTypeError("must be above 0 and at most a day")
    return seconds


def passes(topology, seconds, seed):
    directory = Path(tempfile.mkdtemp(prefix=f"leaselock-chaos-{topology}-"))
    print(f"{topology}: {seconds:g} s of faults, seed {seed}", flush=True)
    try:
        history = asyncio.run(run(topology, seconds, seed, directory))
    except KeyboardInterrupt:
        sys.exit(f"Stopped. The history so far is kept in {directory}")
    verdict = check(history)
    print(summarise(history, verdict), flush=True)
    if verdict.violations:
        print(f"  The history and the logs are kept in {directory}")
    else:
        shutil.rmtree(directory)
    return not verdict.violations


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--topology", choices=[*STAGES, "all"], default="all")
    parser.add_argument("--seconds", type=duration, default=20, help="for each topology")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("the proxies listen on 127.0.0.2 and up, which needs Linux")
    # asyncio turns SIGINT into a cancellation, which cleans up. A background job ignores it.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    topologies = STAGES if options.topology == "all" else [options.topology]
    results = [passes(topology, options.seconds, options.seed) for topology in topologies]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())

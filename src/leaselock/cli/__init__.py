"""The `leaselock` command. It needs the `cli` extra."""

import sys
from importlib.util import find_spec


def main() -> None:
    if not (find_spec("typer") and find_spec("rich")):
        sys.exit('The leaselock command needs the cli extra. In a clone: pip install ".[cli]"')
    from leaselock.cli._commands import start

    start()

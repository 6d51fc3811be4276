"""Java Redisson, in JVMs that are warmed up first."""

import subprocess
from contextlib import ExitStack, contextmanager
from time import monotonic

from benchmarks.contention import BUYERS, NAME, PROCESSES, STOCK
from benchmarks.throughput import SECONDS
from tests.interop.java import NEWEST, java_command

STYLES = ("threads", "async")


@contextmanager
def machines(url, count):
    command = [*java_command(NEWEST, "Bench"), url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with ExitStack() as stack:
        yield [stack.enter_context(subprocess.Popen(command, **pipes)) for _ in range(count)]


def _tell(jvms, line):
    for jvm in jvms:
        print(line, file=jvm.stdin)
    return [jvm.stdout.readline().strip() for jvm in jvms]


def wide(jvms, style, tasks, seconds=SECONDS * 2):
    return float(_tell(jvms, f"wide {style} {tasks} {round(seconds)}")[0])


def sale(jvms, style, server):
    server.admin.set(STOCK, PROCESSES * BUYERS)
    _tell(jvms, f"sale {style} {BUYERS} {NAME} {STOCK}")
    started = monotonic()
    assert _tell(jvms, "go") == ["done"] * PROCESSES
    seconds = monotonic() - started
    assert server.admin.get(STOCK) == b"0", "exclusion was broken"
    return PROCESSES * BUYERS / seconds

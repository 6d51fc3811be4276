"""Sharing the controlling terminal with a command in another process group."""

import os
import signal
from contextlib import suppress


def pass_terminal(source: int, destination: int) -> bool:
    """Put one process group in the foreground if the other is there, and say whether it was."""
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTOU])
    try:
        with suppress(OSError), open("/dev/tty", "rb", buffering=0) as terminal:
            if os.tcgetpgrp(terminal.fileno()) == source:
                os.tcsetpgrp(terminal.fileno(), destination)
                return True
        return False
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def suspend(*, whole_job: bool) -> None:
    """Stop as Ctrl-Z would, and return when the shell continues us."""
    handler = signal.signal(signal.SIGTSTP, signal.SIG_DFL)
    os.kill(0 if whole_job else os.getpid(), signal.SIGTSTP)
    signal.signal(signal.SIGTSTP, handler)

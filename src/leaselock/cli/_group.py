"""A command and everything that it starts, as one process group."""

import ctypes
import os
import signal
import subprocess
import sys
from contextlib import suppress

_PR_SET_CHILD_SUBREAPER = 36

# Its input ends without the second line only if we were killed, and then nothing renews the lock.
_GUARD = """
read group || exit
read finished && exit
kill -s TERM -- "-$group" || exit
kill -s CONT -- "-$group"
sleep "$1"
kill -s KILL -- "-$group"
"""


class Group:
    def __init__(self, command: list[str], environment: dict[str, str], grace: float) -> None:
        """If this process dies first, the group gets SIGTERM, and SIGKILL `grace` later."""
        self.status: int | None = None
        """Of the command itself, once it has ended: negative for a signal."""
        if sys.platform == "linux":
            # Orphans come to us. A container's init may never reap them, and a zombie looks alive.
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _GUARD, "leaselock-guard", f"{grace:f}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env={"PATH": os.defpath},
            start_new_session=True,
        )
        ignored_by_python = signal.SIGPIPE, signal.SIGXFSZ
        try:
            self.id = os.posix_spawnp(
                command[0], command, environment, setpgroup=0, setsigdef=ignored_by_python
            )
        except OSError:
            self._guard.communicate()
            raise
        assert self._guard.stdin is not None
        self._guard.stdin.write(b"%d\n" % self.id)

    @property
    def alive(self) -> bool:
        return self.status is None or self.send(0)

    def send(self, number: int) -> bool:
        """Signal every member, and say whether there are any."""
        try:
            os.killpg(self.id, number)
        except ProcessLookupError:
            return False
        except PermissionError:  # all that are left run as another user, as under sudo
            pass
        return True

    def reap(self) -> int | None:
        """Collect those that have ended. Returns the signal that stopped a member, if one did."""
        stopped_by = None
        with suppress(ChildProcessError):
            while (change := os.waitpid(-1, os.WNOHANG | os.WUNTRACED))[0]:
                pid, state = change
                if os.WIFSTOPPED(state):
                    stopped_by = os.WSTOPSIG(state)
                elif pid == self.id:
                    self.status = os.waitstatus_to_exitcode(state)
        return stopped_by

    def dismiss_guard(self) -> None:
        self._guard.communicate(b"finished\n")

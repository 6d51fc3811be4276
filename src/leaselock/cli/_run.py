"""Running a command for exactly as long as a lock is held.

The command has a process group of its own, so that all of it can be stopped. The terminal stays
with us until the command reaches for it, so a pipeline or a calling script still gets its Ctrl-C.
"""

import asyncio
import os
import shutil
import signal
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from time import monotonic
from typing import NoReturn

from leaselock import Hold, Lock, LockLostError, LockTimeoutError, LockUnavailableError
from leaselock.cli._group import Group
from leaselock.cli._output import say
from leaselock.cli._terminal import pass_terminal, suspend

LOST = 76
CANNOT_RUN = 126
NOT_FOUND = 127

_ENDING = "SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"
_PASSING = "SIGUSR1", "SIGUSR2", "SIGWINCH"
# Nothing announces the end of a process that is not our child.
_POLL = 0.1


def exit_with(status: int) -> NoReturn:
    """A negative status is a signal."""
    if status == -signal.SIGINT:  # a shell leaves its loop only if we die of it too
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    sys.exit(status if status >= 0 else 128 - status)


class Job:
    _group: Group
    _hold: Hold

    def __init__(self, command: list[str], *, grace: float, ttl: float, busy_status: int) -> None:
        self._command = command
        self._grace = grace
        self._ttl = ttl
        self._busy_status = busy_status
        self._ended_by: int | None = None
        self._kill_at: float | None = None
        self._changed = asyncio.Event()

    async def run_under(self, lock: Lock) -> int:
        program = self._command[0]
        if not shutil.which(program) and not (os.sep in program and os.path.lexists(program)):  # noqa: ASYNC240
            say(f"{program}: command not found")
            return NOT_FOUND
        try:
            self._hold = await self._acquire(lock)
        except LockTimeoutError as busy:
            if self._busy_status:  # cron mails whatever is printed
                say(str(busy))
            return self._busy_status
        except asyncio.CancelledError:
            if self._ended_by is None:
                raise
            return -self._ended_by
        status = await self._run_command()
        try:
            await self._hold.release()
        except LockLostError:
            return LOST
        except LockUnavailableError as error:
            say(f"{error}; it is left to expire")
        return status

    async def _acquire(self, lock: Lock) -> Hold:
        task = asyncio.current_task()
        assert task is not None
        task.set_name(f"run {os.path.basename(self._command[0])}")  # arguments may be secret

        waiting = True

        def end(number: int) -> None:
            """A running command decides what to make of it, and keeps the lock until it ends."""
            self._ended_by = number
            if waiting:
                task.cancel()
            else:
                self._forward(number)
                self._forward(signal.SIGCONT)

        _handle(_ENDING, end)
        try:
            return await lock.acquire()
        finally:
            waiting = False

    async def _run_command(self) -> int:
        environment = dict(os.environ)
        if self._hold.token is not None:
            environment["LEASELOCK_TOKEN"] = str(self._hold.token)
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._changed.set)
        # Before the command starts, since whoever sees it running may signal us at once.
        _handle(_PASSING, self._forward)
        _handle(["SIGTSTP"], lambda _: self._suspend(whole_job=False))
        try:
            # A renewed lock has two thirds of its TTL left when we die.
            self._group = Group(self._command, environment, min(self._grace, self._ttl / 2))
        except OSError as error:
            say(f"{self._command[0]}: {error.strerror}")
            return NOT_FOUND if isinstance(error, FileNotFoundError) else CANNOT_RUN
        watcher = asyncio.create_task(self._stop_if_lost())
        status = await self._supervise()
        watcher.cancel()
        self._group.dismiss_guard()
        pass_terminal(self._group.id, os.getpgrp())
        return status

    def _forward(self, number: int) -> None:
        if hasattr(self, "_group"):
            self._group.send(number)

    async def _supervise(self) -> int:
        """Returns when the command and all that it left in the background have ended."""
        group = self._group
        while True:
            self._changed.clear()
            if stopped_by := group.reap():
                self._on_stop(stopped_by)
            if group.status is not None:
                if not group.alive:
                    return group.status
                pass_terminal(group.id, os.getpgrp())
                if group.status < 0 or self._ended_by:
                    self._terminate()
            if self._kill_at is not None and monotonic() >= self._kill_at:
                group.send(signal.SIGKILL)
            with suppress(TimeoutError):
                await asyncio.wait_for(self._changed.wait(), _POLL)

    async def _stop_if_lost(self) -> None:
        await self._hold.wait_lost()
        self._terminate()

    def _terminate(self) -> None:
        if self._kill_at is None:
            self._kill_at = monotonic() + self._grace
            self._group.send(signal.SIGTERM)
            self._group.send(signal.SIGCONT)

    def _on_stop(self, number: int) -> None:
        ours, theirs = os.getpgrp(), self._group.id
        if number in (signal.SIGTTIN, signal.SIGTTOU):
            if pass_terminal(ours, theirs):
                self._group.send(signal.SIGCONT)
            else:
                self._suspend(whole_job=True)
        elif pass_terminal(theirs, ours):  # Ctrl-Z went to the command
            self._suspend(whole_job=True)

    def _suspend(self, *, whole_job: bool) -> None:
        """Nothing renews the lock while we are stopped, so none of the command may run."""
        self._group.send(signal.SIGSTOP)
        pass_terminal(self._group.id, os.getpgrp())
        suspend(whole_job=whole_job)
        if self._hold.lost:
            self._terminate()
        self._group.send(signal.SIGCONT)


def _handle(names: Iterable[str], handler: Callable[[int], object]) -> None:
    for number in (signal.Signals[name] for name in names):
        if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
            asyncio.get_running_loop().add_signal_handler(number, handler, number)

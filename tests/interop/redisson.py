"""A running Redisson, whose threads the tests command."""

import asyncio
import itertools
import json
import subprocess
import tempfile
import threading
from concurrent.futures import Future

from tests.interop.java import java_command
from tests.support.topologies import Cluster
from tests.support.waiting import eventually


class JavaError(Exception):
    """What a Java call threw."""


class Redisson:
    def __init__(self, version, deployment, watchdog=30, url=None):
        self.version = version
        self._numbers = itertools.count()
        self._pending = {}
        self._log = tempfile.NamedTemporaryFile("r")  # noqa: SIM115
        topology = "cluster" if isinstance(deployment, Cluster) else "standalone"
        java, *arguments = java_command(version, "Driver")
        arguments += [topology, url or deployment.spec["url"], str(round(watchdog * 1000))]
        with open(self._log.name, "a") as log:
            self._process = subprocess.Popen(
                # Full optimisation would only take the processor from the tests.
                [java, "-XX:TieredStopAtLevel=1", *arguments],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                encoding="utf-8",
                bufsize=1,
            )
        assert self._process.stdout.readline() == "ready\n", self.new_log()
        self._reader = threading.Thread(target=self._read_answers, daemon=True)
        self._reader.start()

    def thread(self, kind, name):
        return JavaThread(self, next(self._numbers), kind, name)

    def new_log(self):
        """The warnings and errors since the last call."""
        return self._log.read()

    def send(self, *words):
        number, answer = next(self._numbers), Future()
        answer.set_running_or_notify_cancel()
        self._pending[number] = answer
        self._process.stdin.write("\t".join(map(str, (number, *words))) + "\n")
        return asyncio.wrap_future(answer)

    def kill(self):
        self._process.kill()
        self._reader.join()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()
        self._process.communicate()
        self._log.close()

    def _read_answers(self):
        for line in self._process.stdout:
            number, outcome, value = line.split("\t", 2)
            answer = self._pending.pop(int(number))
            if outcome == "ok":
                answer.set_result(json.loads(value))
            else:
                answer.set_exception(JavaError(value))


class JavaThread:
    """One Java thread and one lock. Each call starts at once, and returns a future."""

    def __init__(self, redisson, number, kind, name):
        self._call = lambda command, *rest: redisson.send(number, command, kind, name, *rest)

    def lock(self):
        return self._call("lock")

    def lease(self, seconds):
        return self._call("lease", round(seconds * 1000))

    def lock_and_get_token(self):
        return self._call("lockAndGetToken")

    def try_lock(self, wait=0):
        return self._call("tryLock", round(wait * 1000))

    def unlock(self):
        return self._call("unlock")

    def force_unlock(self):
        return self._call("forceUnlock")

    def is_locked(self):
        return self._call("isLocked")

    def owner_id(self):
        return self._call("ownerId")

    def work(self, counter, hold):
        return self._call("work", counter, round(hold * 1000))

    def stop(self):
        return self._call("stop")

    def is_asleep(self):
        return self._call("asleep")

    async def asleep(self):
        await eventually(self.is_asleep)

"""A worker as the run sees it: its process, its own proxies, and what can befall them."""

import asyncio
import json
import signal
import sys
from asyncio.subprocess import PIPE
from contextlib import suppress
from math import ceil
from pathlib import Path

from tests.chaos.history import WATCHDOG
from tests.support.proxy import FaultProxy, _ClientSide

ROOT = Path(__file__).parents[2]


class Mirror(FaultProxy):
    """A proxy on its server's own port at another loopback address, as Sentinel's clients need."""

    async def listen(self, host):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _ClientSide(self), host, self.upstream_port)
        return self


class Member:
    def __init__(self, number, stage, directory, seed, program):
        self.number = number
        self._stage, self._directory, self._seed, self._program = stage, directory, seed, program
        self._host = f"127.0.0.{2 + number}"
        self._proxies = []
        self._process = None
        self._life = 0

    async def start(self):
        for server in self._stage.servers:
            self._proxies.append(await Mirror(server.port).listen(self._host))
        await self._spawn()

    async def finish(self):
        self._process.stdin.write(b"finish\n")
        await self._expect(b"finished\n")

    async def leave(self):
        self._process.stdin.close()
        if await self._process.wait():
            raise RuntimeError(f"worker {self.number} failed as it closed; see its log")

    async def close(self):
        if self._process is not None:
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.communicate()
        for proxy in self._proxies:
            await proxy.__aexit__()

    async def _spawn(self):
        self._life += 1
        stem = self._directory / f"worker-{self.number}"
        settings = {
            "path": f"{stem}-{self._life}.jsonl",
            "seed": self._seed,
            "worker": self.number,
            "life": self._life,
            "route": {"host": self._host, **self._stage.route},
        }
        command = sys.executable, "-m", *self._program, json.dumps(settings)
        with open(f"{stem}.log", "ab") as log:  # noqa: ASYNC230
            self._process = await asyncio.create_subprocess_exec(
                *command, stdin=PIPE, stdout=PIPE, stderr=log, cwd=ROOT
            )
        await self._expect(b"ready\n")

    async def _expect(self, word):
        if await self._process.stdout.readline() != word:
            raise RuntimeError(f"worker {self.number} died; see its log")

    # Faults

    def faults(self):
        """Each as many times as its weight."""
        network = [self.cut, self.delay, self.silence, self.refuse, self.lose_reply, self.send_late]
        return [self.kill_worker, self.pause_worker, *2 * [self.cancel_tasks, *network]]

    async def kill_worker(self, rng):
        self._process.kill()
        await self._process.communicate()
        await self._spawn()

    async def pause_worker(self, rng):
        self._process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(rng.uniform(0.1, 1.5 * WATCHDOG))
        self._process.send_signal(signal.SIGCONT)

    async def cancel_tasks(self, rng):
        self._process.stdin.write(b"cancel\n")

    async def cut(self, rng):
        for proxy in self._some_proxies(rng):
            proxy.cut()

    async def delay(self, rng):
        await self._set_for_a_while(rng, self._some_proxies(rng), "delay", rng.uniform(0.005, 0.3))

    async def silence(self, rng):
        await self._set_for_a_while(rng, self._some_proxies(rng), "silent", True)

    async def refuse(self, rng):
        proxies = self._some_proxies(rng)
        for proxy in proxies:
            proxy.cut()
        await self._set_for_a_while(rng, proxies, "refusing", True)

    async def lose_reply(self, rng):
        await self._spring(FaultProxy.drop_reply, cut=rng.random() < 0.7)

    async def send_late(self, rng):
        lateness = rng.uniform(0, 1)
        deliveries = await self._spring(FaultProxy.hold_request, cut=rng.random() < 0.7)
        await asyncio.sleep(lateness)
        for deliver in deliveries:
            with suppress(TimeoutError):  # its server may have gone meanwhile
                await asyncio.wait_for(deliver(), 0.5)

    def _some_proxies(self, rng):
        return rng.sample(self._proxies, ceil(len(self._proxies) / rng.choice([1, 2])))

    async def _set_for_a_while(self, rng, proxies, setting, value):
        for proxy in proxies:
            setattr(proxy, setting, value)
        await asyncio.sleep(rng.uniform(0.05, rng.choice([0.3, 1.3]) * WATCHDOG))
        for proxy in proxies:
            setattr(proxy, setting, 0)

    async def _spring(self, set_trap, *, cut):
        """Trap the next script on its way to any server."""
        traps = [set_trap(proxy, cut=cut) for proxy in self._proxies]
        sprung, _ = await asyncio.wait(traps, timeout=3, return_when=asyncio.FIRST_COMPLETED)
        for proxy in self._proxies:
            proxy.traps.clear()
        return [trap.result() for trap in sprung]

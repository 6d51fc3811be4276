import asyncio
import json
import os
import sys
from dataclasses import dataclass
from subprocess import PIPE

import pytest

from tests.support.servers import HOST
from tests.support.topologies import SERVICE

LEASELOCK = sys.executable, "-m", "leaselock.cli"


def url_of(deployment):
    if "url" in deployment.spec:
        return deployment.spec["url"]
    hosts = ",".join(f"{HOST}:{port}" for port in deployment.spec["sentinels"])
    return f"redis+sentinel://{hosts}/{SERVICE}"


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Command:
    """The real command, in a subprocess with no terminal."""

    def __init__(self, url):
        self.url = url
        self.started = []

    async def start(self, *arguments, before=()):
        process = await asyncio.create_subprocess_exec(
            *before,
            *LEASELOCK,
            *arguments,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            env={**os.environ, "REDIS_URL": self.url, "PYTHONUTF8": "1"},
            start_new_session=True,
        )
        self.started.append(process)
        return process

    async def finish(self, process, stdin=b""):
        """Its output ends only when every process that it started has ended too."""
        out, err = await asyncio.wait_for(process.communicate(stdin), 100)
        assert b"Traceback" not in err, err.decode()
        return Result(process.returncode, out.decode(), err.decode())

    async def __call__(self, *arguments, stdin=b""):
        return await self.finish(await self.start(*arguments), stdin)


@pytest.fixture
async def cli(standalone):
    command = Command(standalone.url)
    yield command
    for process in command.started:
        if process.returncode is None:
            process.kill()
            await process.communicate()


@pytest.fixture
def locks(connect, standalone):
    return connect(standalone.url)


@pytest.fixture(params=["standalone", "cluster", "sentinel"])
def deployment(request, cli):
    deployment = request.getfixturevalue(request.param)
    cli.url = url_of(deployment)
    return deployment

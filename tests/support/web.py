"""Web apps as real processes on free loopback ports, for the tests, the demo and the benchmarks.

`target` is "module:attribute". The keyword `env` adds to the process's environment.
"""

import os
import pkgutil
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.support.servers import HOST, free_port, wait_for

ROOT = Path(__file__).parents[2]


class WebServer:
    """Started at once, and ready when each worker has logged `ready`."""

    def __init__(self, arguments, port, *, ready, workers=1, env=None):
        self.port = port
        self.url = f"http://{HOST}:{port}"
        handle, path = tempfile.mkstemp(prefix="leaselock-", suffix=".log")
        self._log = Path(path)
        with open(handle, "wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", *arguments],
                cwd=ROOT,
                env=os.environ | (env or {}),
                stdout=log,
                stderr=log,
                process_group=0,  # so that `close` reaches the workers too
            )
        try:
            wait_for(lambda: self._count(ready) >= workers, "the app to start", timeout=60)
            wait_for(self._listens, f"the app to listen on port {port}")
        except BaseException:
            self.close()
            raise

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        """Shut down gracefully, as a deploy would."""
        self.process.terminate()
        self.process.wait(30)

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._log.unlink(missing_ok=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def _count(self, line):
        if self.process.poll() is not None:
            raise RuntimeError(f"the app exited:\n{self.log}")
        return self.log.count(line)

    def _listens(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0


def serve_uvicorn(target, *options, workers=1, env=None):
    port = free_port()
    arguments = ["-m", "uvicorn", target, f"--host={HOST}", f"--port={port}", "--no-access-log"]
    # On a busy machine a worker can be slower to start than uvicorn's health check allows.
    arguments += [f"--workers={workers}", "--timeout-worker-healthcheck=60", *options]
    ready = "Application startup complete"
    return WebServer(arguments, port, ready=ready, workers=workers, env=env)


def serve_aiohttp(target, *, env=None):
    port = free_port()
    return WebServer(["-m", __name__, target, str(port)], port, ready="Running on", env=env)


if __name__ == "__main__":
    from aiohttp import web

    web.run_app(pkgutil.resolve_name(sys.argv[1]), host=HOST, port=int(sys.argv[2]))

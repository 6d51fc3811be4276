"""Real, throwaway Redis servers on loopback, for the tests, the demo and the benchmarks.

LEASELOCK_REDIS_IMAGE=redis:7.4 forces a container. Nothing here touches a server it did not start.
"""

import functools
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import redis
import redis.asyncio
from redis.backoff import NoBackoff
from redis.retry import Retry

HOST = "127.0.0.1"
DEFAULT_IMAGE = "redis:7.4"
INSTALLERS = {
    "apt-get": ["apt-get update -qq", "apt-get install -y -qq redis-server"],
    "dnf": ["dnf install -y redis"],
    "apk": ["apk add redis"],
    "pacman": ["pacman -S --noconfirm valkey"],
    "brew": ["brew install redis"],
}


class NeedsBinaryError(RuntimeError):
    """Sentinel, Cluster, replicas, TLS and unix sockets need a local redis-server."""


def _find_binary():
    return shutil.which("redis-server") or shutil.which("valkey-server")


def _docker_answers():
    if not shutil.which("docker"):
        return False
    try:
        return subprocess.run(["docker", "info"], capture_output=True, timeout=10).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def _install():
    tool = next(filter(shutil.which, INSTALLERS), None)
    if tool is None:
        sys.exit("No redis-server, Docker engine or known package manager: please install Redis.")
    print(f"Installing the system's redis-server package with {tool}.", file=sys.stderr)
    sudo = ["sudo"] if tool != "brew" and os.geteuid() != 0 else []
    for command in INSTALLERS[tool]:
        subprocess.run([*sudo, *command.split()], check=True, stdout=sys.stderr)


@functools.cache
def binary():
    """The server program, or None if containers are to be used."""
    if os.environ.get("LEASELOCK_REDIS_IMAGE"):
        return None
    if not _find_binary() and not _docker_answers():
        _install()
    return _find_binary()


def require_binary():
    if binary() is None:
        raise NeedsBinaryError(NeedsBinaryError.__doc__)


def free_port():
    """Below the ephemeral range, so it stays free over a restart; so is its cluster bus port."""
    while True:
        port = random.SystemRandom().randrange(11_000, 21_000)
        with suppress(OSError), socket.socket() as first, socket.socket() as bus:
            first.bind((HOST, port))
            bus.bind((HOST, port + 10_000))
            return port


def wait_for(condition, what, timeout=30):
    deadline = time.monotonic() + timeout
    while True:
        with suppress(redis.RedisError):
            if result := condition():
                return result
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.01)


class Server:
    """One server, started at once. Each option is a line of redis.conf."""

    def __init__(self, *options, sentinel=False):
        self.port = free_port()
        self.directory = Path(tempfile.mkdtemp(prefix="leaselock-"))
        self.process = None
        self._container = None
        self._sentinel = sentinel
        self._options = ['save ""', "appendonly no", *options] if not sentinel else options
        self._config = self.directory / "redis.conf"
        self._config.write_text("\n".join([f"port {self.port}", f"bind {HOST}", *self._options]))
        self.admin = redis.Redis(
            HOST, self.port, protocol=2, socket_timeout=5, retry=Retry(NoBackoff(), 1)
        )
        self.start()

    @property
    def url(self):
        return f"redis://{HOST}:{self.port}"

    @property
    def spec(self):
        """What `target` needs, in a form that can be sent to another process as JSON."""
        return {"url": self.url}

    @property
    def running(self):
        return self._container is not None or bool(self.process and self.process.poll() is None)

    def client(self, **settings):
        return redis.asyncio.Redis(host=HOST, port=self.port, **settings)

    def masters(self):
        return [self]

    def master_of(self, key):
        return self

    def start(self):
        if binary() is None:
            self._start_container()
        else:
            command = [binary(), self._config, *(["--sentinel"] if self._sentinel else [])]
            with open(self.directory / "log", "ab") as log:
                self.process = subprocess.Popen(command, cwd=self.directory, stdout=log, stderr=log)
        wait_for(self._answers, f"a server on port {self.port}")

    def kill(self):
        """As a crash would. `start` brings it back on the same port, without its data."""
        if self._container is not None:
            self._container.stop()
            self._container = None
        elif self.process is not None:
            self.process.kill()
            self.process.wait()
        (self.directory / "dump.rdb").unlink(missing_ok=True)
        self.admin.connection_pool.disconnect()

    def restart(self):
        self.kill()
        self.start()

    def pause(self):
        self._signal(signal.SIGSTOP)

    def resume(self):
        self._signal(signal.SIGCONT)

    def close(self):
        self.kill()
        shutil.rmtree(self.directory, ignore_errors=True)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.close()

    def _signal(self, number):
        if self._container is not None:
            container = self._container.get_wrapped_container()
            container.pause() if number == signal.SIGSTOP else container.unpause()
        else:
            self.process.send_signal(number)

    def _answers(self):
        if not self.running:
            raise RuntimeError(f"the server exited:\n{(self.directory / 'log').read_text()}")
        try:
            return self.admin.ping()
        except redis.AuthenticationError:
            return True

    def _start_container(self):
        from testcontainers.core.container import DockerContainer

        image = os.environ.get("LEASELOCK_REDIS_IMAGE") or DEFAULT_IMAGE
        flags = " ".join(f"--{option}" for option in self._options)
        container = DockerContainer(image).with_command(f"--protected-mode no {flags}")
        self._container = container.with_bind_ports(6379, (HOST, self.port)).start()


if __name__ == "__main__":
    binary()  # installs once, before parallel test workers would each try

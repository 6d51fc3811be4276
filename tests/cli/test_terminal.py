"""`run` under an interactive shell on a real pseudo-terminal."""

import os
import select
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.cli.conftest import LEASELOCK
from tests.support.servers import wait_for

pytestmark = pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")

CTRL_C, CTRL_Z = "\x03", "\x1a"
LOG_IN = "import os; os.login_tty(0); os.execvp('bash', ['bash', '--norc', '--noediting', '-i'])"


class Shell:
    def __init__(self, url):
        self.terminal, theirs = os.openpty()
        environment = {**os.environ, "REDIS_URL": url, "PS1": "prompt>", "HISTFILE": ""}
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOG_IN], stdin=theirs, env=environment
        )
        os.close(theirs)
        self.unread = ""
        self.expect("prompt>")
        self.type("stty -echo\n", "prompt>")

    def type(self, keys, answer):
        os.write(self.terminal, keys.encode())
        return self.expect(answer)

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.terminal], [], [], 30)[0], f"no {text!r} in {self.unread!r}"
            self.unread += os.read(self.terminal, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before

    def status(self):
        return int(self.type("echo $? is it\n", "is it").split(">")[-1].split()[-1])


@pytest.fixture
def shell(standalone):
    shell = Shell(standalone.url)
    yield shell
    os.close(shell.terminal)
    shell.process.kill()
    shell.process.wait()


def run(name, code, *options):
    return shlex.join([*LEASELOCK, "run", name, *options, "--", sys.executable, "-uc", code])


SLEEPS = "import time; print('ready'); time.sleep(60)"
READS = "print('ready')\nwhile True: print(input().upper())"


def test_ctrl_c_arrives_once_and_ends_a_calling_loop(shell, standalone, name):
    code = (
        "import signal as s, time\n"
        "s.signal(s.SIGINT, lambda *_: print('interrupted'))\n"
        "s.pthread_sigmask(s.SIG_BLOCK, [s.SIGINT]); print('ready'); s.sigwait([s.SIGINT])\n"
        "s.pthread_sigmask(s.SIG_UNBLOCK, [s.SIGINT]); time.sleep(0.3)\n"
        "s.signal(s.SIGINT, s.SIG_DFL); s.raise_signal(s.SIGINT)"
    )
    shell.type(shlex.join(["bash", "-c", f"while :; do {run(name, code)}; done"]) + "\n", "ready")
    assert "interrupted" not in shell.type(CTRL_C, "prompt>")
    assert (shell.status(), standalone.admin.exists(name)) == (130, 0)


def test_the_command_reads_the_terminal_across_ctrl_z(shell, standalone, name):
    shell.type(run(name, READS) + "\n", "ready")
    shell.type("one\n", "ONE")
    assert "Stopped" in shell.type(CTRL_Z, "prompt>")
    shell.type("fg\n", "leaselock.cli")
    shell.type("two\n", "TWO")
    shell.type(CTRL_C, "prompt>")
    assert (shell.status(), standalone.admin.exists(name)) == (130, 0)


def test_a_command_suspended_past_its_ttl_is_stopped(shell, standalone, name):
    shell.type(run(name, SLEEPS, "--ttl", "2") + "\n", "ready")
    assert "Stopped" in shell.type(CTRL_Z, "prompt>")
    wait_for(lambda: not standalone.admin.exists(name), "the lock to expire")
    assert "lost" in shell.type("fg\n", "prompt>")
    assert shell.status() == 76

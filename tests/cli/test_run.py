import os
import signal

import pytest

from tests.support.waiting import eventually

READY = "echo ready; "
FOREVER = "while :; do sleep 0.05; done"


@pytest.fixture
def running(cli, name):
    async def start(script, *options, **settings):
        process = await cli.start("run", name, *options, "--", "sh", "-c", script, **settings)
        assert await process.stdout.readline() == b"ready\n"
        return process

    return start


async def test_streams_arguments_and_status_pass_through(cli, deployment, name):
    name += " 库存 *[red]\x1b[2J"
    script = 'cat; echo "$1" >&2; exit 7'
    result = await cli("run", name, "--", "sh", "-c", script, "sh", "--wait $x", stdin=b"hello")
    assert (result.status, result.out, result.err) == (7, "hello", "--wait $x\n")
    assert not deployment.master_of(name).admin.exists(name)


async def test_a_commands_options_are_never_taken_for_ours(cli, name):
    result = await cli("run", name, "echo", "deploy", "--ttl", "5", "prod")
    assert (result.status, result.out) == (2, "")
    assert "put -- before" in result.err
    assert (await cli("run", name, "--", "echo", "a", "--ttl", "--")).out == "a --ttl --\n"


async def test_it_runs_with_standard_output_closed(cli, name):
    closed = "sh", "-c", 'exec "$@" >&-', "sh"
    process = await cli.start("run", name, "--", "sh", "-c", "exit 7", before=closed)
    assert (await cli.finish(process)).status == 7


async def test_three_processes_run_a_job_once(cli, name):
    jobs = [await cli.start("run", name, "--wait", "0", "--", "cat") for _ in range(3)]
    await eventually(lambda: [job.returncode for job in jobs].count(75) == 2, within=60)
    winner, *busy = sorted(jobs, key=lambda job: job.returncode or 0)
    assert f"'run cat' of pid {winner.pid}" in (await busy[0].stderr.read()).decode()
    quiet = await cli("run", name, "--wait", "0", "--busy-status", "0", "--", "echo", "ran")
    assert (quiet.status, quiet.out, quiet.err) == (0, "", "")
    assert (await cli.finish(winner)).status == 0


async def test_it_renews_until_background_children_end(cli, locks, name, running):
    process = await running("exec 3<&0; cat <&3 & " + READY + "exit 3", "--ttl", "2")
    assert await locks.lock(name).try_lock(wait=2.5) is None
    assert (await cli.finish(process)).status == 3
    assert not await locks.lock(name).is_locked()


@pytest.mark.parametrize(
    ("options", "kind", "handle"),
    [
        (["--read"], "read", lambda locks, name: locks.read_write_lock(name)),
        (["--write"], "write", lambda locks, name: locks.read_write_lock(name)),
        (["--permits", "2"], "semaphore", lambda locks, name: locks.semaphore(name, 2)),
        (["--fair", "--fenced"], "lock", lambda locks, name: locks.lock(name)),
    ],
)
async def test_every_kind(cli, locks, name, running, options, kind, handle):
    process = await running(READY + "cat; printf %s $LEASELOCK_TOKEN", *options)
    assert (await handle(locks, name).info()).kind == kind
    assert (await cli.finish(process)).out.isdigit() == ("--fenced" in options)


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        (["--", "no-such-program"], 127),
        (["--", os.devnull], 126),
        (["--"], 2),
        (["--wait", "-1", "--", "true"], 2),
        (["--read", "--fair", "--", "true"], 2),
    ],
)
async def test_a_command_that_cannot_run(cli, standalone, name, arguments, status):
    result = await cli("run", name, *arguments)
    assert (result.status, bool(result.err), standalone.admin.exists(name)) == (status, True, 0)


async def test_signals_are_forwarded_and_the_lock_is_kept_for_clean_up(cli, locks, name, running):
    traps = "trap 'echo usr1' USR1; trap 'echo term; cat; exit 5' TERM; "
    process = await running(traps + READY + FOREVER)
    for number, answer in ((signal.SIGUSR1, b"usr1\n"), (signal.SIGTERM, b"term\n")):
        process.send_signal(number)
        assert await process.stdout.readline() == answer
    assert await locks.lock(name).is_locked()
    assert (await cli.finish(process)).status == 5


async def test_nohup_is_respected_and_a_fatal_signal_is_reported(cli, running):
    process = await running(READY + FOREVER, before=["nohup"])
    process.send_signal(signal.SIGHUP)
    process.terminate()
    assert (await cli.finish(process)).status == 128 + signal.SIGTERM


async def test_a_signal_while_waiting_leaves_the_queue(cli, locks, standalone, name):
    queue = f"redisson_lock_queue:{{{name}}}"
    async with locks.lock(name, fair=True):
        process = await cli.start("run", name, "--fair", "--", "echo", "ran")
        await eventually(lambda: standalone.admin.exists(queue), within=60)
        process.terminate()
        result = await cli.finish(process)
        assert (result.status, result.out, standalone.admin.exists(queue)) == (143, "", 0)


@pytest.mark.parametrize("trap", ["echo term; exit", ""])
async def test_losing_the_lock_stops_grandchildren_too(cli, locks, name, running, trap):
    process = await running(f"(trap '{trap}' TERM; {READY}{FOREVER}) & wait", "--grace", "1")
    await locks.lock(name).force_release()
    result = await cli.finish(process)
    assert (result.status, result.out) == (76, "term\n" if trap else "")
    assert "force_release" in result.err


async def test_the_command_does_not_outlive_a_killed_parent(cli, locks, name, running):
    process = await running(f"trap '' TERM; ({READY}{FOREVER}) & wait", "--grace", "0.1")
    os.killpg(process.pid, signal.SIGKILL)
    await cli.finish(process)
    assert await locks.lock(name).is_locked()


async def test_a_closed_pipe_ends_the_command_as_usual(cli, name):
    result = await cli("run", name, "--", "sh", "-c", "yes | head -1")
    assert (result.status, result.out, result.err) == (0, "y\n", "")

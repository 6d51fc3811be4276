"""The command's arguments, and what each subcommand does with them."""

import asyncio
import logging
import sys
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from importlib.metadata import version
from typing import Annotated, Any, NoReturn, TypeVar

import typer
from rich.live import Live
from rich.text import Text
from typer import Argument, Option

from leaselock import Lock, LockClient, LockError, LockUnavailableError
from leaselock.cli import _doctor, _run
from leaselock.cli._deployment import Deployment, RedisFailure
from leaselock.cli._output import Report, failure, lock_data, many_locks, one_lock, progress, say
from leaselock.cli._search import Search, handle_for, look_up
from leaselock.cli._url import has_stray_url, read_url

T = TypeVar("T")

FAILED = 1
BAD_USAGE = 2
UNAVAILABLE = 69
BUSY = 75
_WATCH_INTERVAL = 1.0

app = typer.Typer(
    help="See, break and take leaselock's locks on Redis, Cluster or Sentinel.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they can show local variables, such as the URL
)

Url = Annotated[
    str | None,
    Option(
        envvar="REDIS_URL",
        help="A server or any cluster node, or redis+sentinel://host:port,host:port/service.",
    ),
]
Name = Annotated[str, Argument(help="The lock's name with any prefix, taken literally.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Watch = Annotated[bool, Option("--watch", help="Refresh every second until Ctrl-C.")]


def start() -> None:
    if has_stray_url(sys.argv[1:]):
        say("give the URL with --url or in REDIS_URL; a name that looks like one goes after --")
        sys.exit(BAD_USAGE)
    app(prog_name="leaselock")


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"leaselock {version('leaselock')}")
        raise typer.Exit


@app.callback()
def prepare(
    _: Annotated[
        bool, Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    # The library's warnings are for holders; only `run` is one.
    logging.basicConfig(format="leaselock: %(message)s")
    logging.getLogger("leaselock").setLevel(logging.ERROR)
    if sys.stdout is not None:  # a scheduler may have closed it
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]


@app.command("list")
def list_locks(
    pattern: Annotated[str, Argument(help="A shell glob, such as 'lock:order:*'.")] = "*",
    url: Url = None,
    as_json: Json = False,
    watch: Watch = False,
) -> None:
    """List the locks that are held."""
    first = True

    async def search(deployment: Deployment) -> Report:
        nonlocal first
        with progress(shown=first) as advance:
            scan = Search(deployment, pattern, advance)
            found = await scan.run()
        if first and scan.forbidden:
            say(f"left out {scan.forbidden:,} of the keys, which this Redis user may not read")
        first = False
        return many_locks(found)

    _execute(url, lambda deployment: _display(deployment, search, as_json, watch))


@app.command()
def show(name: Name, url: Url = None, as_json: Json = False, watch: Watch = False) -> None:
    """Show who holds a lock and who is waiting."""

    async def look(deployment: Deployment) -> Report:
        return one_lock(await look_up(deployment, name))

    _execute(url, lambda deployment: _display(deployment, look, as_json, watch))


@app.command()
def release(
    name: Name,
    url: Url = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    as_json: Json = False,
) -> None:
    """Break a lock. Only the holds that are shown are broken, never a later one."""
    info = _execute(url, lambda deployment: look_up(deployment, name))
    if info.kind == "set-nx":
        _fail(f"{name!r} is another library's lock or other data; it was left as it is", FAILED)
    if not (as_json and yes):
        typer.echo(one_lock(info).text(as_json=False), err=as_json)
    broken = False
    if info.holders:
        if not yes and not _confirmed():
            _fail("nothing was released; answer y, or pass --yes", FAILED)
        broken = _execute(
            url, lambda at: handle_for(at.locks, name, info.kind).force_release(only=info.holders)
        )
    ended = bool(info.holders) and not broken
    outcome = "That hold had already ended; nothing was released." if ended else "Released."
    lines = [outcome if info.holders else "Nothing to release."]
    typer.echo(Report(lambda: lines, lambda: {"released": broken, **lock_data(info)}).text(as_json))
    raise typer.Exit(FAILED if ended else 0)


@app.command()
def run(
    name: Name,
    command: Annotated[list[str], Argument(help="The program and its arguments, after --.")],
    url: Url = None,
    wait: Annotated[
        float | None, Option(help="Seconds to wait for the lock; 0 tries once. [default: forever]")
    ] = None,
    busy_status: Annotated[int, Option(min=0, max=255, help="Exit status when busy.")] = BUSY,
    ttl: Annotated[float, Option(help="Seconds that the lock outlives a crash.")] = 30,
    grace: Annotated[float, Option(help="Seconds from SIGTERM to SIGKILL.")] = 5,
    fair: Annotated[bool, Option("--fair", help="Wait in order of arrival.")] = False,
    fenced: Annotated[bool, Option("--fenced", help="Pass a token in LEASELOCK_TOKEN.")] = False,
    read: Annotated[bool, Option("--read", help="Share a read-write lock.")] = False,
    write: Annotated[bool, Option("--write", help="Take a read-write lock alone.")] = False,
    permits: Annotated[int | None, Option(help="Take one of a semaphore's permits.")] = None,
) -> None:
    """Run a command while holding a lock, like flock(1) across machines.

    Exits with the command's status, or 75 if the lock is busy, 76 if it was lost, 69 if Redis
    is unavailable, and 126 or 127 if the command can't be run or found.
    """
    if sys.platform == "win32":
        _fail("run needs POSIX process groups", BAD_USAGE)
    if sys.argv[-len(command) :] != command:
        _fail("put -- before the command, or its options would be taken for ours", BAD_USAGE)
    if (fair or fenced) + read + write + (permits is not None) > 1:
        _fail("choose one of --read, --write, --permits and --fair or --fenced", BAD_USAGE)
    if not (0.1 <= ttl <= 86400 and 0 <= grace <= 86400):
        _fail("--ttl must be from 0.1 seconds to a day, and --grace from 0 to a day", BAD_USAGE)
    logging.getLogger("leaselock").setLevel(logging.WARNING)

    def choose(locks: LockClient) -> Lock:
        if permits is not None:
            return locks.semaphore(name, permits, wait=wait)
        if read or write:
            both = locks.read_write_lock(name, wait=wait)
            return both.read if read else both.write
        return locks.lock(name, wait=wait, fair=fair, fenced=fenced)

    job = _run.Job(command, grace=grace, ttl=ttl, busy_status=busy_status)
    _run.exit_with(_execute(url, lambda at: job.run_under(choose(at.locks)), watchdog=ttl))


@app.command()
def doctor(
    url: Url = None,
    prefix: Annotated[str, Option(help="What the names of your locks start with.")] = "",
    as_json: Json = False,
) -> None:
    """Check that a Redis is fit for locks, and say how to mend what is not."""
    findings = _execute(url, lambda deployment: _doctor.examine(deployment, prefix))
    report = Report(lambda: _doctor.lines(findings), lambda: [asdict(each) for each in findings])
    typer.echo(report.text(as_json))
    raise typer.Exit(FAILED if any(each.status == "fail" for each in findings) else 0)


def _execute(url: str | None, work: Callable[[Deployment], Awaitable[T]], **options: Any) -> T:
    if not url:
        _fail("say where Redis is, with --url redis://host:6379 or REDIS_URL", BAD_USAGE)

    async def connected() -> T:
        async with LockClient(read_url(url), **options) as locks:
            return await work(Deployment(locks))

    try:
        return asyncio.run(connected())
    except ValueError as error:
        _fail(str(error), BAD_USAGE)
    except (LockUnavailableError, RedisFailure) as error:
        _fail(str(error), UNAVAILABLE)
    except LockError as error:
        _fail(str(error), FAILED)


async def _display(
    deployment: Deployment,
    look: Callable[[Deployment], Awaitable[Report]],
    as_json: bool,
    watch: bool,
) -> None:
    text = (await look(deployment)).text(as_json)
    if not watch:
        print(text, flush=True)
        return

    async def keep_showing(draw: Callable[[str], None], text: str) -> None:
        while True:
            draw(text)
            await asyncio.sleep(_WATCH_INTERVAL)
            try:
                text = (await look(deployment)).text(as_json)
            except (LockError, RedisFailure) as error:  # an outage is when people watch
                text = failure(str(error)).text(as_json)

    if as_json or not sys.stdout.isatty():
        await keep_showing(lambda text: print(text, flush=True), text)
    with Live(auto_refresh=False) as live:
        await keep_showing(lambda text: live.update(_screenful(text, live), refresh=True), text)


def _screenful(text: str, live: Live) -> Text:
    lines, room = text.split("\n"), max(live.console.height - 1, 1)
    if len(lines) > room:
        lines[room - 1 :] = [f"and {len(lines) - room + 1:,} more"]
    return Text("\n".join(lines), no_wrap=True, overflow="ellipsis")


def _confirmed() -> bool:
    typer.echo("Break it? Whoever holds it may still be working. [y/N] ", nl=False, err=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _fail(message: str, status: int) -> NoReturn:
    say(message)
    raise typer.Exit(status)

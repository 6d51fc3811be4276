"""Every task of the project. `./dev NAME` runs one."""

import shutil

import nox

nox.options.reuse_venv = "yes"
nox.options.default_venv_backend = "venv"

PROJECT = nox.project.load_toml("pyproject.toml")
OLDEST_REDIS_PY = "redis[hiredis]==6.4.0"


def install(session, group, *pins):
    packages = nox.project.dependency_groups(PROJECT, group)
    session.install("-q", "-e", ".[cli,otel,testing]", *packages, *pins)


def run_tests(session):
    session.run("python", "-m", "tests.support.servers")
    session.run("pytest", *(session.posargs or ["-q", "-n", "2"]))


@nox.session
def test(session):
    """Run the tests, with a short chaos run, on the newest redis-py."""
    install(session, "tests")
    run_tests(session)


@nox.session
def oldest(session):
    """Run the tests on the oldest redis-py that the package allows."""
    install(session, "tests", OLDEST_REDIS_PY)
    run_tests(session)


@nox.session
def lint(session):
    """Check style, and that each layer imports only from those below."""
    install(session, "lint")
    session.run("ruff", "check")
    session.run("ruff", "format", "--check")
    session.run("lint-imports", "--no-cache")


@nox.session
def types(session):
    """Run strict mypy on the source."""
    install(session, "types")
    session.run("mypy")


@nox.session
def demo(session):
    """Race 1,000 buyers for 500 items, with and without the lock."""
    install(session, "tests")
    session.run("python", "-m", "docs.examples.demo", *session.posargs)


@nox.session
def bench(session):
    """Measure leaselock beside its peers."""
    install(session, "benchmarks")
    session.run("python", "-m", "benchmarks", *session.posargs)


@nox.session
def chaos(session):
    """Contend for locks under faults, and check the history."""
    install(session, "tests")
    session.run("python", "-m", "tests.chaos", *session.posargs)


@nox.session
def interop(session):
    """Share locks with real Java Redisson. It needs a JDK and Maven."""
    if not shutil.which("mvn"):
        session.error("This needs a JDK (17 or later) and Maven on PATH.")
    install(session, "tests")
    session.run("pytest", "-o", "addopts=", "tests/interop", *(session.posargs or ["-q"]))

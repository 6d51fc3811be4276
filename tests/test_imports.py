import subprocess
import sys

import pytest

EXTRAS = {"typer", "rich", "fakeredis", "lupa"}


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def test_importing_leaselock_imports_no_extra():
    # redis-py itself imports OpenTelemetry where it finds it.
    added = python(
        "import sys, redis.asyncio; before = set(sys.modules); import leaselock;"
        "print(*sys.modules.keys() - before)"
    ).stdout.split()
    assert "leaselock._client" in added
    assert not {name.partition(".")[0] for name in added} & {*EXTRAS, "opentelemetry"}
    assert not {"leaselock.cli", "leaselock.otel", "leaselock.testing"} & set(added)


@pytest.mark.parametrize(
    ("extra", "use"),
    [
        ("cli", "from leaselock.cli import main; main()"),
        ("otel", "import leaselock.otel"),
        ("testing", "import leaselock.testing"),
    ],
)
def test_a_missing_extra_is_named(extra, use):
    absent = dict.fromkeys([*EXTRAS, "opentelemetry"])
    result = python(f"import sys; sys.modules.update({absent}); import leaselock; {use}")
    assert result.returncode == 1
    assert f"needs the {extra} extra" in result.stderr.splitlines()[-1]
    assert extra != "cli" or result.stderr.count("\n") == 1

"""Every Python example of the manual runs."""

import subprocess
import sys

import pytest

from tests.examples.pages import blocks
from tests.support.web import ROOT

PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


def run_page(page, server):
    command = [sys.executable, "-m", "tests.examples.pages", page, server.url]
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page, server):
    run = run_page(page, server)
    assert run.returncode == 0, run.stdout + run.stderr
    assert "never awaited" not in run.stderr


@pytest.mark.parametrize(
    ("example", "complaint"),
    [
        ("import asyncio\nawait asyncio.sleep(0, 1 / 0)", 'page.md", line 5'),
        ("async def test_it():\n    assert 1 == 2", "1 failed"),
        ("import socket\nsocket.socket().connect(('127.0.0.1', {port}))", "may connect only to"),
    ],
    ids=["an error", "a failing test", "another server"],
)
def test_a_bad_example_is_caught(example, complaint, server, standalone, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"# Title\n\n```python\n{example.format(port=standalone.port)}\n```\n")
    run = run_page(page, server)
    assert run.returncode != 0
    assert complaint in run.stdout + run.stderr

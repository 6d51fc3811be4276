"""The manual's ```python blocks, and running one page's: `python -m tests.examples.pages PAGE URL`.

Each page gets its own process, so that what it sets up globally stays out of the other tests.
"""

import ast
import asyncio
import inspect
import re
import sys
import tempfile
from pathlib import Path
from types import ModuleType
from urllib.parse import urlsplit

import pytest

EXAMPLE_URL = "redis://localhost:6379"
_BLOCK = re.compile(r"^( *)```python\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


def blocks(page, url=EXAMPLE_URL):
    """Each block's source, padded so that a traceback gives the page's own line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(2))
        + re.sub(f"(?m)^{found[1]}", "", found[2]).replace(EXAMPLE_URL, url)
        for found in _BLOCK.finditer(text)
    ]


def connect_only_to(url):
    """An example with any other address could reach a developer's own Redis."""
    server = urlsplit(url)

    def guard(event, arguments):
        connects = event == "socket.connect" and arguments[1] != (server.hostname, server.port)
        if connects or (event == "socket.getaddrinfo" and arguments[0] != server.hostname):
            raise PermissionError(f"an example may connect only to {EXAMPLE_URL}")

    sys.addaudithook(guard)


def run_blocks(page, url):
    module = sys.modules["page"] = ModuleType("page")
    with asyncio.Runner() as runner:
        for source in blocks(page, url):
            code = compile(source, page, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
            outcome = eval(code, vars(module))
            if inspect.iscoroutine(outcome):
                runner.run(outcome)
    return module


def run_tests_of_page():
    with tempfile.TemporaryDirectory() as directory:
        tests = Path(directory, "test_page.py")
        tests.write_text("from page import *")
        return pytest.main([str(tests), "-q", "--asyncio-mode=auto", "-p", "no:cacheprovider"])


if __name__ == "__main__":
    page, url = sys.argv[1:]
    connect_only_to(url)
    if any(name.startswith("test_") for name in vars(run_blocks(Path(page), url))):
        sys.exit(run_tests_of_page())

"""An ACL user, by default with exactly the rule that the manual gives."""

import re
from pathlib import Path

import pytest

from tests.support.servers import HOST


def documented_rule():
    page = (Path(__file__).parents[2] / "docs" / "operations.md").read_text()
    return re.search(r"ACL SETUSER app on >PASSWORD(.*?)```", page, re.DOTALL)[1]


def refusals(server):
    return [row for row in server.admin.acl_log() if row["object"] != "client|setinfo"]


def needs_redis_7(server):
    if int(server.admin.info("server")["redis_version"].split(".")[0]) < 7:
        pytest.skip("sharded pub/sub came with Redis 7")


def add_user(server, password, rule=None):
    """Returns the user's URL."""
    if rule is None:
        needs_redis_7(server)
    rule = (rule or documented_rule()).split()
    server.admin.execute_command("ACL", "SETUSER", "app", "reset", "on", f">{password}", *rule)
    return f"redis://app:{password}@{HOST}:{server.port}"

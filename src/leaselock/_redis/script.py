"""Lua scripts, loaded from the package's files."""

import hashlib
import re
from importlib.resources import files

from leaselock._redis.call import Command

SCRIPTS: dict[object, "Script"] = {}
"""By SHA-1, as it stands in an EVALSHA command."""


class Script:
    """A line `-- include path` is replaced by that file.

    A script that can do with only its first `essential_keys` keys gets just those when the others
    are out of reach, as during a slot migration.
    """

    def __init__(self, package: str, path: str, *, essential_keys: int | None = None) -> None:
        def read(name: str) -> str:
            text = files(package).joinpath(name).read_text(encoding="utf-8")
            return re.sub(r"(?m)^-- include (\S+)$", lambda line: read(line[1]), text)

        self.source = read(path).encode()
        self.sha = hashlib.sha1(self.source, usedforsecurity=False).hexdigest().encode()
        self.essential_keys = essential_keys
        SCRIPTS[self.sha] = self


def without_spare_keys(command: Command) -> Command | None:
    script = SCRIPTS.get(command[1]) if command[0] == b"EVALSHA" else None
    if script is None or script.essential_keys is None:
        return None
    kept, given = script.essential_keys, int(command[2])
    if given <= kept:
        return None
    return (*command[:2], kept, *command[3 : 3 + kept], *command[3 + given :])

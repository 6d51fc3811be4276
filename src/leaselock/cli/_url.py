"""The command's URLs: those of `LockClient`, and one more form that names a Sentinel service."""

import re
from itertools import pairwise, takewhile
from typing import Any, cast
from urllib.parse import quote, unquote, urlsplit

from redis.asyncio import Redis, Sentinel
from redis.asyncio.connection import parse_url
from redis.exceptions import RedisError

_SENTINEL_URL = re.compile(
    r"(?P<scheme>rediss?)\+sentinel://"
    r"((?![^@]*?/[^@]*\?\w+=)(?P<login>.*)@)?"  # up to the last "@", unless that is in a query
    r"(?P<hosts>[^/?@]+)/(?P<service>[^/?@]+)(?P<database>/\d+)?/?(?P<query>\?.*)?",
    re.IGNORECASE,
)
_ANY_URL = re.compile(r"\s*(rediss?(\+sentinel)?|unix)://", re.IGNORECASE)
_SENTINEL_FORM = "redis+sentinel://[user:password@]host:port[,host:port...]/service[/database]"


def read_url(url: str) -> str | Redis:
    """What to give `LockClient`. No message repeats the URL, which may hold a password."""
    if "+sentinel" not in url.partition("://")[0].lower():
        return url
    try:
        if parts := _SENTINEL_URL.fullmatch(url.strip()):
            return _master_for(parts)
    except (TypeError, ValueError, RedisError):
        pass
    raise ValueError(f"a Sentinel URL has the form {_SENTINEL_FORM}, and only redis-py's options")


def has_stray_url(arguments: list[str]) -> bool:
    """Whether a URL stands where a name or a subcommand belongs. Messages would repeat it."""
    ours = list(takewhile(lambda word: word != "--", arguments))
    return any(_ANY_URL.match(word) and flag != "--url" for flag, word in pairwise(["", *ours]))


def _master_for(parts: re.Match[str]) -> Redis:
    login = quote(parts["login"] or "", safe=":%")
    rest = (parts["database"] or "") + (parts["query"] or "")
    settings: dict[str, Any] = dict(parse_url(f"redis://{login}@master{rest}"))
    del settings["host"]
    settings["ssl"] = parts["scheme"].lower() == "rediss"
    for_sentinels = {name: settings[name] for name in settings if name.startswith("ssl")}
    for name in ("username", "password"):
        for_sentinels[name] = settings.pop(f"sentinel_{name}", None)
    addresses = [urlsplit(f"//{host}") for host in parts["hosts"].replace(",", " ").split()]
    sentinel: Any = Sentinel(
        [(at.hostname or "localhost", at.port or 26379) for at in addresses],
        sentinel_kwargs=for_sentinels,
    )
    master = sentinel.master_for(unquote(parts["service"]), **settings)
    master.connection_pool.make_connection()  # refuses unknown options, without any I/O
    return cast(Redis, master)

"""Where Redis is and how to log in, read from a URL or from the user's own client."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote, urlsplit

from redis.asyncio import Redis, RedisCluster
from redis.asyncio.connection import AbstractConnection, Connection, SSLConnection, parse_url
from redis.asyncio.sentinel import SentinelConnectionPool
from redis.exceptions import RedisError

Address = tuple[str, int]

# Settings that tie a connection to the user's pool, or would have redis-py send a command twice.
_NOT_INHERITED = re.compile(
    r"retry.*|maint.*|orig_.*|oss_cluster.*|himport.*|connection_pool|connection_class"
    r"|max_connections|timeout|response_callbacks|health_check_interval|parser_class"
)
# People paste passwords unescaped, so the login runs to the last "@" unless that is in a query.
_LOGIN = re.compile(r"(?![^@/?]*?(?::\d+)?(?:/\d*/?)?\?\w+=)(.*)@", re.DOTALL)


@dataclass(frozen=True)
class Endpoint:
    """A recipe for connections to one server."""

    connection_class: type[AbstractConnection]
    settings: dict[str, Any] = field(repr=False)

    @property
    def address(self) -> Address:
        if "path" in self.settings:
            return self.settings["path"], 0
        return self.settings.get("host", "localhost"), int(self.settings.get("port", 6379))

    @property
    def has_login(self) -> bool:
        return any(self.settings.get(key) for key in ("password", "credential_provider"))

    def __str__(self) -> str:
        host, port = self.address
        return f"{host}:{port}" if port else host

    def at(self, address: Address) -> "Endpoint":
        if address == self.address:
            return self
        host, port = address
        return Endpoint(self.connection_class, {**self.settings, "host": host, "port": port})

    def new_connection(self, timeout: float) -> AbstractConnection:
        settings = {k: v for k, v in self.settings.items() if not _NOT_INHERITED.fullmatch(k)}
        # Every server and proxy speaks RESP2, and it has no pushes to tell apart from replies.
        settings.update(protocol=2, socket_timeout=timeout, socket_connect_timeout=timeout)
        return self.connection_class(**settings)

    @staticmethod
    def describe(error: BaseException) -> str:
        """The error's text, without the password that a server with no AUTH command echoes."""
        return str(error).partition(", with args beginning")[0] or type(error).__name__


@dataclass(frozen=True)
class Target:
    """The servers to start from."""

    seeds: list[Endpoint]
    """A server, or some nodes of a cluster. With Sentinel, only the login is used."""
    sentinels: list[Endpoint] = field(default_factory=list)
    service: str = ""
    remap: Callable[[Address], Address] = lambda address: address


def read_target(redis: str | Redis | RedisCluster) -> Target:
    if isinstance(redis, str):
        return Target([_from_url(redis)])
    if isinstance(redis, RedisCluster):
        return _from_cluster(redis)
    if not isinstance(redis, Redis):
        kind = f"{type(redis).__module__}.{type(redis).__qualname__}"
        raise TypeError(f"redis must be a URL or a redis.asyncio client, not {kind}")
    if isinstance(redis.connection_pool, SentinelConnectionPool):
        return _from_sentinel(redis.connection_pool)
    return Target([_from_client(redis)])


def _from_client(redis: Redis) -> Endpoint:
    pool = redis.connection_pool
    return Endpoint(pool.connection_class, dict(pool.connection_kwargs))


def _from_cluster(cluster: RedisCluster) -> Target:
    nodes = cluster.nodes_manager.startup_nodes.values()
    seeds = [Endpoint(node.connection_class, dict(node.connection_kwargs)) for node in nodes]
    remap = cluster.nodes_manager.address_remap
    return Target(seeds, remap=remap) if remap else Target(seeds)


def _from_sentinel(pool: SentinelConnectionPool) -> Target:
    if not pool.is_master:
        raise ValueError("locks live on the master: use Sentinel.master_for, not slave_for")
    # Sentinel's own connection classes choose their address; ours go where the router says.
    plain = SSLConnection if issubclass(pool.connection_class, SSLConnection) else Connection
    manager = pool.sentinel_manager
    if not manager.sentinels:
        raise ValueError("the Sentinel client lists no sentinels")
    forced_host = getattr(manager, "_force_master_ip", None)
    return Target(
        [Endpoint(plain, dict(pool.connection_kwargs))],
        [_from_client(sentinel) for sentinel in manager.sentinels],
        pool.service_name,
        lambda address: (forced_host or address[0], address[1]),
    )


def _from_url(url: str) -> Endpoint:
    """No message here repeats the URL, since any part of a malformed one may be the password."""
    scheme, separator, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if not separator or scheme not in ("redis", "rediss", "unix"):
        raise ValueError("the Redis URL must start with redis://, rediss:// or unix://")
    if not rest.startswith("/") and (login := _LOGIN.match(rest)):
        rest = quote(login[1], safe=":%") + rest[login.end(1) :]
    url = f"{scheme}://{rest}"
    try:
        settings: dict[str, Any] = dict(parse_url(url))
    except ValueError:
        problem = "a malformed host, port or option, or a password that needs percent-encoding"
        raise ValueError(f"the Redis URL has {problem}") from None
    if scheme == "unix" and "path" not in settings:
        raise ValueError("the Redis URL names no socket: write unix:///path/to/redis.sock")
    if scheme != "unix" and not re.fullmatch(r"/?[0-9]*/?", urlsplit(url).path):
        raise ValueError("the database in the Redis URL must be a number, as in redis://host/0")
    endpoint = Endpoint(settings.get("connection_class", Connection), settings)
    try:
        endpoint.new_connection(timeout=1)
    except (TypeError, RedisError):
        raise ValueError("the Redis URL has an option that redis-py does not accept") from None
    return endpoint

"""Whether a deployment is fit for locks: each check gives a finding, and each fault its fix."""

import asyncio
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from leaselock import LockError
from leaselock.cli._deployment import Deployment, Master, RedisFailure, script_commands
from leaselock.cli._output import columns, printable

_OLDEST_VERSION = (6, 2)
_ECHO_LIMIT = 2.0
_CHANNEL_RULE = "&redisson_* &leaselock_*"
_NAME_MASTER = (
    "point the URL at the master, or name the service: redis+sentinel://host:port/service"
)
_CHECK_SENTINELS = "check the service's name, and that most of the listed sentinels run"
_CLIENT_COMMANDS = {"eval", "evalsha", "info", "ping", "select", "subscribe", "unsubscribe", "wait"}
_CLUSTER_COMMANDS = {"asking", "cluster|slots"}
_SHARDED_COMMANDS = {"spublish", "ssubscribe", "sunsubscribe"}


@dataclass(frozen=True)
class Finding:
    status: Literal["ok", "warn", "fail"]
    check: str
    detail: str
    fix: str | None = None


def lines(findings: list[Finding]) -> list[str]:
    table = columns([(each.status, each.check, each.detail) for each in findings])
    return [
        f"{row}\n      fix: {printable(each.fix)}" if each.fix else row
        for row, each in zip(table, findings, strict=True)
    ]


async def examine(deployment: Deployment, prefix: str) -> list[Finding]:
    try:
        masters = await deployment.masters()
        started = monotonic()
        await deployment.call(b"", b"PING")
    except RedisFailure as failure:
        return [Finding("fail", "connection", str(failure), _connection_fix(str(failure), prefix))]
    count = f"{len(masters)} masters" if len(masters) > 1 else "one master"
    layout = f"a cluster of {count}" if deployment.clustered else masters[0].address
    if deployment.service:
        layout += f", the master of Sentinel service {deployment.service!r}"
    findings = [Finding("ok", "connection", f"{layout}, {(monotonic() - started) * 1000:.1f} ms")]
    sharded = deployment.clustered
    for master in masters:
        facts = await _facts(master)
        if isinstance(facts, dict) and facts.get("redis_mode") == "sentinel":
            return [Finding("fail", "connection", f"{master.address} is a sentinel", _NAME_MASTER)]
        sharded &= _version(facts) >= (7, 0)
        findings += await _examine_master(master, facts, deployment)
    rule = least_rule(prefix, clustered=deployment.clustered, sharded=sharded)
    return [*findings, await _try_locks(deployment, prefix, rule), await _try_pub_sub(deployment)]


def least_rule(prefix: str, *, clustered: bool = False, sharded: bool = False) -> str:
    start = re.sub(r"[*?\[\\]", r"\\\g<0>", prefix)
    keys = f"~{start}* ~{{{start}* ~redisson_* ~leaselock_*" if prefix else "~*"
    commands = (script_commands() | _CLIENT_COMMANDS) - _SHARDED_COMMANDS
    if clustered:
        keys += f" ~{{*}}:{start}*" if prefix else ""
        commands |= _CLUSTER_COMMANDS | (_SHARDED_COMMANDS if sharded else set())
    return " ".join([keys, _CHANNEL_RULE, *(f"+{command}" for command in sorted(commands))])


def _grant(rule: str) -> str:
    return f"ACL SETUSER <user> {rule}"


def _connection_fix(trouble: str, prefix: str) -> str:
    if "NOPERM" in trouble:
        return _grant(least_rule(prefix))
    if re.search("password|auth", trouble, re.IGNORECASE):
        return "put the right login in the URL: redis://user:password@host:port"
    if "replica" in trouble:
        return _NAME_MASTER
    if "DB index" in trouble or "SELECT" in trouble:
        return "name a database that the server has; a cluster has only 0"
    if "sentinel" in trouble.lower():
        return _CHECK_SENTINELS
    return "check the host and port, that the server runs, and whether it wants TLS (rediss://)"


async def _facts(master: Master) -> dict[str, str] | RedisFailure:
    report = await master.ask(b"INFO")
    if isinstance(report, RedisFailure):
        return report
    return dict(re.findall(r"(?m)^(\w+):(.*?)\r?$", report.decode(errors="replace")))


def _version(facts: dict[str, str] | RedisFailure) -> tuple[int, ...]:
    text = "" if isinstance(facts, RedisFailure) else facts.get("redis_version", "")
    return tuple(map(int, re.findall(r"\d+", text)))


async def _examine_master(
    master: Master, facts: dict[str, str] | RedisFailure, deployment: Deployment
) -> list[Finding]:
    at = master.address
    if isinstance(facts, RedisFailure):
        if facts.transient:
            return [Finding("fail", "connection", str(facts), _connection_fix(str(facts), ""))]
        detail = f"{at} refuses INFO, so its version, eviction policy and replicas are unknown"
        return [Finding("warn", "server", detail, _grant("+info"))]
    can_fail_over = deployment.clustered or bool(deployment.service)
    return [
        _check_version(at, facts),
        _check_eviction(at, facts),
        await _check_replicas(master, facts, can_fail_over),
    ]


def _check_version(at: str, facts: dict[str, str]) -> Finding:
    valkey = facts.get("valkey_version")
    detail = f"{at} runs " + (
        f"Valkey {valkey}" if valkey else f"Redis {facts.get('redis_version')}"
    )
    if _version(facts) < _OLDEST_VERSION:
        return Finding("warn", "version", detail, "upgrade to Redis 6.2 or later, or to Valkey")
    return Finding("ok", "version", detail)


def _check_eviction(at: str, facts: dict[str, str]) -> Finding:
    policy = facts.get("maxmemory_policy", "unknown")
    if policy == "noeviction":
        return Finding("ok", "eviction", f"{at} never evicts keys")
    detail = f"{at} has maxmemory-policy {policy}, which can evict a held lock"
    return Finding("warn", "eviction", detail, "CONFIG SET maxmemory-policy noeviction")


async def _check_replicas(master: Master, facts: dict[str, str], can_fail_over: bool) -> Finding:
    at = master.address
    online = sum("state=online" in value for value in facts.values())
    if not online:
        if can_fail_over:
            return Finding("warn", "replicas", f"{at} has none to fail over to", "add a replica")
        return Finding("ok", "replicas", f"{at} has none, so grants need no confirmation")
    refusal = await master.ask(b"WAIT", 0, 1)
    if isinstance(refusal, RedisFailure):
        detail = f"{at} refuses WAIT, so a failover can lose a lock that was granted"
        return Finding("warn", "replicas", detail, _grant("+wait"))
    return Finding("ok", "replicas", f"{at} has {online} to confirm grants")


async def _try_locks(deployment: Deployment, prefix: str, rule: str) -> Finding:
    locks, name = deployment.locks, f"{prefix}leaselock-doctor:{secrets.token_hex(8)}"
    both = locks.read_write_lock(name)
    fenced = locks.lock(name, fair=True, fenced=True)
    try:
        for lock in (locks.lock(name), fenced, both.read, both.write, locks.semaphore(name, 1)):
            async with await lock.acquire(wait=0, lease=10) as hold:
                await hold.extend(11)
                await lock.info()
    except LockError as error:
        if re.search("NOPERM|permission|can't (run|access)", error.reason):
            hint = "" if prefix else "; if the user has only some keys, pass their --prefix"
            return Finding("fail", "locks", error.reason + hint, _grant(rule))
        if "sentinel" in error.reason.lower():
            return Finding("fail", "locks", error.reason, _CHECK_SENTINELS)
        if "OOM" in error.reason:
            return Finding("fail", "locks", error.reason, "free memory, or raise maxmemory")
        fix = "check the server's log, that it allows Lua scripts, and that its replicas keep up"
        return Finding("fail", "locks", error.reason, fix)
    finally:
        for key in (name, deployment.counter_key(name)):  # a capacity and a counter never expire
            with suppress(RedisFailure):
                await deployment.call(key.encode(), b"DEL", key.encode())
    return Finding("ok", "locks", "took, renewed and released each kind")


async def _try_pub_sub(deployment: Deployment) -> Finding:
    try:
        async with asyncio.timeout(_ECHO_LIMIT):
            for family in ("redisson", "leaselock"):
                channel = f"{family}_doctor:{secrets.token_hex(8)}".encode()
                heard = deployment.listen(channel)
                await heard.get()
                await deployment.call(channel, b"PUBLISH", channel, b"0")
                while await heard.get() is None:
                    pass
    except (TimeoutError, RedisFailure):
        detail = "no message came through, so waiters poll and holders learn of a break late"
        rule = f"{_CHANNEL_RULE} +publish +subscribe +unsubscribe"
        return Finding("warn", "pub/sub", detail, _grant(rule))
    return Finding("ok", "pub/sub", "a message came through")

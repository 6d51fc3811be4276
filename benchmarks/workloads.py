"""The list of workloads: who is measured at what."""

import asyncio
import shutil
from functools import partial

import uvloop
from redis.asyncio import Redis, RedisCluster

from benchmarks import contenders, contention, endpoints, java, scale, signals, throughput
from benchmarks.contenders import OURS, PYTHON
from benchmarks.processes import delayed
from tests.support.topologies import Cluster, Replicated

WORKLOADS = {}


def workload(function):
    WORKLOADS[function.__name__] = function
    return function


def each(measure, *arguments, among=PYTHON, **options):
    return {label: partial(measure, one, *arguments, **options) for label, one in among.items()}


@workload
def solo(report):
    measurements = each(throughput.wide, report.server.url, 1)
    measurements["bare socket"] = partial(throughput.bare_socket, report.server)
    report.compare("solo: cycles/s", measurements, aside=["bare socket"])


@workload
def wide(report):
    for tasks in (100, 1000, 10_000):
        report.compare(
            f"wide, {tasks:,}: cycles/s", each(throughput.wide, report.server.url, tasks)
        )


@workload
def sale(report):
    measurements = each(contention.sale, report.server)
    measurements["one task, no lock"] = partial(contention.sale_limit, report.server)
    report.compare("sale: sales/s", measurements, aside=["one task, no lock"])


@workload
def handoff(report):
    measurements = each(contention.hand_off, report.server.url)
    report.compare("hand-off: ms", measurements, lower_is_better=True)


@workload
def steady(report):
    url = report.server.url
    for processes in (4, 16):
        measurements = each(contention.steady, url, processes)
        measurements["limit"] = partial(contention.steady, contenders.no_lock, url, 1, 1)
        figures = report.measure(measurements)
        rates = {label: [rate for rate, _ in runs] for label, runs in figures.items()}
        waits = {label: [wait for _, wait in runs] for label, runs in figures.items()}
        # In strict order at the limit's rate, each task waits for all the others.
        others = processes * contention.STEADY_TASKS - 1
        waits["limit"] = [others / rate * 1000 for rate in rates["limit"]]
        report.show(f"steady, {processes} processes: holds/s", rates, aside=["limit"])
        title = f"steady p99, {processes} processes: ms"
        report.show(title, waits, lower_is_better=True, aside=["limit"])


@workload
def redisson(report):
    if not shutil.which("mvn"):
        print("\nredisson: left out, since it needs a JDK and Maven")
        return
    server = report.server
    with java.machines(server.url, 1) as jvms:
        for style in java.STYLES:
            java.wide(jvms, style, 1000, seconds=10)
        for tasks in (100, 1000, 10_000):
            measurements = {OURS: partial(throughput.wide, PYTHON[OURS], server.url, tasks)}
            for style in java.STYLES:
                measurements[f"Redisson {style}"] = partial(java.wide, jvms, style, tasks)
            report.compare(f"wide, {tasks:,}, Java: cycles/s", measurements)
    with java.machines(server.url, contention.PROCESSES) as jvms:
        for style in java.STYLES * 30:
            java.sale(jvms, style, server)
        measurements = {OURS: partial(contention.sale, PYTHON[OURS], server)}
        for style in java.STYLES:
            measurements[f"Redisson {style}"] = partial(java.sale, jvms, style, server)
        report.compare("sale, Java: sales/s", measurements)


@workload
def http(report):
    among = {
        OURS: contenders.leaselock,
        "redis-py": contenders.redis_py,
        "none": contenders.no_lock,
    }
    for framework in endpoints.SERVE:
        measure = partial(endpoints.microseconds_per_request, framework)
        figures = report.measure(each(measure, report.server.url, among=among))
        bare = figures.pop("none")
        added = {
            label: [total - base for total, base in zip(totals, bare, strict=True)]
            for label, totals in figures.items()
        }
        title = f"{framework}: µs added to a request of {sorted(bare)[len(bare) // 2]:.0f}"
        report.show(title, added, lower_is_better=True)


@workload
def fair(report):
    ours = throughput.kind(lambda locks, name: locks.lock(name, fair=True))
    among = {OURS: ours, "redis-fifo-lock": contenders.fifo_lock}
    for waiters in (10, 100, 1000, 5000):
        measurements = each(contention.queue, report.server.url, waiters, among=among)
        report.compare(f"fair, {waiters:,} waiters: hand-offs/s", measurements)


@workload
def kinds(report):
    url = report.server.url
    report.compare("kinds, one task: keys/s", throughput.kinds(url, 1), base="plain")
    report.compare("kinds, 1,000 names: keys/s", throughput.kinds(url, 1000), base="plain")
    contended = throughput.kinds(url, 100, contended=True)
    report.compare("kinds, 100 tasks on one name: keys/s", contended, base="plain")


def _wide_and_sale(report, label, url, run):
    report.compare(f"wide, {label}: cycles/s", each(throughput.wide, url, 1000, run=run))
    report.compare(f"sale, {label}: sales/s", each(contention.sale, report.server, url, run=run))


@workload
def delay(report):
    with delayed(report.server, 0.001) as url:
        _wide_and_sale(report, "1 ms delay", url, asyncio.run)


@workload
def uv(report):
    _wide_and_sale(report, "uvloop", report.server.url, uvloop.run)


@workload
def topologies(report):
    unpooled = contenders.redis_py_unpooled
    for label, group, client, tuned in [
        ("confirming replica", Replicated, Redis, contenders.redis_py),
        ("Cluster", Cluster, RedisCluster, unpooled(RedisCluster, **contenders.FAST)),
    ]:
        with group() as servers:
            among = {
                OURS: contenders.leaselock,
                "redis-py": tuned,
                "redis-py untuned": unpooled(client),
            }
            measurements = each(throughput.wide, servers.spec["url"], 1000, among=among)
            report.compare(f"wide, {label}: cycles/s", measurements)


@workload
def holds(report):
    report.state("100,000 watchdog holds, three renewals", partial(scale.holds, report.server))


@workload
def waiters(report):
    for count, names in [(1000, 1), (10_000, 1), (1000, 1000), (10_000, 10_000)]:
        measurement = partial(scale.waiters, report.server, count, names)
        report.state(f"{count:,} waiters on {names:,} names", measurement)


@workload
def memory(report):
    title = "5,000,000 cycles on distinct names, after the first tenth"
    report.state(title, partial(scale.memory, report.server))


@workload
def news(report):
    report.state(f"Worst of {signals.TRIES} delays before we know, ms", signals.delays)

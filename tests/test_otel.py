import asyncio

import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from leaselock.otel import OpenTelemetryHook
from leaselock.testing import held_elsewhere, lose
from tests.support.waiting import eventually


class Telemetry:
    def __init__(self):
        self.reader, self.exporter = InMemoryMetricReader(), InMemorySpanExporter()
        self.meters, self.tracers = MeterProvider([self.reader]), TracerProvider()
        self.tracers.add_span_processor(SimpleSpanProcessor(self.exporter))

    def hook(self, **options):
        return OpenTelemetryHook(
            meter_provider=self.meters, tracer_provider=self.tracers, **options
        )

    def points(self, name):
        """By their label values, in the order of the labels' names."""
        (resource,) = self.reader.get_metrics_data().resource_metrics
        return {
            tuple(value for _, value in sorted(point.attributes.items())): point
            for metric in resource.scope_metrics[0].metrics
            if metric.name == f"leaselock.{name}"
            for point in metric.data.data_points
        }

    def counts(self, name):
        return {labels: point.value for labels, point in self.points(name).items()}


@pytest.fixture
def telemetry():
    return Telemetry()


@pytest.fixture
def locks(connect, standalone, telemetry):
    return connect(standalone.url, on_event=telemetry.hook())


async def test_waits_and_holds_are_measured_without_names(locks, telemetry, name):
    for number in range(3):
        async with locks.lock(f"{name}:{number}"):
            await asyncio.sleep(0.02)
    async with held_elsewhere(locks.semaphore(name, 1)):
        await locks.semaphore(name, 1).try_lock(wait=0.05)

    assert telemetry.counts("acquisitions") == telemetry.counts("releases") == {("lock",): 3}
    assert telemetry.counts("timeouts") == {("semaphore",): 1}
    waits, holds = telemetry.points("wait.duration"), telemetry.points("hold.duration")
    assert waits["lock", "acquired"].count == holds["lock", "released"].count == 3
    assert 0.045 < waits["semaphore", "timeout"].sum < 20
    assert 0.019 < holds["lock", "released"].min < 20
    assert holds["lock", "released"].explicit_bounds[0] == 0.001


async def test_the_wait_is_a_child_span_of_each_caller(locks, telemetry, name):
    tracer = telemetry.tracers.get_tracer("app")

    async def request(wait):
        with tracer.start_as_current_span("request") as span:
            if hold := await locks.lock(name).try_lock(wait=wait):
                await hold.release()
        return span

    async with held_elsewhere(locks.lock(name)):
        patient = asyncio.create_task(request(30))
        impatient = await request(0.05)
    parents = {"timeout": impatient, "acquired": await patient}

    for span in telemetry.exporter.get_finished_spans():
        if span.name == "leaselock.wait":
            parent = parents.pop(span.attributes["leaselock.outcome"])
            assert span.parent.span_id == parent.context.span_id
            assert span.attributes["leaselock.name"] == name
            assert span.end_time - span.start_time > 40e6
            assert parent.start_time - 50e6 < span.start_time < span.end_time <= parent.end_time
    assert not parents


async def test_losses_tell_a_lapsed_lease_from_trouble(locks, telemetry, name):
    await lose(await locks.lock(name).acquire())
    await (await locks.lock(name, lease=0.3).acquire()).wait_lost()
    assert telemetry.counts("losses") == {("other", "lock"): 1, ("lease", "lock"): 1}
    assert sum(point.count for point in telemetry.points("hold.duration").values()) == 2


async def test_failed_renewals_are_counted(connect, server, telemetry):
    locks = connect(server.url, watchdog=1.5, on_event=telemetry.hook())
    hold = await locks.lock("a").acquire()
    server.admin.execute_command("ACL", "SETUSER", "default", "-@scripting")
    assert ("lock",) in await eventually(lambda: telemetry.counts("renewal_failures"))
    del hold


async def test_group_labels_metrics(connect, standalone, telemetry, name):
    hook = telemetry.hook(group=lambda name: name.partition(":")[0])
    async with connect(standalone.url, on_event=hook).lock(f"stock:{name}", fair=True):
        assert telemetry.counts("acquisitions") == {("stock", "fair"): 1}

"""OpenTelemetry metrics and spans from a client's events. It needs the `otel` extra."""

from collections.abc import Callable
from time import time_ns

from leaselock._engine.tenure import CLOSED, LEASE_OVER
from leaselock._events import LockEvent

try:
    from opentelemetry import metrics, trace
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(
        'leaselock.otel needs the otel extra: pip install ".[otel]"', name=error.name
    ) from error

__all__ = ["OpenTelemetryHook"]

# The SDK's default buckets suit milliseconds; in seconds nearly every lock would be in the first.
_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)
# A lease may run out on purpose, and every deploy closes clients: alerts must tell them apart.
_CAUSES = {LEASE_OVER: "lease", CLOSED: "closed"}
_COUNTERS = {
    "acquired": ("leaselock.acquisitions", "Locks acquired"),
    "timeout": ("leaselock.timeouts", "Attempts that found the lock busy for their whole wait"),
    "released": ("leaselock.releases", "Locks released"),
    "renewal_failed": ("leaselock.renewal_failures", "Renewals that failed and were tried again"),
    "lost": ("leaselock.losses", "Locks lost while held"),
}


class OpenTelemetryHook:
    """Pass one as a client's `on_event`.

    Args:
        group: Maps a lock's name to the `leaselock.group` label. Keep its values few: each is a
            time series, which is why names are not labels.
        meter_provider: Instead of the global one.
        tracer_provider: Instead of the global one.
    """

    def __init__(
        self,
        *,
        group: Callable[[str], str] | None = None,
        meter_provider: metrics.MeterProvider | None = None,
        tracer_provider: trace.TracerProvider | None = None,
    ) -> None:
        if group is not None and not callable(group):
            raise TypeError("group must be a function from a lock's name to its label")
        self._group = group
        self._tracer = trace.get_tracer("leaselock", tracer_provider=tracer_provider)
        meter = metrics.get_meter("leaselock", meter_provider=meter_provider)

        def histogram(name: str, description: str) -> metrics.Histogram:
            return meter.create_histogram(
                name, "s", description, explicit_bucket_boundaries_advisory=_BUCKETS
            )

        self._waits = histogram("leaselock.wait.duration", "Time spent waiting for a lock")
        self._holds = histogram("leaselock.hold.duration", "Time for which a lock was held")
        self._counters = {
            event: meter.create_counter(name, "{event}", description)
            for event, (name, description) in _COUNTERS.items()
        }

    def __call__(self, event: LockEvent) -> None:
        labels = {"leaselock.kind": event.kind}
        if self._group is not None:
            labels["leaselock.group"] = self._group(event.name)
        if event.type == "lost":
            labels["leaselock.cause"] = _CAUSES.get(event.reason or "", "other")
        self._counters[event.type].add(1, labels)
        labels = {**labels, "leaselock.outcome": event.type}
        if event.type in ("acquired", "timeout"):
            self._waits.record(event.seconds, labels)
            self._trace_wait(event, labels)
        elif event.type in ("released", "lost"):
            self._holds.record(event.seconds, labels)

    def _trace_wait(self, event: LockEvent, labels: dict[str, str]) -> None:
        """These events come in the caller's context, so the span gets the right parent."""
        attributes = {**labels, "leaselock.name": event.name}
        if event.reason is not None:
            attributes["leaselock.reason"] = event.reason
        ended = time_ns()
        started = ended - int(event.seconds * 1e9)
        span = self._tracer.start_span("leaselock.wait", attributes=attributes, start_time=started)
        span.end(ended)

"""Define the Prometheus metrics. Labels come from closed sets, never from mail."""

from enum import StrEnum

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
    disable_created_metrics,
    generate_latest,
)

import filterlib
from postsift.config.schema import Kind
from postsift.verdict import Action

_SCORES = (-10, -5, -2.5, 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12.5, 15, 20, 30)
_SCAN_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5)
_RELAY_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 90)


class Undelivered(StrEnum):
    """What became of a message in spite of its verdict."""

    TEMPFAIL = "tempfail"
    REFUSED = "refused"  # for good, by the next hop


class Fault(StrEnum):
    SCAN = "scan"
    RELAY = "relay"
    SPOOL = "spool"
    PROTOCOL = "protocol"
    TIMEOUT = "timeout"
    TLS = "tls"
    PEER = "peer"
    BUSY = "busy"
    INTERNAL = "internal"


class Metrics:
    def __init__(self, model: filterlib.Model) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self._registry = r = CollectorRegistry()
        ProcessCollector(registry=r)
        by = ["frontend"]
        self.messages = Counter(
            "postsift_messages", "Messages, by what became of them.", [*by, "action"], registry=r
        )
        self.errors = Counter(
            "postsift_errors", "Faults and refused connections.", [*by, "kind"], registry=r
        )
        self.connections = Gauge("postsift_open_connections", "Open connections.", by, registry=r)
        self.score = Histogram(
            "postsift_score", "The model's scores.", by, buckets=_SCORES, registry=r
        )
        self.scan = Histogram(
            "postsift_scan_seconds",
            "Time to judge a message.",
            by,
            buckets=_SCAN_SECONDS,
            registry=r,
        )
        self.relay = Histogram(
            "postsift_relay_seconds",
            "Time from DATA to the next hop's last reply.",
            by,
            buckets=_RELAY_SECONDS,
            registry=r,
        )
        in_use = Gauge("postsift_model_info", "The model in use.", ["id", "recipe"], registry=r)
        in_use.labels(model.id, model.recipe).set(1)

    def render(self) -> bytes:
        return generate_latest(self._registry)


class Meters:
    """One front end's series, bound once. They exist from the start, so rates begin at zero."""

    def __init__(self, metrics: Metrics, kind: Kind) -> None:
        self.errors = {fault: metrics.errors.labels(kind, fault) for fault in Fault}
        self.connections = metrics.connections.labels(kind)
        if kind is not Kind.METRICS:
            self.messages = {a: metrics.messages.labels(kind, a) for a in (*Action, *Undelivered)}
            self.score = metrics.score.labels(kind)
            self.scan = metrics.scan.labels(kind)
        if kind in (Kind.SMTP, Kind.LMTP):
            self.relay = metrics.relay.labels(kind)

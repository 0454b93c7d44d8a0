"""Format the metrics for Prometheus."""

from collections.abc import Iterator
from dataclasses import dataclass

from prometheus_client import Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

import filterlib
from postsift.config.schema import Config
from postsift.symbols import Symbol
from postsift.telemetry.counters import UsageCounters
from postsift.telemetry.metrics import (
    BACKGROUND_FAULTS,
    FAMILIES,
    NO_FRONTEND,
    DaemonCounters,
    Family,
    Metrics,
)


def render(
    counters: DaemonCounters, config: Config, model: filterlib.Model, spool_bytes: float
) -> bytes:
    return generate_latest(
        _DaemonCollector(counters.metrics, counters.findings, config, model, spool_bytes)
    )


@dataclass
class _DaemonCollector(Collector):
    metrics: Metrics
    findings: UsageCounters
    config: Config
    model: filterlib.Model
    spool_bytes: float

    def collect(self) -> Iterator[Metric]:
        for name, family in FAMILIES.items():
            yield self._counted(name, family)
        yield GaugeMetricFamily(
            "postsift_spool_bytes", "The size of the large mail in flight.", self.spool_bytes
        )
        model = GaugeMetricFamily(
            "postsift_model_info", "The model in use.", labels=["id", "recipe"]
        )
        model.add_metric([self.model.id, self.model.recipe], 1)
        yield model
        yield self._findings()
        yield from self._processes()

    def _findings(self) -> Metric:
        policy = self.config.policy
        own = [one.name for one in policy.rules.rules] + [one.name for one in policy.dns_lists]
        text = "Messages, by the checks and rules that matched them."
        metric = CounterMetricFamily("postsift_findings", text, labels=["name"])
        for name in dict.fromkeys(filter(None, [*Symbol.__members__, *own])):
            metric.add_metric([name], self.findings.used(name))
        return metric

    def _counted(self, name: str, family: Family) -> Metric:
        """Include all series of each configured front end, even at zero, so that rates work."""
        kinds = {listener.kind for listener in self.config.listeners}
        series = [
            totals
            for totals in self.metrics.totals(name)
            if "frontend" not in family.labels
            or totals[0][0] in kinds
            or (totals[0][0] == NO_FRONTEND and totals[0][1] in BACKGROUND_FAULTS)
        ]
        if family.type == "histogram":
            histogram = HistogramMetricFamily(
                f"postsift_{name}", family.help, labels=[*family.labels]
            )
            bounds = [*map(floatToGoString, family.bounds), "+Inf"]  # type: ignore[no-untyped-call,unused-ignore]
            for labels, total, buckets in series:
                histogram.add_metric(labels, [*zip(bounds, buckets, strict=True)], total)
            return histogram
        make = CounterMetricFamily if family.type == "counter" else GaugeMetricFamily
        metric = make(f"postsift_{name}", family.help, labels=[*family.labels])
        for labels, total, _ in series:
            metric.add_metric(labels, total)
        return metric

    def _processes(self) -> Iterator[Metric]:
        """The standard `process_*` series, once for each process."""
        merged: dict[str, Metric] = {}
        for column, pid in enumerate(self.metrics.pids()):
            worker = {"worker": str(column - 1) if column else "main"}
            for metric in ProcessCollector(pid=pid.__str__, registry=None).collect():
                samples, metric.samples = metric.samples, []
                merged.setdefault(metric.name, metric).samples += [
                    sample._replace(labels=worker) for sample in samples
                ]
        yield from merged.values()

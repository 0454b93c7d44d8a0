"""Define the Prometheus metrics. Labels come from closed sets, never from mail."""

import os
from collections.abc import Iterator, Mapping, Sequence
from enum import StrEnum
from itertools import accumulate, product
from typing import Literal, NamedTuple

from postsift.config.schema import ListenerKind
from postsift.telemetry.counters import (
    HourlyCounters,
    LatestValue,
    Series,
    SharedTable,
    UsageCounters,
)
from postsift.verdict import Action, Reason, Undelivered, Verdict

_SCORES = (-10, -5, -2.5, 0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12.5, 15, 20, 30)
_SCAN_SECONDS = (0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.05, 0.25, 1, 5)
_RELAY_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5, 30, 90)


class Fault(StrEnum):
    SCAN = "scan"
    RELAY = "relay"
    SPOOL = "spool"
    STATE = "state"
    QUARANTINE = "quarantine"
    DNS = "dns"
    RATE = "rate"
    PROTOCOL = "protocol"
    TIMEOUT = "timeout"
    TLS = "tls"
    PEER = "peer"
    BUSY = "busy"
    DESCRIPTORS = "descriptors"
    INTERNAL = "internal"


class Family(NamedTuple):
    type: Literal["counter", "gauge", "histogram"]
    help: str
    labels: Mapping[str, Sequence[str]] = {}  # the first is `frontend`, if it has that label
    bounds: Sequence[float] = ()  # of a histogram's buckets


# The `frontend` label for faults that belong to no connection, and the kinds that can have it.
NO_FRONTEND = "none"
BACKGROUND_FAULTS = (Fault.STATE, Fault.DNS)

_ALL = {"frontend": [kind for kind in ListenerKind if kind is not ListenerKind.WEB]}
_MAIL = {"frontend": [kind for kind in ListenerKind if kind.takes_mail]}
_PROXIES = {"frontend": [ListenerKind.SMTP, ListenerKind.LMTP]}

FAMILIES = {
    "messages": Family(
        "counter", "Messages, by what became of them.", {**_MAIL, "action": [*Action, *Undelivered]}
    ),
    "errors": Family(
        "counter",
        "Faults and refused connections.",
        {"frontend": [*_ALL["frontend"], NO_FRONTEND], "kind": [*Fault]},
    ),
    "log_lines_dropped": Family("counter", "Log lines that could not be written."),
    "open_connections": Family("gauge", "Open connections.", _ALL),
    "score": Family("histogram", "The model's scores.", _MAIL, _SCORES),
    "scan_seconds": Family("histogram", "Time to judge a message.", _MAIL, _SCAN_SECONDS),
    "relay_seconds": Family(
        "histogram", "Time from DATA to the next hop's last reply.", _PROXIES, _RELAY_SECONDS
    ),
    "workers": Family("gauge", "Workers that are serving."),
    "worker_restarts": Family("counter", "Workers that died or stalled and were replaced."),
    "reloads": Family("counter", "Reloads of settings or model.", {"result": ["ok", "refused"]}),
}


class Metrics:
    """All series, allocated in shared memory at start-up. Counts outlive their worker."""

    def __init__(self, columns: int = 1) -> None:
        self._rows: dict[str, dict[tuple[str, ...], slice]] = {name: {} for name in FAMILIES}
        end = 0
        for name, family in FAMILIES.items():
            for labels in product(*family.labels.values()):
                start, end = end, end + (len(family.bounds) + 2 if family.bounds else 1)
                self._rows[name][labels] = slice(start, end)
        self._pid_row = end
        self.table = SharedTable(end + 1, columns)

    def series(self, name: str, *labels: str) -> Series:
        return Series(self.table, self._rows[name][labels].start, FAMILIES[name].bounds)

    def totals(self, name: str) -> Iterator[tuple[tuple[str, ...], float, list[float]]]:
        """Each series' labels, its value or sum, and a histogram's cumulative buckets."""
        for labels, rows in self._rows[name].items():
            value, *buckets = map(self.table.total, range(rows.start, rows.stop))
            yield labels, value, [*accumulate(buckets)]

    def enter(self, column: int, pid: int) -> None:
        """Make `column` this process's own. Call this before `series`."""
        self.table.column = column
        self.table.cells[self.table.index(self._pid_row)] = pid

    def pids(self) -> list[int]:
        """The process in each column, or 0."""
        return [int(pid) for pid in self.table.cells[self._pid_row * self.table.columns :]]

    def release(self, column: int) -> None:
        """Zero the gauges of a dead worker."""
        self.table.clear(column, slice(self._pid_row, None))
        for name, family in FAMILIES.items():
            for rows in self._rows[name].values() if family.type == "gauge" else ():
                self.table.clear(column, rows)


class DaemonCounters:
    """The counts of a whole daemon. Column 0 is the supervisor's, and each worker has one more."""

    def __init__(self, workers: int = 0) -> None:
        self.metrics = Metrics(1 + workers)
        self.usage = UsageCounters(1 + workers)
        # By name. A reload may add rules, so these series cannot be allocated at start-up.
        self.findings = UsageCounters(1 + workers)
        self.recipients = HourlyCounters(1 + workers)  # by login
        self.state_revision = LatestValue(1 + workers)  # of the corrections in PostgreSQL
        self.daemon_id = os.urandom(8).hex()
        self.enter(0)

    def enter(self, column: int) -> None:
        self.metrics.enter(column, os.getpid())
        for table in self.usage, self.findings, self.recipients, self.state_revision:
            table.column = column

    def release(self, column: int) -> None:
        """Zero the gauges and the resource usage of a dead worker."""
        self.metrics.release(column)
        self.usage.clear(column, slice(None))


_FAULT_BY_REASON = {
    Reason.ERROR: Fault.SCAN,
    Reason.RELAY: Fault.RELAY,
    Reason.SPOOL: Fault.SPOOL,
    Reason.RATE: Fault.RATE,
}


class Meters:
    """One front end's series, looked up once."""

    def __init__(self, metrics: Metrics, kind: ListenerKind) -> None:
        series = metrics.series
        self.errors = {fault: series("errors", kind, fault) for fault in Fault}
        self.connections = series("open_connections", kind)
        if kind in _MAIL["frontend"]:
            self.messages = {a: series("messages", kind, a) for a in (*Action, *Undelivered)}
            self.score = series("score", kind)
            self.scan = series("scan_seconds", kind)
        if kind in _PROXIES["frontend"]:
            self.relay = series("relay_seconds", kind)

    def count(self, verdict: Verdict) -> None:
        delivery, reason = verdict.delivery, verdict.reason
        self.messages[verdict.outcome].add()
        if verdict.scan_seconds is not None:
            self.scan.observe(verdict.scan_seconds)
        if delivery.relay_seconds is not None:
            self.relay.observe(delivery.relay_seconds)
        if delivery.error and verdict.action is Action.HOLD:
            self.errors[Fault.QUARANTINE].add()
        if reason is Reason.SCORE and verdict.score is not None:
            self.score.observe(verdict.score)
        elif fault := _FAULT_BY_REASON.get(reason):
            self.errors[fault].add()

"""Load the model that the daemon serves, and detect when it has changed."""

import importlib
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import filterlib
from filterlib.reading import containers
from postsift.config.schema import Config
from postsift.file_stamp import file_stamp
from postsift.scan.served import Served
from postsift.state import PostgresUrl, State
from postsift.store import corrections, list_entries
from postsift.store.errors import StateError, UnavailableError
from postsift.store.site_key import site_key
from postsift.telemetry.counters import LatestValue

# How long the supervisor waits for a lock on the corrections database. The wait is short if it can
# go on serving the same model with the earlier corrections, and long otherwise.
MAX_SHORT_LOCK_WAIT_SECONDS = 0.1
MAX_LONG_LOCK_WAIT_SECONDS = 2.0
# Storing a correction also locks the database, so only a fault that lasts this long is reported.
REPORT_AFTER_SECONDS = 5.0
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 3.0
# The pause after a failure is this many times as long as the attempt took.
RETRY_PAUSE_FACTOR = 10
MAX_SILENCE_SECONDS = 1.5
_UNKNOWN = "unknown"


def stamp(config: Config) -> tuple[object, object]:
    """Values that differ once the model or the corrections have changed. They are polled often."""
    try:
        of_state = config.state and corrections.DATABASE.at(config.state).stamp()
    except StateError:
        of_state = _UNKNOWN
    return _model_stamp(config), of_state


def _model_stamp(config: Config) -> object:
    return config.model and file_stamp(config.model)


def retry_time(started: float) -> float:
    """When to retry an attempt that has just failed. Both times are from `time.monotonic`."""
    now = time.monotonic()
    return now + min(
        max(MIN_RETRY_SECONDS, RETRY_PAUSE_FACTOR * (now - started)), MAX_RETRY_SECONDS
    )


class Loaded(NamedTuple):
    """What to serve, and what is needed to tell when to load it again."""

    served: Served
    base_id: str  # of the model without corrections
    stamp: tuple[object, object]
    time: float  # from `time.monotonic`, once it was loaded
    retry_at: float = math.inf  # finite if the state could not be read
    unreadable_since: float = math.inf

    def is_outdated(self, config: Config, revision: LatestValue) -> bool:
        """A database server may hang, so it is tried only just after a worker has heard from it."""
        now = time.monotonic()
        if not isinstance(config.state, PostgresUrl):
            return now >= self.retry_at or stamp(config) != self.stamp
        heard, number = revision.latest()
        is_up = heard > max(self.time, now - MAX_SILENCE_SECONDS)
        has_changed = now >= self.retry_at if self.retry_at != math.inf else number != self.stamp[1]
        return _model_stamp(config) != self.stamp[0] or (is_up and has_changed)


def load_for_serving(
    config: Config, in_use: Loaded | None, on_fault: Callable[[StateError], None]
) -> Loaded:
    """Raise InputError if the model cannot be used.

    If the state cannot be read, keep the model in use if it has the same base model. Otherwise
    return the base model without corrections."""
    started, before = time.monotonic(), stamp(config)
    base = filterlib.load(config.model)
    same = in_use if in_use and in_use.base_id == base.id else None
    state = config.state
    if config.resolver:
        importlib.import_module("postsift.scan.lookups")  # before the fork, so workers share it
    try:
        if before[1] is _UNKNOWN:
            raise UnavailableError(f"cannot use {state}: it does not answer")
        _wait_for_lock(state, MAX_SHORT_LOCK_WAIT_SECONDS if same else MAX_LONG_LOCK_WAIT_SECONDS)
        if state and config.has_quarantine and not (in_use and in_use.served.release_key):
            site_key(state)  # Making the key changes the stamp.
            before = stamp(config)
        model = corrections.adapted(base, state, config.policy, keep_fit=True)
        entries = list_entries.read(state) if state else []
        key = site_key(state) if state and config.has_quarantine else b""
    except StateError as error:
        since = min(started, same.unreadable_since) if same else started
        if not same or time.monotonic() - since >= REPORT_AFTER_SECONDS:
            on_fault(error)
        old = in_use.served if in_use else Served(base)
        served = old if same else old._replace(model=_warmed_up(base))
        return Loaded(served, base.id, before, time.monotonic(), retry_time(started), since)
    return Loaded(Served(_warmed_up(model), entries, key), base.id, before, time.monotonic())


def _wait_for_lock(state: State | None, seconds: float) -> None:
    """Raise StateError if the corrections stay locked for `seconds`. A read would wait longer."""
    if isinstance(state, Path) and corrections.DATABASE.exists(state):
        with corrections.DATABASE.opened(state, seconds):
            pass


def _warmed_up(model: filterlib.Model) -> filterlib.Model:
    """Scan once before forking, so that workers share lazy data such as the Chinese dictionary."""
    model.classify("Subject: 你好\n\n你好 https://example.org/\n".encode())
    containers.preload()
    return model

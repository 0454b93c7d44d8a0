"""Load the model that the daemon serves, and detect when it has changed."""

import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import filterlib
from filterlib.reading import containers
from postsift.config.schema import Config
from postsift.file_stamp import file_stamp
from postsift.store import corrections
from postsift.store.errors import StateError

# How long the supervisor waits for a lock on the corrections database. The wait is short if it can
# go on serving the same model with the earlier corrections, and long otherwise.
MAX_SHORT_LOCK_WAIT_SECONDS = 0.1
MAX_LONG_LOCK_WAIT_SECONDS = 2.0
# Storing a correction also locks the database, so only a fault that lasts this long is reported.
REPORT_AFTER_SECONDS = 5.0
MIN_RETRY_SECONDS, MAX_RETRY_SECONDS = 1.0, 4.0
# The pause after a failure is this many times as long as the attempt took.
RETRY_PAUSE_FACTOR = 10


def stamp(config: Config) -> object:
    """A value that differs once the model or the corrections have changed. It is polled often."""
    database = config.state and config.state / corrections.DATABASE.name
    return [file_stamp(path) for path in (config.model, database) if path]


def retry_time(started: float) -> float:
    """When to retry an attempt that has just failed. Both times are from `time.monotonic`."""
    now = time.monotonic()
    return now + min(
        max(MIN_RETRY_SECONDS, RETRY_PAUSE_FACTOR * (now - started)), MAX_RETRY_SECONDS
    )


class Loaded(NamedTuple):
    """A model to serve, and what is needed to tell when to load another."""

    model: filterlib.Model
    base_id: str  # of the model without corrections
    stamp: object
    retry_at: float = math.inf  # finite if the corrections could not be read
    unreadable_since: float = math.inf

    def is_outdated(self, config: Config) -> bool:
        return time.monotonic() >= self.retry_at or stamp(config) != self.stamp


def load_for_serving(
    config: Config, in_use: Loaded | None, on_fault: Callable[[StateError], None]
) -> Loaded:
    """Raise InputError if the model cannot be used.

    If the corrections cannot be read, keep the model in use if it has the same base model.
    Otherwise return the base model without corrections."""
    started, before = time.monotonic(), stamp(config)
    base = filterlib.load(config.model)
    same = in_use if in_use and in_use.base_id == base.id else None
    try:
        _wait_for_lock(
            config.state, MAX_SHORT_LOCK_WAIT_SECONDS if same else MAX_LONG_LOCK_WAIT_SECONDS
        )
        model = corrections.adapted(base, config.state, config.policy)
    except StateError as error:
        since = min(started, same.unreadable_since) if same else started
        if not same or time.monotonic() - since >= REPORT_AFTER_SECONDS:
            on_fault(error)
        model = same.model if same else _warmed_up(base)
        return Loaded(model, base.id, before, retry_time(started), since)
    return Loaded(_warmed_up(model), base.id, before)


def _wait_for_lock(state: Path | None, seconds: float) -> None:
    """Raise StateError if the corrections stay locked for `seconds`. A read would wait longer."""
    if state and corrections.DATABASE.exists(state):
        with corrections.DATABASE.opened(state, seconds):
            pass


def _warmed_up(model: filterlib.Model) -> filterlib.Model:
    """Scan once before forking, so that workers share lazy data such as the Chinese dictionary."""
    model.classify("Subject: 你好\n\n你好 https://example.org/\n".encode())
    containers.preload()
    return model

"""Write to a database in batches from a thread, so that mail never waits for the database."""

import contextlib
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from postsift.faults import locate
from postsift.state import State
from postsift.store.database import Database
from postsift.store.errors import StateError, UnavailableError
from postsift.store.open_database import OpenDatabase
from postsift.store.sql import Sql, transaction

MAX_QUEUED_ROWS = 20_000  # further rows are dropped
MAX_BATCH_ROWS = 2000
MAX_WAIT_SECONDS = 5  # for a lock, or for a server's answer
EXPIRY_SECONDS = 10  # the interval between deletions of expired rows
RETRY_SECONDS = 1


class BatchTarget:
    """What a `BatchWriter` writes to. Its methods run in the writer's thread."""

    database: Database
    gather_seconds: float  # rows that arrive within this time form one batch
    idle_seconds: float = 1  # the interval between calls of `refresh` while nothing is written

    def append(self, db: Sql, rows: Sequence[Any]) -> None:
        raise NotImplementedError

    def expire(self, db: Sql) -> None:
        raise NotImplementedError

    def weight(self, row: Any) -> int:
        """How many ordinary rows this one counts as in the queue."""
        return 1

    def has(self, db: Sql, row: Any) -> bool:
        """Whether the row was stored. It may say False if appending a row twice does no harm."""
        return False

    def refresh(self, db: Sql) -> None:
        """Read what other processes have written."""

    def forget(self) -> None:
        """Drop what was read, because the database is gone."""


class BatchWriter:
    def __init__(
        self, state: State, target: BatchTarget, on_fault: Callable[[StateError], None]
    ) -> None:
        """The writer calls `on_fault` from its own thread, for every fault."""
        self._state, self._target, self._on_fault = state, target, on_fault
        self._file = OpenDatabase(target.database, state) if isinstance(state, Path) else None
        self._place = target.database.at(state)
        self._waiting: deque[object] = deque()
        self._queued = self._dropped = 0
        self._lock = threading.Lock()
        self._batch: list[object] = []  # kept while the database is unavailable
        self._next_expiry = 0.0
        self._has_work, self._closing = threading.Event(), threading.Event()
        self.has_started = threading.Event()  # set after the first attempt at the database
        self._thread = threading.Thread(target=self._run, name="batch-writer", daemon=True)
        self._thread.start()

    def add(self, row: object) -> None:
        weight = self._target.weight(row)
        with self._lock:
            if self._queued + weight > MAX_QUEUED_ROWS:
                self._dropped += 1
                return
            self._queued += weight
            self._waiting.append(row)
        if not self._has_work.is_set():
            self._has_work.set()

    def stop(self) -> None:
        """Have the queued rows written. `join` waits for that."""
        self._closing.set()
        self._has_work.set()

    def join(self, seconds: float) -> None:
        self._thread.join(seconds)

    def _run(self) -> None:
        while True:
            self._has_work.clear()
            is_last = self._closing.is_set()
            has_failed = not self._attempt()
            self.has_started.set()
            if is_last:
                break
            if has_failed:
                self._closing.wait(RETRY_SECONDS)
            elif self._has_work.wait(self._target.idle_seconds):
                self._closing.wait(self._target.gather_seconds)
        if self._file:
            self._file.close()

    def _attempt(self) -> bool:
        try:
            with self._place.faults():
                self._write()
            return True
        except StateError as error:
            fault = error
        except Exception as error:  # a bug must not end the thread, and all writing with it
            fault = StateError(f"cannot write {self._place}: {locate(error)}")
        if not isinstance(fault, UnavailableError):
            self._batch.clear()
            self._take(len(self._waiting))
        self._on_fault(fault)
        return False

    @contextlib.contextmanager
    def _connection(self) -> Iterator[Sql]:
        if self._file:
            yield self._file.connection(MAX_WAIT_SECONDS)
        else:
            with self._target.database.opened(self._state, MAX_WAIT_SECONDS) as db:
                yield db

    def _write(self) -> None:
        if self._dropped:
            self._dropped = 0
            self._on_fault(StateError(f"{self._place} is written too slowly: rows were lost"))
        if self._file:
            if replaced := self._file.reopen_if_replaced():
                self._target.forget()
                self._on_fault(replaced)
            if not (self._waiting or self._batch or self._place.exists()):
                return
        with self._connection() as db:
            # A server that failed may have committed the batch without saying so.
            if self._batch and self._target.has(db, self._batch[0]):
                self._batch.clear()
            # Expiry comes first, since it may make room.
            if time.monotonic() >= self._next_expiry:
                self._next_expiry = time.monotonic() + EXPIRY_SECONDS
                if self._file:
                    self._file.forget_cache()
                with transaction(db):
                    self._target.expire(db)
            if self._batch:
                self._append_batch(db)
            for _ in range(0, len(self._waiting), MAX_BATCH_ROWS):
                self._batch = self._take(min(len(self._waiting), MAX_BATCH_ROWS))
                self._append_batch(db)
            self._target.refresh(db)

    def _take(self, count: int) -> list[object]:
        rows = [self._waiting.popleft() for _ in range(count)]
        weight = sum(map(self._target.weight, rows))
        with self._lock:
            self._queued -= weight
        return rows

    def _append_batch(self, db: Sql) -> None:
        with transaction(db):
            self._target.append(db, self._batch)
        self._batch = []

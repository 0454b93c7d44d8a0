"""Open one of the store's databases, wherever the state is, and bring its schema up to date."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from postsift.errors import UsageError
from postsift.state import State
from postsift.store import sqlite
from postsift.store.errors import DamageError, StateError
from postsift.store.sql import Sql, transaction_for_migration
from postsift.store.sqlite import SqliteConnection, SqliteFile

if TYPE_CHECKING:
    from postsift.store.postgresql import PostgresTables

# The steps that lead from one version of a schema to the next. Each is SQL or a function.
Migration = tuple[str | Callable[[Sql], None], ...]


def required(state: State | None) -> State:
    if state is None:
        raise UsageError(
            "no state folder: give the daemon's with --state DIR, POSTSIFT_STATE or --config FILE"
        )
    return state


class Database(NamedTuple):
    name: str  # of its file in a state folder
    # The first one makes version 1 from nothing. Never change one that has been released.
    migrations: tuple[Migration, ...]
    # For SQLite. If durable, a commit survives a power cut; if not, commits are cheap.
    durable: bool
    # For SQLite. With a write-ahead log, readers and the writer never wait for each other.
    # Without one, reading needs no free space.
    uses_wal: bool = True

    @property
    def version(self) -> int:
        return len(self.migrations)

    def file(self, folder: Path) -> SqliteFile:
        return SqliteFile(folder / self.name, self.durable, self.uses_wal)

    def at(self, state: State) -> "SqliteFile | PostgresTables":
        if isinstance(state, Path):
            return self.file(state)
        try:
            from postsift.store.postgresql import PostgresTables  # optional, and slow to import
        except ImportError:
            raise UsageError(
                "a state in PostgreSQL needs its driver: install postsift with the extra "
                "[postgresql], or run: pip install 'psycopg[binary]'"
            ) from None
        return PostgresTables(state, self.name.removesuffix(".db"))

    def exists(self, state: State) -> bool:
        return self.at(state).exists()

    def connect(self, state: State, wait_seconds: float, migrate: bool = True) -> Sql:
        """Open the database, creating it if needed. Wait up to `wait_seconds` for a lock."""
        with (place := self.at(state)).faults():
            db = place.connect(wait_seconds)
            try:
                if self._known_version(db, state) < self.version and migrate:
                    self._migrate(db, state)
            except BaseException:
                db.close()
                raise
        return db

    @contextlib.contextmanager
    def opened(self, state: State, wait_seconds: float = 60, migrate: bool = True) -> Iterator[Sql]:
        with (
            self.at(state).faults(),
            contextlib.closing(self.connect(state, wait_seconds, migrate)) as db,
        ):
            yield db

    def verify(self, state: State, wait_seconds: float = 60) -> None:
        """Check an existing database, and change nothing. Raise StateError."""
        with self.opened(state, wait_seconds, migrate=False) as db:
            with contextlib.closing(self.blank(self._known_version(db, state))) as blank:
                objects, tables = blank.object_names(), blank.tables()
            if not isinstance(db, SqliteConnection):
                for table in tables:
                    db.execute(f"SELECT 1 FROM {table} LIMIT 1")
            elif db.execute("PRAGMA quick_check(1)").fetchone() != ("ok",) or (
                objects - db.object_names()
            ):
                raise DamageError(f"cannot use {self.at(state)}: it is damaged")

    def blank(self, version: int) -> SqliteConnection:
        """An empty database in memory, with that version of the schema."""
        _apply(db := sqlite.in_memory(), self.migrations[:version])
        return db

    def _known_version(self, db: Sql, state: State) -> int:
        if not 0 <= (found := db.version()) <= self.version:
            raise StateError(
                f"{self.at(state)} has schema version {found}, and this postsift knows "
                f"{self.version}: upgrade postsift"
            )
        return found

    def _migrate(self, db: Sql, state: State) -> None:
        """All steps are one transaction, so a process that is killed leaves the old data whole."""
        with transaction_for_migration(db):
            # The version is read again, since another process may have migrated meanwhile.
            if pending := self.migrations[self._known_version(db, state) :]:
                _apply(db, pending)
                db.set_version(self.version)


def _apply(db: Sql, migrations: tuple[Migration, ...]) -> None:
    for migration in migrations:
        for step in migration:
            if isinstance(step, str):
                db.define(step)
            else:
                step(db)

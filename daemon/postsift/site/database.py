"""Open a private SQLite file in the state folder, with a known version of its schema."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from postsift.errors import UsageError

DAY_SECONDS = 86_400


class StateError(UsageError):
    """The state folder cannot be read or written. The text names the file and the cause."""


def required(state: Path | None) -> Path:
    if state is None:
        raise UsageError(
            "no state folder: give the daemon's with --state DIR, POSTSIFT_STATE or --config FILE"
        )
    return state


class Database(NamedTuple):
    name: str
    version: int
    schema: tuple[str, ...]
    # Durable: a commit survives a power cut, and reading needs no free space.
    # Otherwise: commits are cheap, and readers never wait for them.
    durable: bool

    @contextlib.contextmanager
    def faults(self, state: Path) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            raise StateError(f"cannot use {state / self.name}: {cause}") from error

    def exists(self, state: Path) -> bool:
        with self.faults(state):
            try:
                return (state / self.name).stat().st_size > 0
            except FileNotFoundError:
                return False

    def connect(self, state: Path, wait_seconds: float) -> sqlite3.Connection:
        """Make the file if need be. `wait_seconds` is the patience for another process's lock."""
        with self.faults(state):
            _create(state / self.name)
            connection = sqlite3.connect(
                state / self.name, wait_seconds, isolation_level=None, check_same_thread=False
            )
            try:
                self._prepare(connection, state)
            except BaseException:
                connection.close()
                raise
        return connection

    @contextlib.contextmanager
    def opened(self, state: Path, wait_seconds: float = 60) -> Iterator[sqlite3.Connection]:
        with self.faults(state), contextlib.closing(self.connect(state, wait_seconds)) as db:
            yield db

    def _prepare(self, db: sqlite3.Connection, state: Path) -> None:
        db.execute("PRAGMA secure_delete = ON")
        db.execute(f"PRAGMA synchronous = {'EXTRA' if self.durable else 'NORMAL'}")
        if not _version(db):
            if not self.durable:
                # SQLite does not wait for this lock. Whoever holds it is making the same change.
                with contextlib.suppress(sqlite3.OperationalError):
                    db.execute("PRAGMA journal_mode = WAL")
            with transaction(db):
                if not _version(db):  # another process may have come first
                    for statement in (*self.schema, f"PRAGMA user_version = {self.version}"):
                        db.execute(statement)
        if (found := _version(db)) != self.version:
            raise StateError(
                f"{state / self.name} has schema version {found}, and this postsift knows "
                f"{self.version}: upgrade postsift"
            )


@contextlib.contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    """The write lock is taken first: SQLite does not wait for one that is asked for later."""
    db.execute("BEGIN IMMEDIATE")
    with db:
        yield


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _create(path: Path) -> None:
    """Root gives a new file to the folder's owner. SQLite's journals follow the file."""
    if path.is_symlink():  # the folder's owner could point root at any file
        raise StateError(f"cannot use {path}: it is a symbolic link")
    if path.exists():
        return
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    with contextlib.suppress(FileExistsError):
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if os.geteuid() == 0:
                folder = path.parent.stat()
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
        finally:
            os.close(descriptor)

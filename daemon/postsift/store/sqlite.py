"""Keep a database in a private SQLite file of the state folder."""

import contextlib
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from postsift.file_stamp import file_stamp
from postsift.store.errors import DamageError, StateError, UnavailableError

# SQLite reports a missing table or column with its generic code.
_DAMAGE_CODES = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)


class SqliteConnection(sqlite3.Connection):
    """`Sql` says what the methods do."""

    uses_wal = False

    def begin_writing(self) -> None:
        self.execute("BEGIN IMMEDIATE")  # SQLite does not wait to upgrade a read lock

    def begin_reading(self) -> None:
        self.execute("BEGIN")

    def begin_migration(self) -> None:
        if self.uses_wal:
            # SQLite does not wait for this lock. Whoever holds it is making the same change.
            with contextlib.suppress(sqlite3.OperationalError):
                self.execute("PRAGMA journal_mode = WAL")
        self.begin_writing()

    def define(self, statement: str) -> None:
        self.execute(statement)

    def keep_uncompressed(self, table: str, column: str) -> None:
        pass

    def version(self) -> int:
        return int(self.execute("PRAGMA user_version").fetchone()[0])

    def set_version(self, version: int) -> None:
        self.execute(f"PRAGMA user_version = {version}")

    def batches(self, query: str, size: int) -> Iterator[list[Any]]:
        rows = self.execute(query)
        while batch := rows.fetchmany(size):
            yield batch

    def finish_loading(self, table: str) -> None:
        pass

    def is_larger_than(self, size: int) -> bool:
        query = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        return int(self.execute(query).fetchone()[0]) > size

    def object_names(self) -> set[str]:
        """The names of the tables, indexes and views."""
        return {name for (name,) in self.execute("SELECT name FROM sqlite_master")}

    def tables(self) -> dict[str, list[str]]:
        """The names of each table's columns. SQLite's own tables are left out."""
        query = """SELECT t.name, c.name FROM sqlite_master AS t, pragma_table_info(t.name) AS c
            WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite%' ORDER BY t.name, c.cid"""
        tables: dict[str, list[str]] = {}
        for table, column in self.execute(query):
            tables.setdefault(table, []).append(column)
        return tables


def in_memory() -> SqliteConnection:
    return sqlite3.connect(":memory:", factory=SqliteConnection)


class SqliteFile:
    def __init__(self, path: Path, durable: bool, uses_wal: bool) -> None:
        self.path, self._durable, self._uses_wal = path, durable, uses_wal

    def __str__(self) -> str:
        return str(self.path)

    @contextlib.contextmanager
    def faults(self) -> Iterator[None]:
        """Turn the errors of SQLite and of the system into StateError."""
        try:
            yield
        except OSError as error:
            raise StateError(f"cannot use {self}: {error.strerror}") from error
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            kind = DamageError if code in _DAMAGE_CODES else StateError
            kind = UnavailableError if code == sqlite3.SQLITE_BUSY else kind
            raise kind(f"cannot use {self}: {error}") from error

    def exists(self) -> bool:
        with self.faults():
            try:
                return self.path.stat().st_size > 0
            except FileNotFoundError:
                return False

    def stamp(self) -> object:
        """A value that differs after a change. It needs a database without a write-ahead log."""
        return file_stamp(self.path)

    def connect(self, wait_seconds: float) -> SqliteConnection:
        _create(self.path)
        db = sqlite3.connect(
            self.path,
            timeout=wait_seconds,
            isolation_level=None,
            check_same_thread=False,
            factory=SqliteConnection,
        )
        db.uses_wal = self._uses_wal
        try:
            db.execute("PRAGMA secure_delete = ON")
            db.execute(f"PRAGMA synchronous = {'EXTRA' if self._durable else 'NORMAL'}")
        except BaseException:
            db.close()
            raise
        return db

    def remove(self) -> None:
        """Delete the journals and then the file, so SQLite cannot apply them to a new file."""
        with self.faults():
            for suffix in "-journal", "-wal", "-shm", "":
                self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)


def _create(path: Path) -> None:
    """Create the file if it is missing. Root gives it to the folder's owner.

    SQLite then gives its journals the same owner."""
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

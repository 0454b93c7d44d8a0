"""Keep a SQLite file open for writing, and reopen it if it is deleted or replaced.

SQLite itself goes on using deleted files, and would apply their write-ahead log to a new file of
the same name ("How To Corrupt An SQLite Database File", on unlinking a file that is in use)."""

import contextlib
import fcntl
import os
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from postsift.store.database import Database
from postsift.store.errors import ReplacedError
from postsift.store.sql import Sql

_Identity = tuple[int, int]  # a file's device and inode
_DELETED = (-1, -1)  # for a file that was gone before its inode could be noted


class OpenDatabase:
    """A connection to a file in WAL mode, for the use of one thread."""

    def __init__(self, database: Database, folder: Path) -> None:
        self._database, self._folder = database, folder
        self._path = folder / database.name
        self._companions = [folder / f"{database.name}-{suffix}" for suffix in ("wal", "shm")]
        self._db: Sql | None = None
        # The inode identifies each file, since it cannot be reused while the file is open.
        self._open_files: dict[Path, _Identity] = {}

    def connection(self, wait_seconds: float) -> Sql:
        """Create the file if needed. Raise StateError."""
        if not self._db:
            before = _identity(self._path)
            self._db = self._database.connect(self._folder, wait_seconds)
            self._open_files[self._path] = before or _identity(self._path) or _DELETED
        db, has_only_main_file = self._db, len(self._open_files) == 1
        if has_only_main_file and db.execute("PRAGMA journal_mode").fetchone() == ("wal",):
            self._open_files |= {path: _identity(path) or _DELETED for path in self._companions}
        return db

    def forget_cache(self) -> None:
        """Empty SQLite's cache, which would hide damage to the file."""
        if self._db:
            self._db.execute("PRAGMA shrink_memory")

    def reopen_if_replaced(self) -> ReplacedError | None:
        """If the files have changed, close the old ones and return an error to report."""
        replaced = [path for path, known in self._open_files.items() if _identity(path) != known]
        if not replaced:
            return None
        if self._db and self._path in replaced:
            # If the file was only renamed, copy its write-ahead log into it before the log is
            # deleted.
            with contextlib.suppress(sqlite3.Error):
                self._db.execute("PRAGMA wal_checkpoint(PASSIVE)")
        self._delete_old_companions()
        self.close()
        return ReplacedError(f"{replaced[0]} was deleted or replaced; going on with the new file")

    def close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None
        self._open_files.clear()

    def _delete_old_companions(self) -> None:
        """Delete the old -wal and -shm files, but not new ones that another worker has made."""
        with contextlib.suppress(FileNotFoundError), _locked(self._folder):
            for path in self._companions:
                if path in self._open_files and _identity(path) == self._open_files[path]:
                    path.unlink(missing_ok=True)


def _identity(path: Path) -> _Identity | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)

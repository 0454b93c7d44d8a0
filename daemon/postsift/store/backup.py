"""Copy the databases of a state into one archive, and back again.

The archive is a zip file that holds a consistent copy of each database as a SQLite file, whether
the state is a folder or in PostgreSQL. The daemon may be running."""

import contextlib
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from postsift.errors import UsageError
from postsift.state import State
from postsift.store import console_schema, corrections, fit_cache, history, kept, sent
from postsift.store.copying import copy_database
from postsift.store.database import Database
from postsift.store.errors import DamageError, StateError

DATABASES = (
    corrections.DATABASE,
    history.DATABASE,
    sent.DATABASE,
    kept.DATABASE,
    console_schema.DATABASE,
)
MAX_DATABASE_BYTES = 1024**4
_SQLITE_START = b"SQLite format 3\0"


@contextlib.contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A temporary folder that only this user can enter."""
    with tempfile.TemporaryDirectory(prefix="postsift-") as name:
        yield Path(name)


def write(state: State, output: IO[bytes], on_damage: Callable[[DamageError], None]) -> list[str]:
    """Return the names of the databases that were saved. Raise UsageError or OSError.

    Any other damaged database is passed to `on_damage` and left out, so that the
    corrections are still saved."""
    present = []
    for database in DATABASES:
        try:
            if database.exists(state):
                database.verify(state)
                present.append(database)
        except DamageError as error:
            if database is corrections.DATABASE:
                raise
            on_damage(error)
    if not present:
        raise UsageError(f"{state} holds nothing to back up; is it the daemon's state folder?")
    with _scratch_folder() as scratch:
        for database in present:
            copy_database(database, state, scratch)
        with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for database in present:
                archive.write(scratch / database.name, database.name)
    return [database.name for database in present]


def restore(source: IO[bytes], state: State) -> tuple[list[str], int]:
    """Replace each database that the archive has. Return their names, and a count of held mail.

    If that count is not zero, the quarantine was left as it is, since its mail exists nowhere else.
    The archive is checked first, so a bad one changes nothing. Raise UsageError or OSError."""
    with _scratch_folder() as scratch:
        saved = _unpack(source, scratch)
        if held := _count_held(state) if kept.DATABASE in saved else 0:
            saved.remove(kept.DATABASE)
        for database in saved:
            if isinstance(state, Path) and database.exists(state):
                try:
                    database.verify(state)
                except DamageError:
                    database.file(state).remove()
            copy_database(database, scratch, state)
            if database is corrections.DATABASE:
                fit_cache.remove(state)  # It holds hashes of the words that were replaced.
    return [database.name for database in saved], held


def _count_held(state: State) -> int:
    with contextlib.suppress(DamageError):
        if kept.DATABASE.exists(state):
            with kept.DATABASE.opened(state) as db:
                return kept.count_held(db, kept.HeldSearch())
    return 0


def _unzip(path: Path) -> list[Database]:
    by_name = {database.name: database for database in DATABASES}
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            if not members or any(
                member.filename not in by_name or not 0 < member.file_size <= MAX_DATABASE_BYTES
                for member in members
            ):
                raise UsageError("this is not a backup, or it is from a newer postsift")
            archive.extractall(path.parent)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise UsageError(f"this is not a whole postsift backup: {error}") from None
    return [by_name[member.filename] for member in members]


def _unpack(source: IO[bytes], scratch: Path) -> list[Database]:
    """Unpack, verify and migrate the backup's databases."""
    start = source.read(len(_SQLITE_START))
    # With 0.1.0, a backup was a copy of corrections.db.
    is_copy = start == _SQLITE_START
    path = scratch / (corrections.DATABASE.name if is_copy else "archive")
    with path.open("wb") as copy:  # a pipe cannot seek
        copy.write(start)
        shutil.copyfileobj(source, copy)
    saved = [corrections.DATABASE] if is_copy else _unzip(path)
    try:
        for database in saved:
            database.verify(scratch)
            database.connect(scratch, 0).close()
    except StateError as error:
        raise UsageError(str(error).replace(f"{scratch}{os.sep}", "the backup's ")) from None
    return saved

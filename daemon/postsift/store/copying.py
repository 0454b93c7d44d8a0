"""Replace the content of one database with that of another, in one transaction."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from postsift.state import State
from postsift.store.database import Database
from postsift.store.sql import Sql, insert, transaction, transaction_for_reading
from postsift.store.sqlite import SqliteConnection

ROWS_AT_ONCE = 1024
LARGE_ROWS_AT_ONCE = 16  # of a table with a column named "content", whose rows may have a MiB each
MAX_STATEMENT_SECONDS = 600


def copy_database(database: Database, source: State, target: State) -> None:
    """Files are copied as they are. A copy to or from PostgreSQL has the newest schema."""
    are_files = isinstance(source, Path) and isinstance(target, Path)
    wait_seconds = 60 if are_files else MAX_STATEMENT_SECONDS
    with (
        database.opened(source, wait_seconds, migrate=not are_files) as original,
        transaction_for_reading(original),
    ):
        original.version()  # This takes the read lock, for which `backup` would wait for ever.
        with database.opened(target, wait_seconds, migrate=not are_files) as copy:
            if isinstance(original, SqliteConnection) and isinstance(copy, SqliteConnection):
                original.backup(copy)
            else:
                _copy_rows(database, original, copy)


def _copy_rows(database: Database, original: Sql, copy: Sql) -> None:
    with contextlib.closing(database.blank(database.version)) as blank:
        tables = blank.tables()
    with transaction(copy):
        for table, columns in tables.items():
            copy.execute(f"DELETE FROM {table}")
            for rows in _batches(original, table, columns):
                insert(copy, table, columns, rows)
            copy.finish_loading(table)


def _batches(db: Sql, table: str, columns: list[str]) -> Iterator[list[Any]]:
    query = f"""SELECT "{'", "'.join(columns)}" FROM {table}"""
    return db.batches(query, LARGE_ROWS_AT_ONCE if "content" in columns else ROWS_AT_ONCE)

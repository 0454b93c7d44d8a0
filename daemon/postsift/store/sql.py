"""Define what the store needs of SQLite and of PostgreSQL, and the SQL helpers that both use.

Queries are written once, in the SQL that both understand, with `?` for each parameter."""

import contextlib
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, Protocol

DAY_SECONDS = 86_400
MAX_ROWS_PER_INSERT = 128


class Rows(Protocol):
    @property
    def rowcount(self) -> int: ...
    def fetchone(self) -> Any: ...
    def fetchall(self) -> list[Any]: ...


class Sql(Protocol):
    """An open connection. Outside a transaction, each statement commits by itself."""

    def execute(self, query: str, values: Sequence[Any] = (), /) -> Rows: ...
    def commit(self) -> None: ...
    def rollback(self) -> None: ...
    def close(self) -> None: ...

    def begin_writing(self) -> None:
        """Begin a transaction, and wait until no other connection is in such a one."""

    def begin_reading(self) -> None:
        """Begin a transaction in which all queries see the same rows."""

    def begin_migration(self) -> None:
        """Like `begin_writing`, for a database that may have no tables yet."""

    def define(self, statement: str) -> None:
        """Run a statement of a migration. Its column types are SQLite's."""

    def keep_uncompressed(self, table: str, column: str) -> None:
        """In a migration, ask that a column be quick to read rather than small."""

    def version(self) -> int:
        """The version of the schema, which is 0 for a new database."""

    def set_version(self, version: int) -> None: ...

    def batches(self, query: str, size: int) -> Iterator[list[Any]]:
        """Yield a large result in pieces, inside a transaction."""

    def finish_loading(self, table: str) -> None:
        """After rows were copied in, make new rows take higher numbers and searches good plans."""

    def is_larger_than(self, size: int) -> bool:
        """Whether the rows take more bytes than that. A server's space is its own concern."""


@contextlib.contextmanager
def _ending(db: Sql) -> Iterator[None]:
    try:
        yield
        db.commit()
    except BaseException:
        db.rollback()
        raise


def transaction(db: Sql) -> contextlib.AbstractContextManager[None]:
    db.begin_writing()
    return _ending(db)


def transaction_for_reading(db: Sql) -> contextlib.AbstractContextManager[None]:
    db.begin_reading()
    return _ending(db)


def transaction_for_migration(db: Sql) -> contextlib.AbstractContextManager[None]:
    db.begin_migration()
    return _ending(db)


def marks(values: Sequence[object]) -> str:
    """A parameter for each value, as for `IN (...)`."""
    return ",".join("?" * len(values))


def escaped_for_like(text: str) -> str:
    """Make `text` stand for itself in a pattern of `LIKE ? ESCAPE '!'`."""
    return text.replace("!", "!!").replace("%", "!%").replace("_", "!_")


def insert(
    db: Sql,
    table: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[object]],
    on_conflict: str = "",
) -> None:
    """Insert many rows with few statements.

    `executemany` releases the GIL for each row, and a busy event loop is slow to give it back. Each
    statement inserts a power of two of rows, so that there are few distinct statements to
    prepare."""
    start, one_row = f"""INSERT INTO {table} ("{'","'.join(columns)}")""", f"({marks(columns)})"
    done = 0
    while left := len(rows) - done:
        count = min(1 << left.bit_length() - 1, MAX_ROWS_PER_INSERT)
        query = f"{start} VALUES {','.join([one_row] * count)} {on_conflict}"
        db.execute(query, [*chain.from_iterable(rows[done : done + count])])
        done += count

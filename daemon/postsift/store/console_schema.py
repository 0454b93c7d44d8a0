"""Define the console's database: accounts, credentials, log-in attempts and the audit record."""

import contextlib
from collections.abc import Iterator
from typing import Any

from postsift.state import State
from postsift.store.database import Database
from postsift.store.sql import Sql, transaction

MAX_WAIT_SECONDS = 3  # A person is waiting for the page.

_VERSION_1 = (
    """CREATE TABLE accounts (
        name TEXT NOT NULL PRIMARY KEY,
        role TEXT NOT NULL,
        password_hash TEXT NOT NULL,
        created REAL NOT NULL
    )""",
    """CREATE TABLE credentials (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        digest BLOB NOT NULL UNIQUE,    -- of the secret, which is never stored
        purpose TEXT NOT NULL,
        account TEXT NOT NULL,
        label TEXT NOT NULL,
        created REAL NOT NULL,
        expires REAL NOT NULL
    )""",
    "CREATE TABLE login_attempts (counter TEXT NOT NULL, time REAL NOT NULL)",
    "CREATE INDEX login_attempts_by_counter ON login_attempts (counter)",
    """CREATE TABLE audit (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        time REAL NOT NULL,
        actor TEXT NOT NULL,
        via TEXT NOT NULL,
        client TEXT NOT NULL,
        deed TEXT NOT NULL,
        target TEXT NOT NULL,           -- a message's id, a list's entry or an account's name
        detail TEXT NOT NULL,
        is_finished INTEGER NOT NULL
    )""",
    "CREATE INDEX audit_by_target ON audit (target)",
    "CREATE INDEX audit_by_time ON audit (time)",
)
DATABASE = Database("console.db", (_VERSION_1,), durable=True)


def rows(state: State, query: str, *values: object) -> list[Any]:
    with DATABASE.opened(state, MAX_WAIT_SECONDS) as db:
        return db.execute(query, values).fetchall()


@contextlib.contextmanager
def writing(state: State) -> Iterator[Sql]:
    with DATABASE.opened(state, MAX_WAIT_SECONDS) as db, transaction(db):
        yield db

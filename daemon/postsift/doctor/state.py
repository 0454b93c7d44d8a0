"""Check the databases of the state, without changing them."""

import os
from collections.abc import Iterator
from pathlib import Path

from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.errors import UsageError
from postsift.state import PostgresUrl, State
from postsift.store import corrections
from postsift.store.backup import DATABASES
from postsift.store.database import Database
from postsift.store.errors import DamageError, StateError

MAX_LOCK_WAIT_SECONDS = 5


def check(state: State) -> Iterator[Diagnosis]:
    if not isinstance(state, Path):
        yield _check_server(state)
    elif os.access(state, os.X_OK):  # otherwise the check of the folder reports the fault
        yield from _check_files(state)


def _check_server(url: PostgresUrl) -> Diagnosis:
    try:
        present = [database for database in DATABASES if database.exists(url)]
        for database in present:
            database.verify(url, MAX_LOCK_WAIT_SECONDS)
        with corrections.DATABASE.opened(url, MAX_LOCK_WAIT_SECONDS, migrate=False) as db:
            may_create, is_read_only = db.execute(
                """SELECT has_schema_privilege(current_schema(), 'CREATE'),
                current_setting('transaction_read_only') = 'on'"""
            ).fetchone()
    except UsageError as error:
        remedy = "Check that the server runs, and the URL's host, user, password and database."
        return Diagnosis(Level.FAIL, str(error), remedy)
    if is_read_only or not may_create:
        remedy = "Name the primary server, and make this user the owner of the database."
        return Diagnosis(Level.FAIL, f"{url} does not let this user create tables", remedy)
    return Diagnosis(Level.OK, f"database {url} can be used")


def _check_files(state: Path) -> Iterator[Diagnosis]:
    for database in DATABASES:
        path = state / database.name
        try:
            if not database.exists(state):
                continue
            if not os.access(path, os.R_OK | os.W_OK):
                remedy = "Run doctor as postsift's user, and give the file to that user."
                yield Diagnosis(Level.FAIL, f"{path} cannot be read and written", remedy)
                continue
            database.verify(state, MAX_LOCK_WAIT_SECONDS)
        except DamageError as error:
            yield Diagnosis(Level.FAIL, str(error), _repair(database))
        except StateError as error:
            remedy = "If another program has it open, close that. Otherwise, mend the cause."
            yield Diagnosis(Level.FAIL, str(error), remedy)
        else:
            yield Diagnosis(Level.OK, f"database {path} is sound")


def _repair(database: Database) -> str:
    if database is corrections.DATABASE:
        return "Run `postsift restore`, or start afresh with `postsift corrections reset --yes`."
    return "Run `postsift restore`, or delete the file. The daemon then starts a new one."

"""Check the databases in the state folder, without changing them."""

import os
from collections.abc import Iterator
from pathlib import Path

from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.store import corrections
from postsift.store.backup import DATABASES
from postsift.store.database import Database
from postsift.store.errors import DamageError, StateError

MAX_LOCK_WAIT_SECONDS = 5


def check(state: Path) -> Iterator[Diagnosis]:
    if not os.access(state, os.X_OK):
        return  # the check of the folder reports that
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

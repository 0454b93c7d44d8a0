"""Count recent attempts at a password, for all consoles together. All raise StateError."""

import time
from collections.abc import Sequence

from postsift.state import State
from postsift.store.console_schema import writing
from postsift.store.sql import Sql, insert, marks

MAX_ATTEMPTS = 10
WINDOW_MINUTES = 15


def take(state: State, counters: Sequence[str]) -> float | None:
    """Add an attempt to each counter and return its time, or return None if one of them is full.

    It is counted before the password is checked, so that parallel guesses gain nothing."""
    now, query = time.time(), "SELECT count(*) FROM login_attempts WHERE counter = ?"
    with writing(state) as db:
        _expire(db)
        if any(db.execute(query, [one]).fetchone()[0] >= MAX_ATTEMPTS for one in counters):
            return None
        insert(db, "login_attempts", ["counter", "time"], [(one, now) for one in counters])
    return now


def give_back(state: State, counters: Sequence[str], taken: float) -> None:
    query = f"DELETE FROM login_attempts WHERE time = ? AND counter IN ({marks(counters)})"
    with writing(state) as db:
        db.execute(query, [taken, *counters])


def expire(state: State) -> None:
    with writing(state) as db:
        _expire(db)


def _expire(db: Sql) -> None:
    db.execute("DELETE FROM login_attempts WHERE time < ?", [time.time() - WINDOW_MINUTES * 60])

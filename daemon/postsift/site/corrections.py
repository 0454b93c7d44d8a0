"""Keep a site's corrections as a journal, in which a message's last entry counts.

Deleting entries, as purging and rolling back do, brings the earlier ones back into force."""

import sqlite3
import time
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

import filterlib
from filterlib.learning import fit
from postsift.envelope import Envelope
from postsift.policy import Policy
from postsift.site import lessons
from postsift.site.database import DAY_SECONDS, Database, StateError, transaction
from postsift.site.lessons import Lesson

MOST_CORRECTIONS = 2000
# Entries that were relabelled or forgotten stay for a while, so that this can be undone.
MOST_REPLACED = 1000
REPLACED_DAYS = 30
MOST_BYTES = 64 * 1024 * 1024  # of the entries in force, and again of the replaced ones
USER_CHARACTERS = 254
READ_WAIT_SECONDS = 5

DATABASE = Database(
    "corrections.db",
    version=1,
    schema=(
        """CREATE TABLE journal (
            number INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, user TEXT NOT NULL,
            digest BLOB NOT NULL, label TEXT NOT NULL, mistake INTEGER NOT NULL,
            content BLOB NOT NULL)""",
        "CREATE INDEX by_digest ON journal (digest)",
        """CREATE VIEW in_force AS SELECT * FROM journal WHERE label != 'forget'
            AND number IN (SELECT max(number) FROM journal GROUP BY digest)""",
    ),
    durable=True,
)


class Label(StrEnum):
    SPAM = "spam"
    HAM = "ham"
    FORGET = "forget"


class Entry(NamedTuple):
    number: int
    time: float
    user: str
    label: Label
    message: filterlib.Message

    def correction(self, policy: Policy) -> filterlib.Correction:
        tag_at = policy.thresholds_for(Envelope(recipients=[self.user])).tag_at
        return filterlib.Correction(self.message, self.label is Label.SPAM, self.user, tag_at)


class Taught(NamedTuple):
    changed: int
    dropped: int  # corrections that had to make room


def fold_user(user: str) -> str:
    return user.strip().lower()[:USER_CHARACTERS].encode(errors="replace").decode()


def teach(state: Path, taught: Sequence[Lesson], label: Label, user: str) -> Taught:
    """All of it is on disk when this returns, and none if it raises StateError."""
    changed = 0
    with DATABASE.opened(state) as db, transaction(db):
        for digest, content, flagged in taught:
            last = db.execute(
                "SELECT label FROM journal WHERE digest = ? ORDER BY number DESC LIMIT 1", [digest]
            ).fetchone()
            if label != (last[0] if last else Label.FORGET):
                mistake = flagged != (label is Label.SPAM)
                kept = b"" if label is Label.FORGET else content
                row = time.time(), fold_user(user), digest, label, mistake, kept
                db.execute("INSERT INTO journal VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
                changed += 1
        return Taught(changed, _make_room(db) if changed else 0)


def _make_room(db: sqlite3.Connection) -> int:
    """Take from whoever has the most, so that nobody can crowd the others out.

    What the model had right anyway goes first, then the oldest."""
    surplus = db.execute(
        """WITH ranked AS (
            SELECT digest, number, length(content) AS size,
                row_number() OVER (PARTITION BY user ORDER BY mistake DESC, number DESC) AS place,
                mistake
            FROM in_force),
        counted AS (
            SELECT digest, row_number() OVER kept AS entries, sum(size) OVER kept AS bytes
            FROM ranked WINDOW kept AS (ORDER BY place, mistake DESC, number DESC))
        SELECT digest FROM counted WHERE entries > ? OR bytes > ?""",
        (MOST_CORRECTIONS, MOST_BYTES),
    ).fetchall()
    db.executemany("DELETE FROM journal WHERE digest = ?", surplus)
    # An entry goes no later than the one that replaced it, so nothing comes back into force.
    db.execute(
        """WITH replaced AS (
            SELECT number, length(content) AS size, coalesce(
                (SELECT min(number) FROM journal AS later
                    WHERE later.digest = journal.digest AND later.number > journal.number),
                number) AS successor
            FROM journal WHERE number NOT IN (SELECT number FROM in_force)),
        counted AS (
            SELECT replaced.number, time, row_number() OVER kept AS entries,
                sum(size) OVER kept AS bytes
            FROM replaced JOIN journal ON journal.number = successor
            WINDOW kept AS (ORDER BY successor DESC, replaced.number DESC))
        DELETE FROM journal WHERE number IN (
            SELECT number FROM counted WHERE entries > ? OR bytes > ? OR time < ?)""",
        (MOST_REPLACED, MOST_BYTES, time.time() - REPLACED_DAYS * DAY_SECONDS),
    )
    return len(surplus)


def in_force(state: Path, user: str | None = None) -> Iterator[Entry]:
    """Oldest first. Raise StateError."""
    if not DATABASE.exists(state):
        return
    with DATABASE.opened(state, READ_WAIT_SECONDS) as db:
        query = """SELECT number, time, user, label, content FROM in_force
            WHERE user = coalesce(?, user) ORDER BY number"""
        rows = db.execute(query, [user and fold_user(user)]).fetchall()
    for number, when, name, label, content in rows:
        try:
            yield Entry(number, when, name, Label(label), lessons.restore(content))
        except ValueError as error:
            raise StateError(f"{state / DATABASE.name}: entry {number} is damaged") from error


def adapted(model: filterlib.Model, state: Path | None, policy: Policy) -> filterlib.Model:
    """The model with the corrections in force. Raise StateError."""
    if state is None:
        return model
    return filterlib.adapt(model, (entry.correction(policy) for entry in in_force(state)))


def past_allowance(model: filterlib.Model, entries: Sequence[Entry], policy: Policy) -> set[int]:
    """The numbers of the entries that are kept but do not count. Give all of a user's."""
    views = [
        (e.number, example)
        for e in entries
        for example in fit.examples(model, e.correction(policy))
    ]
    counted = fit.within_allowance([example for _, example in views])
    return {number for (number, _), counts in zip(views, counted, strict=True) if not counts}


def purge(state: Path, user: str) -> int:
    return _erase(state, "user = ?", fold_user(user))


def roll_back_since(state: Path, since: float) -> int:
    return _erase(state, "time >= ?", since)


def roll_back_last(state: Path, count: int) -> int:
    return _erase(state, "number IN (SELECT number FROM journal ORDER BY 1 DESC LIMIT ?)", count)


def reset(state: Path) -> int:
    return _erase(state, "TRUE")


def _erase(state: Path, condition: str, *values: object) -> int:
    if not DATABASE.exists(state):
        return 0
    with DATABASE.opened(state) as db, transaction(db):
        return db.execute(f"DELETE FROM journal WHERE {condition}", values).rowcount

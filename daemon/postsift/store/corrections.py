"""Keep a site's corrections as a journal of entries.

A user's entry replaces that user's earlier entries for the same message. An administrator's entry
replaces everybody's. Deleting entries, as purging and rolling back do, brings the earlier ones back
into force."""

import time
from collections.abc import Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import filterlib
from filterlib.learning import fit
from postsift.envelope import mailbox_names
from postsift.policy import Policy
from postsift.state import State
from postsift.store import content, fit_cache
from postsift.store.database import Database
from postsift.store.errors import DamageError
from postsift.store.sql import DAY_SECONDS, Sql, marks, transaction

MAX_CORRECTIONS = 2000
# Replaced entries are kept for a while, so that relabelling and forgetting can be undone.
MAX_REPLACED = 1000
MAX_REPLACED_DAYS = 30
MAX_BYTES = 64 * 1024 * 1024  # for the entries in force, and separately for the replaced ones
MAX_USER_CHARACTERS = 254
MAX_READ_WAIT_SECONDS = 5

_VERSION_1 = (
    """CREATE TABLE journal (
        number INTEGER PRIMARY KEY AUTOINCREMENT, time REAL NOT NULL, "user" TEXT NOT NULL,
        digest BLOB NOT NULL, label TEXT NOT NULL, mistake INTEGER NOT NULL,
        content BLOB NOT NULL)""",
    "CREATE INDEX by_digest ON journal (digest)",
    """CREATE VIEW in_force AS SELECT * FROM journal WHERE label != 'forget'
        AND number IN (SELECT max(number) FROM journal GROUP BY digest)""",
)
# Version 1 did not tell a user from an administrator, so its entries go on counting for all mail.
_VERSION_2 = (
    "DROP VIEW in_force",
    "ALTER TABLE journal ADD COLUMN personal INTEGER NOT NULL DEFAULT 0",
    "DROP INDEX by_digest",
    'CREATE INDEX by_digest ON journal (digest, number, personal, "user")',
    """CREATE VIEW entries AS SELECT *, (
        SELECT min(later.number) FROM journal AS later
        WHERE later.digest = journal.digest AND later.number > journal.number
            AND (later.personal = 0 OR later."user" = journal."user")
        ) AS successor FROM journal""",
    "CREATE VIEW in_force AS SELECT * FROM entries WHERE label != 'forget' AND successor IS NULL",
)
# These tables are in this database so that one check for changes covers all that a daemon loads.
_VERSION_3 = (
    """CREATE TABLE list_entries (
        entry TEXT NOT NULL, recipient TEXT NOT NULL, allowed INTEGER NOT NULL,
        time REAL NOT NULL, author TEXT NOT NULL, UNIQUE (entry, recipient))""",
    "CREATE TABLE secrets (name TEXT NOT NULL UNIQUE, value BLOB NOT NULL)",
)
DATABASE = Database(
    "corrections.db", (_VERSION_1, _VERSION_2, _VERSION_3), durable=True, uses_wal=False
)


class Label(StrEnum):
    SPAM = "spam"
    HAM = "ham"
    FORGET = "forget"


class Reporter(NamedTuple):
    name: str  # as `fold_user` gives it
    personal: bool  # True for a user, and False for an administrator


class Submission(NamedTuple):
    """A message that is ready to be stored."""

    digest: bytes
    content: bytes
    flagged: bool  # whether the model alone scores it as spam, at the reporter's threshold


class JournalEntry(NamedTuple):
    number: int
    time: float
    user: str
    personal: bool
    label: Label
    message: filterlib.Message

    def correction(self, policy: Policy) -> filterlib.Correction:
        spam, tag_at = self.label is Label.SPAM, policy.tag_at_for(self.user)
        return filterlib.Correction(self.message, spam, self.user, tag_at, self.personal)


class LearnResult(NamedTuple):
    changed: int
    dropped: int  # corrections that were deleted to stay within the size limits


def fold_user(user: str) -> str:
    """Normalise a user's name in the same way as a recipient's address."""
    name = user.strip()[:MAX_USER_CHARACTERS].replace("\0", "?").encode(errors="replace").decode()
    return mailbox_names(name)[0]


def learn(
    state: State,
    submitted: Sequence[Submission],
    label: Label,
    reporter: Reporter,
    wait_seconds: float = 60,
) -> LearnResult:
    """Store the corrections in one transaction. If this raises StateError, none is stored."""
    changed = 0
    with DATABASE.opened(state, wait_seconds) as db, transaction(db):
        for digest, stored, flagged in submitted:
            if _changes_anything(db, digest, label, reporter):
                mistake = flagged != (label is Label.SPAM)
                kept = b"" if label is Label.FORGET else stored
                db.execute(
                    """INSERT INTO journal (time, "user", personal, digest, label, mistake, content)
                    VALUES (?, ?, ?, ?, ?, ?, ?)""",
                    (time.time(), *reporter, digest, label, mistake, kept),
                )
                changed += 1
        if not changed:
            db.rollback()  # so that no daemon takes it for a change
        return LearnResult(changed, _evict(db) if changed else 0)


def _changes_anything(db: Sql, digest: bytes, label: Label, reporter: Reporter) -> bool:
    """Whether a new entry would differ from those that it replaces."""
    replaced = db.execute(
        """SELECT label, personal FROM in_force
        WHERE digest = ? AND (? = 0 OR "user" = ?)""",
        (digest, reporter.personal, reporter.name),
    ).fetchall()
    if label is Label.FORGET:
        return bool(replaced)
    # A personal correction changes nothing if the same person has already made it for the whole
    # site.
    return replaced not in ([(label, reporter.personal)], [(label, False)])


def _evict(db: Sql) -> int:
    """Delete entries until the journal fits its limits. Return how many of them were in force.

    The user with the most entries loses them first, so that nobody can crowd the others out. Among
    a user's entries, those that the model already classified correctly go first, then the
    oldest."""
    surplus = db.execute(
        """WITH ranked AS (
            SELECT digest, number, "user", personal, length(content) AS size,
                row_number() OVER (PARTITION BY "user" ORDER BY mistake DESC, number DESC)
                    AS place, mistake
            FROM in_force),
        counted AS (
            SELECT *, row_number() OVER kept AS entries, sum(size) OVER kept AS bytes
            FROM ranked WINDOW kept AS (ORDER BY place, mistake DESC, number DESC))
        SELECT digest, number, personal, "user" FROM counted WHERE entries > ? OR bytes > ?""",
        (MAX_CORRECTIONS, MAX_BYTES),
    ).fetchall()
    # Also delete the entries that these had replaced, so that they do not come back into force.
    query = 'DELETE FROM journal WHERE digest = ? AND number <= ? AND (? = 0 OR "user" = ?)'
    for entry in surplus:
        db.execute(query, entry)
    # Expire replaced entries. Each is deleted no later than the entry that replaced it, so none
    # comes back into force.
    db.execute(
        """WITH replaced AS (
            SELECT number, length(content) AS size, coalesce(successor, number) AS successor
            FROM entries WHERE label = 'forget' OR successor IS NOT NULL),
        counted AS (
            SELECT replaced.number, time, row_number() OVER kept AS entries,
                sum(size) OVER kept AS bytes
            FROM replaced JOIN journal ON journal.number = successor
            WINDOW kept AS (ORDER BY successor DESC, replaced.number DESC))
        DELETE FROM journal WHERE number IN (
            SELECT number FROM counted WHERE entries > ? OR bytes > ? OR time < ?)""",
        (MAX_REPLACED, MAX_BYTES, time.time() - MAX_REPLACED_DAYS * DAY_SECONDS),
    )
    return len(surplus)


def in_force(state: State, user: str | None = None) -> Iterator[JournalEntry]:
    """Yield the corrections in force, oldest first. Raise StateError."""
    yield from _decoded(state, _rows_in_force(state, user))


def _rows_in_force(state: State, user: str | None = None) -> list[Any]:
    if not DATABASE.exists(state):
        return []
    with DATABASE.opened(state, MAX_READ_WAIT_SECONDS) as db:
        query = """SELECT number, time, "user", personal, label, content FROM in_force
            WHERE ? = 1 OR "user" IN (?, ?) ORDER BY number"""
        return list(db.execute(query, [user is None, *_spellings(user or "")]).fetchall())


def numbers_in_force(state: State, user: str | None = None) -> list[int]:
    """The numbers of the corrections in force, latest first. Raise StateError."""
    if not DATABASE.exists(state):
        return []
    query = 'SELECT number FROM in_force WHERE ? = 1 OR "user" IN (?, ?) ORDER BY number DESC'
    with DATABASE.opened(state, MAX_READ_WAIT_SECONDS) as db:
        rows = db.execute(query, [user is None, *_spellings(user or "")]).fetchall()
    return [number for (number,) in rows]


def numbered(state: State, numbers: Sequence[int]) -> list[JournalEntry]:
    """Those of these corrections that are in force, latest first. Raise StateError."""
    if not (numbers and DATABASE.exists(state)):
        return []
    query = f"""SELECT number, time, "user", personal, label, content FROM in_force
        WHERE number IN ({marks(numbers)}) ORDER BY number DESC"""
    with DATABASE.opened(state, MAX_READ_WAIT_SECONDS) as db:
        return [*_decoded(state, db.execute(query, numbers).fetchall())]


def _decoded(state: State, rows: Sequence[Any]) -> Iterator[JournalEntry]:
    for number, when, name, personal, label, stored in rows:
        try:
            yield JournalEntry(
                number, when, name, bool(personal), Label(label), content.decode(stored)
            )
        except ValueError as error:
            raise DamageError(f"{DATABASE.at(state)}: entry {number} is damaged") from error


def adapted(
    model: filterlib.Model, state: State | None, policy: Policy, keep_fit: bool = False
) -> filterlib.Model:
    """The model with the corrections in force. Raise StateError.

    With `keep_fit`, a state folder keeps the weights for later calls, in any process."""
    if state is None:
        return model
    stamp = DATABASE.at(state).stamp() if isinstance(state, Path) else None
    rows = _rows_in_force(state)
    given = (entry.correction(policy) for entry in _decoded(state, rows))
    # A model that was not loaded from a file has no id to tell it by.
    if not (model.id and isinstance(state, Path)):
        return filterlib.adapt(model, given)
    key = fit_cache.key(
        model, [(policy.tag_at_for(user), user, *rest) for _, _, user, *rest in rows]
    )
    if site := fit_cache.read(state, key):
        return model.with_site(site)
    fitted = filterlib.adapt(model, given)
    if keep_fit:
        fit_cache.write(state, key, fitted.site)
        if DATABASE.at(state).stamp() != stamp:  # A correction may have been erased meanwhile.
            fit_cache.remove(state)
    return fitted


def past_allowance(
    model: filterlib.Model, entries: Sequence[JournalEntry], policy: Policy
) -> set[int]:
    """The numbers of the entries that do not count, because their user's allowance is used up.

    The result is right only if `entries` includes all of that user's entries with that label."""
    views = [
        (e.number, example)
        for e in entries
        for example in fit.examples(model, e.correction(policy))
    ]
    counted = fit.within_allowance([example for _, example in views])
    return {number for (number, _), counts in zip(views, counted, strict=True) if not counts}


def _spellings(user: str) -> tuple[str, str]:
    """Both stored forms of a name. Version 1 used lower case, but did not convert to Punycode."""
    return fold_user(user), user.strip().lower().encode(errors="replace").decode()


def purge(state: State, user: str) -> int:
    return _erase(state, '"user" IN (?, ?)', *_spellings(user))


def erase(state: State, number: int) -> int:
    """Undo one correction. Any that it had replaced counts again."""
    return _erase(state, "number = ?", number)


def roll_back_since(state: State, since: float) -> int:
    return _erase(state, "time >= ?", since)


def roll_back_last(state: State, count: int) -> int:
    return _erase(state, "number IN (SELECT number FROM journal ORDER BY 1 DESC LIMIT ?)", count)


def reset(state: State) -> int | None:
    """Erase every entry and return their number, or delete a damaged file and return None."""
    try:
        if DATABASE.exists(state):
            DATABASE.verify(state)
        return _erase(state, "TRUE")
    except DamageError:
        if not isinstance(state, Path):
            raise
        DATABASE.file(state).remove()
        fit_cache.remove(state)
        return None


def _erase(state: State, condition: str, *values: object) -> int:
    if not DATABASE.exists(state):
        return 0
    with DATABASE.opened(state) as db, transaction(db):
        erased = db.execute(f"DELETE FROM journal WHERE {condition}", values).rowcount
    if erased:
        fit_cache.remove(state)  # It holds hashes of the erased words.
    return erased

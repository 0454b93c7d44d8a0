"""Keep track of which held mail each user has been told about."""

import time

from postsift.store.sql import Sql, marks

MAX_MARKED = 10_000  # messages that one digest covers

_UNTOLD = "needs_digest = 1 AND status = 'held'"


def due(db: Sql, last_sent_before: float) -> list[str]:
    """The mailboxes that have new held mail, and have had no digest since that time."""
    query = f"""SELECT DISTINCT mailbox FROM kept_for WHERE {_UNTOLD}
        AND mailbox NOT IN (SELECT mailbox FROM digests WHERE time >= ?)"""
    return [mailbox for (mailbox,) in db.execute(query, [last_sent_before]).fetchall()]


def untold(db: Sql, mailbox: str) -> list[str]:
    """The ids of a mailbox's new held mail, latest first."""
    query = f"""SELECT id FROM kept_for WHERE mailbox = ? AND {_UNTOLD}
        GROUP BY id ORDER BY max(changed) DESC LIMIT ?"""
    return [reference for (reference,) in db.execute(query, [mailbox, MAX_MARKED]).fetchall()]


def claim(db: Sql, mailbox: str, references: list[str], last_sent_before: float) -> bool:
    """Mark this mail as told, unless another digest has been sent meanwhile. Use a transaction."""
    recent = "SELECT 1 FROM digests WHERE mailbox = ? AND time >= ?"
    is_new = set(references) <= set(untold(db, mailbox))
    if not is_new or db.execute(recent, [mailbox, last_sent_before]).fetchall():
        return False
    _mark(db, mailbox, references, needs_digest=False)
    note_attempt(db, mailbox)
    return True


def note_attempt(db: Sql, mailbox: str) -> None:
    db.execute(
        """INSERT INTO digests VALUES (?, ?)
        ON CONFLICT (mailbox) DO UPDATE SET time = excluded.time""",
        [mailbox, time.time()],
    )


def unclaim(db: Sql, mailbox: str, references: list[str]) -> None:
    _mark(db, mailbox, references, needs_digest=True)
    db.execute("DELETE FROM digests WHERE mailbox = ?", [mailbox])


def expire(db: Sql, before: float) -> None:
    db.execute("DELETE FROM digests WHERE time < ?", [before])


def _mark(db: Sql, mailbox: str, references: list[str], needs_digest: bool) -> None:
    query = (
        f"UPDATE kept_for SET needs_digest = ? WHERE mailbox = ? AND id IN ({marks(references)})"
    )
    db.execute(query, [needs_digest, mailbox, *references])

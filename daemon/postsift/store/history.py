"""Store one row for each verdict, and search the rows. No row holds a message's text.

The SQL here and in `history_schema` runs on both SQLite and PostgreSQL."""

import json
import math
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from filterlib import Feature
from postsift.address import format_ip, parse_ip
from postsift.envelope import Envelope
from postsift.errors import UsageError
from postsift.state import State
from postsift.store import history_blocks, history_schema, history_search
from postsift.store.database import Database
from postsift.store.history_schema import as_json, relay_id
from postsift.store.history_search import Search as Search
from postsift.store.sql import Sql, insert, marks, transaction_for_reading
from postsift.terminal import printable
from postsift.verdict import NEVER, Action, Delivery, Finding, Reason, Undelivered, Verdict

MAX_BYTES = 1024 * 1024 * 1024
MAX_RECIPIENTS = 100
MAX_TEXT_CHARACTERS = 500  # of the From address, and of the next hop's replies
# Expiry deletes this many rows in one statement.
_EXPIRY_ROWS = 500

DATABASE = Database("history.db", history_schema.MIGRATIONS, durable=False)

_OUTCOMES = {outcome.value: outcome for outcome in (*Action, *Undelivered)}


class Row(NamedTuple):
    """The columns of the table `messages`. `history_schema` says what each holds."""

    id: str
    time: float
    frontend: str
    queue_id: str
    client: str
    sender: str | None
    author: str
    recipients: str
    action: str
    outcome: str
    reason: str
    detail: str
    score: float | None
    tag_at: float
    reject_at: float | None
    model: str
    reply: str
    findings: str
    evidence: str | None
    relay_id: str | None
    login: str | None
    hold_at: float | None
    subject: str | None


def _row(verdict: Verdict) -> Row:
    """Text is made printable, since a database refuses NULs and bytes that were not UTF-8."""
    envelope, delivery = verdict.envelope, verdict.delivery
    sender, author = envelope.sender, verdict.author[-MAX_TEXT_CHARACTERS:]
    recipients = envelope.recipients[:MAX_RECIPIENTS]
    reply = printable((delivery.reply or delivery.error)[:MAX_TEXT_CHARACTERS])
    findings = [
        (f.name, round(f.points * 100), f.detail) if f.detail else (f.name, round(f.points * 100))
        for f in verdict.findings
    ]
    evidence = [(f.name, round(f.weight, 2)) for f in verdict.evidence if not f.quotes_message]
    return Row(
        id=verdict.id,
        time=verdict.time,
        frontend=str(verdict.frontend),
        queue_id=printable(envelope.queue_id),
        client=format_ip(envelope.client),
        sender=sender and printable(sender),
        author=printable(author),
        recipients="\n".join(map(printable, recipients)),
        action=str(verdict.action),
        outcome=str(verdict.outcome),
        reason=str(verdict.reason),
        detail=printable(verdict.detail),
        score=verdict.score,
        tag_at=verdict.tag_at,
        reject_at=None if verdict.reject_at == NEVER else verdict.reject_at,
        model=verdict.model,
        reply=reply,
        findings=as_json(findings),
        evidence=as_json(evidence) if evidence else None,
        relay_id=relay_id(reply) if reply else None,
        login=printable(envelope.login[:MAX_TEXT_CHARACTERS]) or None,
        hold_at=None if verdict.hold_at == NEVER else verdict.hold_at,
        subject=printable(verdict.subject) or None,
    )


_indexed_fields = attrgetter(*history_blocks.Entry._fields)


def _verdict(row: Row) -> Verdict:
    recipients = row.recipients.split("\n") if row.recipients else []
    return Verdict(
        id=row.id,
        time=row.time,
        frontend=row.frontend,
        envelope=Envelope(
            parse_ip(row.client),
            row.sender,
            recipients,
            login=row.login or "",
            queue_id=row.queue_id,
        ),
        action=Action(row.action),
        reason=Reason(row.reason),
        detail=row.detail,
        score=row.score,
        findings=[Finding(f[0], f[1] / 100, *f[2:]) for f in json.loads(row.findings)],
        tag_at=row.tag_at,
        reject_at=NEVER if row.reject_at is None else row.reject_at,
        hold_at=NEVER if row.hold_at is None else row.hold_at,
        author=row.author,
        subject=row.subject or "",
        model=row.model,
        delivery=Delivery(_OUTCOMES[row.outcome], row.reply),
        evidence=[
            Feature(name, weight, False) for name, weight in json.loads(row.evidence or "[]")
        ],
    )


def as_text(verdict: Verdict) -> str:
    """A verdict's row as JSON, for a copy that is kept outside the history."""
    return as_json(_row(verdict)._asdict())


def from_text(text: str) -> Verdict:
    return _verdict(Row(*map(json.loads(text).get, Row._fields)))


def append(db: Sql, verdicts: Sequence[Verdict]) -> None:
    """Call this, and all else that changes the history, inside a transaction."""
    rows = [*map(_row, verdicts)]
    insert(db, "messages", Row._fields, rows)
    history_blocks.add(db, [*map(history_blocks.Entry._make, map(_indexed_fields, rows))])


def expire(db: Sql, before: float) -> None:
    """Delete what is older than `before`, and then the oldest rows until the rest fit the cap.

    This also tidies the search index, so call it often."""
    db.execute("DELETE FROM messages WHERE time < ?", [before])
    history_blocks.expire(db, before)
    history_blocks.merge_small(db)
    while db.is_larger_than(MAX_BYTES) and drop_oldest(db, _EXPIRY_ROWS):
        pass


def expire_subjects(db: Sql, before: float) -> None:
    db.execute(
        "UPDATE messages SET subject = NULL WHERE subject IS NOT NULL AND time < ?", [before]
    )
    history_blocks.expire_subjects(db, before)


def drop_oldest(db: Sql, count: int) -> int:
    query = "DELETE FROM messages WHERE time IN (SELECT time FROM messages ORDER BY time LIMIT ?)"
    dropped = db.execute(query, [count]).rowcount
    (oldest,) = db.execute("SELECT min(time) FROM messages").fetchone()
    history_blocks.expire(db, math.inf if oldest is None else oldest)
    return dropped


def has(db: Sql, verdict: Verdict) -> bool:
    query = "SELECT 1 FROM messages WHERE id = ? AND time = ?"
    return bool(db.execute(query, [verdict.id, verdict.time]).fetchall())


def required(state: State) -> State:
    if not DATABASE.exists(state):
        raise UsageError(
            f"{state} holds no history: the daemon keeps one when it runs with this state folder "
            "and history_days is not 0"
        )
    return state


def has_subjects(state: State) -> bool:
    with DATABASE.opened(state) as db:
        query = "SELECT 1 FROM blocks WHERE oldest_subject IS NOT NULL LIMIT 1"
        return bool(db.execute(query).fetchall())


def find(state: State, search: Search) -> Iterator[Verdict]:
    """Yield the matching verdicts, latest first. Raise StateError."""
    with DATABASE.opened(state) as db, transaction_for_reading(db):
        yield from select(db, search)


def select(db: Sql, search: Search) -> Iterator[Verdict]:
    has_found = False
    if search.id:
        for verdict in _select(db, search, history_search.times_by_id(db, search)):
            has_found = True
            yield verdict
    if not has_found:
        yield from _select(db, search, history_search.times_by_fields(db, search))


def _select(db: Sql, search: Search, pages: Iterator[list[float]]) -> Iterator[Verdict]:
    """The indexes give the times of candidates, which are then compared exactly."""
    for times in pages:
        query = f"""SELECT {", ".join(Row._fields)} FROM messages WHERE time IN ({marks(times)})
            ORDER BY time DESC, id DESC"""
        for row in db.execute(query, times).fetchall():
            if history_search.matches(verdict := _verdict(Row(*row)), search):
                yield verdict

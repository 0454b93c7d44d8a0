"""Store one row for each verdict, and search the rows. No row holds a message's text.

The SQL here and in `history_schema` runs on both SQLite and PostgreSQL."""

import json
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from filterlib import Feature
from postsift.address import format_ip, parse_ip
from postsift.envelope import Envelope, mailbox_keys
from postsift.state import State
from postsift.store import history_schema
from postsift.store.database import Database
from postsift.store.history_schema import address_key, domain_keys, relay_id
from postsift.store.sql import Sql, insert, transaction_for_reading
from postsift.terminal import printable
from postsift.verdict import NEVER, Action, Delivery, Finding, Reason, Undelivered, Verdict

MAX_BYTES = 1024 * 1024 * 1024
MAX_RECIPIENTS = 100
MAX_TEXT_CHARACTERS = 500  # of the From address, and of the next hop's replies
# Expiry deletes this many rows in one statement.
_EXPIRY_ROWS = 100
_PAGE_ROWS = 200

DATABASE = Database("history.db", history_schema.MIGRATIONS, durable=False)

_as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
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
    sender_key: int | None
    author_key: int | None
    recipient_key: int | None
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
        findings=_as_json(findings),
        evidence=_as_json(evidence) if evidence else None,
        sender_key=_key(sender) if sender else None,
        author_key=_key(author) if author else None,
        recipient_key=history_schema.recipient_key(recipients, _key),
        relay_id=relay_id(reply) if reply else None,
        login=printable(envelope.login[:MAX_TEXT_CHARACTERS]) or None,
        hold_at=None if verdict.hold_at == NEVER else verdict.hold_at,
        subject=printable(verdict.subject) or None,
    )


_key = lru_cache(maxsize=1024)(address_key)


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
    return _as_json(_row(verdict)._asdict())


def from_text(text: str) -> Verdict:
    return _verdict(Row(*map(json.loads(text).get, Row._fields)))


def append(db: Sql, verdicts: Sequence[Verdict]) -> None:
    insert(db, "messages", Row._fields, [*map(_row, verdicts)])


def expire(db: Sql, before: float) -> None:
    """Delete what is older than `before`, and then the oldest rows until the rest fit the cap."""
    db.execute("DELETE FROM messages WHERE time < ?", [before])
    while db.is_larger_than(MAX_BYTES) and drop_oldest(db, _EXPIRY_ROWS):
        pass


def expire_subjects(db: Sql, before: float) -> None:
    db.execute(
        "UPDATE messages SET subject = NULL WHERE subject IS NOT NULL AND time < ?", [before]
    )


def drop_oldest(db: Sql, count: int) -> int:
    query = "DELETE FROM messages WHERE time IN (SELECT time FROM messages ORDER BY time LIMIT ?)"
    return db.execute(query, [count]).rowcount


def has(db: Sql, verdict: Verdict) -> bool:
    query = "SELECT 1 FROM messages WHERE id = ? AND time = ?"
    return bool(db.execute(query, [verdict.id, verdict.time]).fetchall())


class Search(NamedTuple):
    id: str = ""  # a reference, or a queue id of the MTA or of the next hop
    sender: str = ""  # an address or a domain, folded
    recipient: str = ""
    since: float = 0.0


def find(state: State, search: Search) -> Iterator[Verdict]:
    """Yield the matching verdicts, latest first. Raise StateError."""
    with DATABASE.opened(state) as db, transaction_for_reading(db):
        yield from select(db, search)


def select(db: Sql, search: Search) -> Iterator[Verdict]:
    has_found = False
    for verdict in _select(db, search, by_index=True):
        has_found = True
        yield verdict
    # Queue ids are indexed only for the usual forms of a next hop's reply. If the index finds
    # nothing, search the text of the replies.
    if search.id and not has_found:
        yield from _select(db, search, by_index=False)


def _select(db: Sql, search: Search, by_index: bool) -> Iterator[Verdict]:
    """The indexes hold hashes, so they give candidates, which are then compared exactly."""
    conditions: list[str] = []
    values: list[Any] = []
    wanted = printable(search.id).lower()
    if wanted and by_index:
        conditions.append("id = ? OR (queue_id <> '' AND lower(queue_id) = ?) OR relay_id = ?")
        values += wanted.upper(), wanted, wanted.partition(":")[0]
    elif wanted:
        conditions.append("reply <> '' AND replace(lower(reply), ?, '') <> lower(reply)")
        values.append(wanted)
    if search.sender:
        conditions.append("sender_key BETWEEN ? AND ? OR author_key BETWEEN ? AND ?")
        values += 2 * _key_range(search.sender)
    if search.recipient:
        conditions.append("recipient_key BETWEEN ? AND ? OR recipient_key = ?")
        values += *_key_range(search.recipient), history_schema.SEVERAL_RECIPIENTS
    # If there is another condition, the unary plus keeps SQLite from choosing the index on `time`.
    time = "+time" if conditions else "time"
    where = " AND ".join(f"({condition})" for condition in (*conditions, f"{time} >= ?"))
    query = f"SELECT {', '.join(Row._fields)} FROM messages WHERE {where}"
    query += f" ORDER BY {time} DESC, id DESC LIMIT ? OFFSET ?"
    offset, limit = 0, _PAGE_ROWS
    while True:
        rows = db.execute(query, [*values, search.since, limit, offset]).fetchall()
        yield from (v for row in rows if _matches(v := _verdict(Row(*row)), search))
        if len(rows) < limit:
            return
        offset, limit = offset + limit, 4 * limit


def _key_range(name: str) -> tuple[int, int]:
    return (address_key(name),) * 2 if "@" in name else domain_keys(name)


def _matches(verdict: Verdict, search: Search) -> bool:
    envelope = verdict.envelope
    ids = verdict.id, envelope.queue_id, *re.findall(r"[\w+/:-]+", verdict.delivery.reply)
    return (
        (not search.id or search.id.lower() in map(str.lower, ids))
        and _is_among(search.sender, [envelope.sender or "", verdict.author])
        and _is_among(search.recipient, envelope.recipients)
    )


def _is_among(wanted: str, addresses: Sequence[str]) -> bool:
    return not wanted or any(wanted in mailbox_keys(address) for address in addresses)

"""Define each version of the history's schema, and the migrations between them.

All of this is a stored format. To change any of it, add a migration."""

import json
import re
from typing import Any

from postsift.store import history_blocks
from postsift.store.sql import Sql, insert
from postsift.terminal import printable

# The next hop's queue id, in the replies of Postfix, Exim, Dovecot and Sendmail.
_RELAY_ID = re.compile(r"(?:queued as |id=)([\w+/-]+)| ([\w+/-]+)\S* (?:saved|message accepted)")


def relay_id(reply: str) -> str | None:
    match = _RELAY_ID.search(reply.lower())
    return (match[1] or match[2]) if match else None


_VERSION_1 = (
    "CREATE TABLE batches (time REAL NOT NULL, verdicts TEXT NOT NULL)",
    "CREATE INDEX by_time ON batches (time)",
)

# Only version 2 used the columns `sender_key`, `author_key` and `recipient_key`, and a migration
# never stops there. They stay, since dropping a column would make SQLite rewrite the whole table.
_MESSAGES = """CREATE TABLE messages (
    id TEXT NOT NULL,
    time DOUBLE PRECISION NOT NULL,
    frontend TEXT NOT NULL,
    queue_id TEXT NOT NULL,
    client TEXT NOT NULL,
    sender TEXT,                    -- of the envelope; NULL if the protocol gave none
    author TEXT NOT NULL,           -- the address in From
    recipients TEXT NOT NULL,       -- one on each line
    action TEXT NOT NULL,
    outcome TEXT NOT NULL,
    reason TEXT NOT NULL,
    detail TEXT NOT NULL,
    score DOUBLE PRECISION,
    tag_at DOUBLE PRECISION NOT NULL,
    reject_at DOUBLE PRECISION,
    model TEXT NOT NULL,
    reply TEXT NOT NULL,            -- of the next hop, or else the error in reaching it
    findings TEXT NOT NULL,         -- JSON: [name, hundredths of a point, any detail] for each
    evidence TEXT,                  -- JSON: [name, points] for each feature
    sender_key BIGINT,
    author_key BIGINT,
    recipient_key BIGINT,
    relay_id TEXT
)"""


def _split_batches(db: Sql) -> None:
    """Version 1 kept each batch of verdicts in one row, as JSON lists of `_VERSION_1_FIELDS`."""
    query = "SELECT rowid, verdicts FROM batches ORDER BY rowid LIMIT 50"
    while batches := db.execute(query).fetchall():
        # Deleting them as we go lets the new rows reuse their space.
        db.execute("DELETE FROM batches WHERE rowid <= ?", [batches[-1][0]])
        for _, batch in batches:
            insert(db, "messages", _VERSION_2_COLUMNS, [*map(_from_version_1, json.loads(batch))])


_VERSION_1_FIELDS = """time id frontend queue_id client sender recipients outcome reply reason
    detail author action score tag_at reject_at model points credit evidence""".split()
_VERSION_1_PARTS = "TEXT", "FRAME", "LAYOUT", "BASELINE", "SITE"
_VERSION_2_COLUMNS = [*_VERSION_1_FIELDS[:-3], "findings", "evidence", "relay_id"]
_RECIPIENTS, _REPLY = map(_VERSION_1_FIELDS.index, ("recipients", "reply"))

as_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _from_version_1(fields: list[Any]) -> list[Any]:
    """The values of `_VERSION_2_COLUMNS`."""
    *same, points, credit, evidence = fields[: len(_VERSION_1_FIELDS)]
    row = [printable(value) if type(value) is str else value for value in same]
    row[_RECIPIENTS] = "\n".join(map(printable, same[_RECIPIENTS]))
    findings = [*zip(_VERSION_1_PARTS, points, strict=False)]
    if credit:
        findings.append(("REPLY", round(credit * 100)))
    evidence_text = json.dumps(evidence) if evidence else None
    return [*row, as_json(findings), evidence_text, relay_id(same[_REPLY])]


def _split_any_batches(db: Sql) -> None:
    """Skip an empty table: `_split_batches` needs SQLite, and only SQLite has version 1 data."""
    if db.execute("SELECT 1 FROM batches LIMIT 1").fetchone():
        _split_batches(db)


_VERSION_2 = (
    _MESSAGES,
    _split_any_batches,
    "DROP TABLE batches",
    "CREATE INDEX messages_by_time ON messages (time)",
    "CREATE INDEX messages_by_id ON messages (id)",
    "CREATE INDEX messages_by_queue_id ON messages (lower(queue_id)) WHERE queue_id <> ''",
    "CREATE INDEX messages_by_relay_id ON messages (relay_id) WHERE relay_id IS NOT NULL",
    "CREATE INDEX messages_by_sender ON messages (sender_key) WHERE sender_key IS NOT NULL",
    "CREATE INDEX messages_by_author ON messages (author_key) WHERE author_key IS NOT NULL",
    "CREATE INDEX messages_by_recipient ON messages (recipient_key)"
    " WHERE recipient_key IS NOT NULL",
)

# `history_blocks` describes it. SQLite reads a row from its start, so the large columns come last.
_BLOCKS = """CREATE TABLE blocks (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    size INTEGER NOT NULL,          -- in rows
    oldest REAL NOT NULL,
    newest REAL NOT NULL,
    oldest_subject REAL,            -- the time of the oldest row that has a Subject
    outcomes BLOB NOT NULL,
    logins BLOB NOT NULL,
    sender_addresses BLOB NOT NULL,
    sender_domains BLOB NOT NULL,
    recipient_addresses BLOB NOT NULL,
    recipient_domains BLOB NOT NULL,
    times BLOB NOT NULL,
    replies TEXT NOT NULL,
    subjects TEXT NOT NULL
)"""


def _fill_blocks(db: Sql) -> None:
    query = f"SELECT {', '.join(history_blocks.Entry._fields)} FROM messages ORDER BY time"
    for rows in db.batches(query, history_blocks.FULL_ROWS):
        history_blocks.add(db, [*map(history_blocks.Entry._make, rows)])


_VERSION_3 = (
    "ALTER TABLE messages ADD COLUMN login TEXT",
    "ALTER TABLE messages ADD COLUMN hold_at DOUBLE PRECISION",
    "ALTER TABLE messages ADD COLUMN subject TEXT",
    "CREATE INDEX messages_with_subject ON messages (time) WHERE subject IS NOT NULL",
    "DROP INDEX messages_by_sender",
    "DROP INDEX messages_by_author",
    "DROP INDEX messages_by_recipient",
    _BLOCKS,
    lambda db: db.keep_uncompressed("blocks", "subjects"),
    _fill_blocks,
)

MIGRATIONS = (_VERSION_1, _VERSION_2, _VERSION_3)

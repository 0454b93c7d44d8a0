"""Store what is known of the mail that our own users send: to whom, with which id, how much.

Addresses, logins and Message-IDs are stored only as hashes. Every row has the time at which it was
written, and each transaction takes a later time than the last, so a reader can ask what is new."""

import hashlib
import re
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from filterlib import decode_header
from postsift.envelope import mailbox_keys
from postsift.headers import SUBJECT, Field
from postsift.policy.structured import author
from postsift.store.database import Database
from postsift.store.sql import Sql, insert

MAX_RECIPIENTS = 100  # that are remembered of one message
MAX_REFERENCES = 10  # of each field, counted from its end
_TICK_SECONDS = 1e-5

_VERSION_1 = ("CREATE TABLE traces (hash INTEGER NOT NULL UNIQUE, time REAL NOT NULL)",)
_VERSION_2 = (
    "CREATE INDEX traces_by_time ON traces (time)",
    "CREATE TABLE correspondents (hash INTEGER NOT NULL UNIQUE, time REAL NOT NULL)",
    "CREATE INDEX correspondents_by_time ON correspondents (time)",
    "CREATE TABLE correspondent_domains (domain TEXT NOT NULL UNIQUE, time REAL NOT NULL)",
    "CREATE INDEX correspondent_domains_by_time ON correspondent_domains (time)",
    """CREATE TABLE outgoing (
        id TEXT NOT NULL UNIQUE, daemon TEXT NOT NULL, login_hash INTEGER NOT NULL,
        recipients INTEGER NOT NULL, sent REAL NOT NULL, time REAL NOT NULL)""",
    "CREATE INDEX outgoing_by_time ON outgoing (time)",
)
DATABASE = Database("sent.db", (_VERSION_1, _VERSION_2), durable=False)


class SentTable(NamedTuple):
    name: str
    columns: tuple[str, ...]  # all but `time`. The first is unique.
    max_rows: int


TRACES = SentTable("traces", ("hash",), 1_000_000)  # each a Message-ID with one recipient
CORRESPONDENTS = SentTable("correspondents", ("hash",), 1_000_000)
DOMAINS = SentTable("correspondent_domains", ("domain",), 100_000)
OUTGOING = SentTable("outgoing", ("id", "daemon", "login_hash", "recipients", "sent"), 1_000_000)
TABLES = (TRACES, CORRESPONDENTS, DOMAINS, OUTGOING)

_OWN_ID = Field(rb"message-id")
_CITED_IDS = Field(rb"in-reply-to|references")
_ID = re.compile(r"<([^<>\s]+)>")  # RFC 5322 section 3.6.4
_TAG_OR_SPACE = re.compile(r"\[[^\[\]]*+\]|\s")


def text_hash(text: str) -> int:
    digest = hashlib.blake2b(text.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, signed=True)


def address_hash(address: str) -> int:
    return text_hash(mailbox_keys(address)[1])


def _trace(message_id: str, address: str) -> int:
    """Hash a Message-ID with a recipient. The id alone may be public, as in a list's archive."""
    return text_hash(f"{message_id} {mailbox_keys(address)[1]}")


def message_hashes(raw: bytes, recipients: Sequence[str]) -> list[int]:
    ids = _ID.findall("".join(_OWN_ID.values(raw, 1)))[:1]
    return [
        _trace(message_id, recipient)
        for message_id in ids
        for recipient in recipients[:MAX_RECIPIENTS]
    ]


def echo_hashes(raw: bytes, recipients: Sequence[str]) -> list[int]:
    """The hashes by which a message is known if a list or a forwarder sends it back to us.

    Any recipient knows its Message-ID, so these also cover From, and the Subject without tags."""
    ids = _ID.findall("".join(_OWN_ID.values(raw, 1)))[:1]
    subject = _TAG_OR_SPACE.sub("", decode_header("".join(SUBJECT.values(raw, 1)).encode()))
    content = f"{mailbox_keys(author(raw))[1]} {subject}"
    return [_trace(f"{one} {content}", to) for one in ids for to in recipients[:MAX_RECIPIENTS]]


def cited_hashes(raw: bytes, author: str) -> list[int]:
    """The hashes of the messages that `raw` would answer, if they were sent to its author."""
    cited = [i for value in _CITED_IDS.values(raw, 2) for i in _ID.findall(value)[-MAX_REFERENCES:]]
    return [_trace(message_id, author) for message_id in set(cited)]


def latest_times(db: Sql) -> list[float]:
    """The time of the newest row in each of `TABLES`, or 0."""
    query = "SELECT " + ", ".join([f"(SELECT max(time) FROM {table.name})" for table in TABLES])
    return [latest or 0.0 for latest in db.execute(query).fetchone()]


def append(db: Sql, table: SentTable, rows: Sequence[tuple[object, ...]]) -> None:
    """Insert rows, inside a transaction. A row that is stored already only gets the new time."""
    now = max(time.time(), max(latest_times(db)) + _TICK_SECONDS)
    renew = f"ON CONFLICT ({table.columns[0]}) DO UPDATE SET time = excluded.time"
    insert(
        db, table.name, (*table.columns, "time"), [(*r, now) for r in dict.fromkeys(rows)], renew
    )


def since(db: Sql, table: SentTable, after: float, until: float) -> list[Any]:
    """The rows that were written in that span, each with its time last."""
    query = (
        f"SELECT {', '.join(table.columns)}, time FROM {table.name} WHERE time > ? AND time <= ?"
    )
    return db.execute(query, [after, until]).fetchall()


def expire(db: Sql, table: SentTable, before: float) -> None:
    db.execute(f"DELETE FROM {table.name} WHERE time < ?", [before])


def trim(db: Sql, table: SentTable) -> None:
    """Delete the oldest rows beyond the table's limit. This reads the whole index."""
    db.execute(
        f"""DELETE FROM {table.name} WHERE time <= (
            SELECT time FROM {table.name} ORDER BY time DESC LIMIT 1 OFFSET ?)""",
        [table.max_rows],
    )

"""Store whole messages: those held in the quarantine, and copies of others.

A held message is the only copy of someone's mail, so it is never dropped to make room. A copy may
be. Once no recipient is waiting for a held message any more, it becomes a copy."""

import json
import time
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from postsift.envelope import mailbox_keys
from postsift.store import history
from postsift.store.database import Database
from postsift.store.errors import StateError
from postsift.store.sql import Sql, escaped_for_like, insert, marks
from postsift.terminal import printable
from postsift.verdict import Verdict

_EXPIRY_ROWS = 2000  # that one transaction deletes, so that holding never waits long

_VERSION_1 = (
    """CREATE TABLE kept (
        id TEXT NOT NULL PRIMARY KEY,
        time REAL NOT NULL,
        kind TEXT NOT NULL,             -- a `Kind`
        is_held INTEGER NOT NULL,       -- whether some recipient is waiting for it
        size INTEGER NOT NULL,
        staff_only INTEGER NOT NULL,    -- whether its recipients may not release it themselves
        is_outgoing INTEGER NOT NULL,
        sender TEXT NOT NULL,           -- of the envelope, as JSON, which keeps every byte
        search_text TEXT NOT NULL,      -- its senders and Subject, in lower case
        verdict TEXT NOT NULL           -- as `history.as_text` gives it
    )""",
    "CREATE INDEX kept_by_time ON kept (is_held, time)",
    "CREATE INDEX kept_by_kind ON kept (kind, time)",
    """CREATE TABLE kept_chunks (
        id TEXT NOT NULL, number INTEGER NOT NULL, content BLOB NOT NULL, UNIQUE (id, number))""",
    """CREATE TABLE kept_for (
        id TEXT NOT NULL,
        number INTEGER NOT NULL,
        recipient TEXT NOT NULL,        -- as JSON
        mailbox TEXT NOT NULL,          -- the same, folded and without +detail
        status TEXT NOT NULL,           -- a `Fate`
        changed REAL NOT NULL,
        actor TEXT NOT NULL,            -- who released or deleted it
        needs_digest INTEGER NOT NULL,
        UNIQUE (id, number)
    )""",
    "CREATE INDEX kept_for_by_mailbox ON kept_for (mailbox)",
    "CREATE INDEX kept_for_digests ON kept_for (mailbox) WHERE needs_digest = 1",
    "CREATE TABLE kept_bytes (is_held INTEGER NOT NULL UNIQUE, bytes INTEGER NOT NULL)",
    "INSERT INTO kept_bytes VALUES (0, 0), (1, 0)",
    "CREATE TABLE digests (mailbox TEXT NOT NULL UNIQUE, time REAL NOT NULL)",
)
DATABASE = Database("quarantine.db", (_VERSION_1,), durable=True)


class FullError(StateError):
    """The quarantine is at its limit."""


class Kind(StrEnum):
    """Why a message was kept. Each kind has its own time of expiry."""

    HELD = "held"
    FLAGGED = "flagged"
    ACCEPTED = "accepted"


class Fate(StrEnum):
    """What has become of a kept message, for one recipient."""

    HELD = "held"
    REFUSED = "refused"  # postsift refused it, but staff can still deliver the copy
    # It is being sent, or the sending broke off at a point where it may have been delivered.
    UNSURE = "unsure"
    RELEASED = "released"
    DELETED = "deleted"


WAITING = (Fate.HELD, Fate.UNSURE)


class Addressee(NamedTuple):
    number: int
    address: str
    status: Fate
    changed: float
    actor: str

    @property
    def mailbox(self) -> str:
        return mailbox_of(self.address)


class KeptMessage(NamedTuple):
    verdict: Verdict
    kind: Kind
    size: int
    staff_only: bool
    is_outgoing: bool
    sender: str
    addressees: list[Addressee]  # empty for a copy of mail that was passed on

    @property
    def id(self) -> str:
        return self.verdict.id

    @property
    def is_held(self) -> bool:
        return any(one.status in WAITING for one in self.addressees)


class NewMessage(NamedTuple):
    verdict: Verdict
    kind: Kind
    chunks: Iterable[bytes]
    size: int
    staff_only: bool
    is_outgoing: bool
    status: Fate | None  # of each recipient


class HeldSearch(NamedTuple):
    """Selects held mail. An empty field selects all."""

    recipient: str = ""  # a folded address or domain
    text: str = ""  # a part of the sender, of From or of the Subject
    since: float = 0.0
    incoming_only: bool = False  # leave out our own users' outgoing mail


def mailbox_of(address: str) -> str:
    return printable(mailbox_keys(address)[1])


def add(db: Sql, new: NewMessage) -> None:
    """Call this, and all else that changes the store, inside a transaction."""
    verdict, envelope, is_held = new.verdict, new.verdict.envelope, new.kind is Kind.HELD
    sender = envelope.sender or ""
    text = printable(f"{sender} {verdict.author} {verdict.subject}".casefold())
    row = verdict.id, verdict.time, str(new.kind), is_held, new.size, new.staff_only
    db.execute(
        "INSERT INTO kept VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        [*row, new.is_outgoing, json.dumps(sender), text, history.as_text(verdict)],
    )
    for number, chunk in enumerate(new.chunks):
        db.execute("INSERT INTO kept_chunks VALUES (?, ?, ?)", [verdict.id, number, chunk])
    _count(db, is_held, new.size)
    # Whoever a stolen account writes to must not hear of it from us.
    rest = str(new.status), verdict.time, "", is_held and not new.is_outgoing
    rows = [
        (verdict.id, number, json.dumps(address), mailbox_of(address), *rest)
        for number, address in enumerate(dict.fromkeys(envelope.recipients) if new.status else ())
    ]
    columns = "id number recipient mailbox status changed actor needs_digest".split()
    insert(db, "kept_for", columns, rows)


def hold(db: Sql, new: NewMessage, max_bytes: int) -> None:
    if used_bytes(db, is_held=True) + new.size > max_bytes:
        raise FullError("the quarantine is full (limits.quarantine_bytes)")
    add(db, new)


def used_bytes(db: Sql, is_held: bool) -> int:
    return int(
        db.execute("SELECT bytes FROM kept_bytes WHERE is_held = ?", [is_held]).fetchone()[0]
    )


def _count(db: Sql, is_held: bool, size: int) -> None:
    db.execute("UPDATE kept_bytes SET bytes = bytes + ? WHERE is_held = ?", [size, is_held])


def get(db: Sql, reference: str) -> KeptMessage | None:
    found = _select(db, "id = ?", [printable(reference).strip().upper()], 1, 0)
    return found[0] if found else None


def content(db: Sql, message: KeptMessage) -> bytes:
    query = "SELECT content FROM kept_chunks WHERE id = ? ORDER BY number"
    raw = b"".join([chunk for (chunk,) in db.execute(query, [message.id]).fetchall()])
    if len(raw) != message.size:
        raise StateError(f"{message.id} is no longer whole in the store; it may just have expired")
    return raw


def _where(search: HeldSearch) -> tuple[str, list[object]]:
    conditions, values = ["is_held = 1"], list[object]()
    if search.since:
        conditions.append("time >= ?")
        values.append(search.since)
    if search.recipient:
        is_address = "@" in search.recipient
        conditions.append(
            f"""id IN (SELECT id FROM kept_for WHERE status IN ('held', 'unsure')
            AND mailbox {"= ?" if is_address else "LIKE ? ESCAPE '!'"})"""
        )
        wanted = search.recipient
        values.append(mailbox_of(wanted) if is_address else f"%@{escaped_for_like(wanted)}")
    if search.text:
        conditions.append("search_text LIKE ? ESCAPE '!'")
        values.append(f"%{escaped_for_like(printable(search.text.casefold()))}%")
    if search.incoming_only:
        conditions.append("is_outgoing = 0")
    return " AND ".join(conditions), values


def list_held(db: Sql, search: HeldSearch, limit: int, offset: int = 0) -> list[KeptMessage]:
    """The latest comes first."""
    return _select(db, *_where(search), limit, offset)


def count_held(db: Sql, search: HeldSearch) -> int:
    where, values = _where(search)
    return int(db.execute(f"SELECT count(*) FROM kept WHERE {where}", values).fetchone()[0])


def _select(
    db: Sql, where: str, values: list[object], limit: int, offset: int
) -> list[KeptMessage]:
    rows = db.execute(
        f"""SELECT id, verdict, kind, size, staff_only, is_outgoing, sender FROM kept WHERE {where}
        ORDER BY time DESC LIMIT ? OFFSET ?""",
        [*values, limit, offset],
    ).fetchall()
    found = {
        reference: KeptMessage(
            history.from_text(verdict),
            Kind(kind),
            size,
            bool(staff),
            bool(out),
            json.loads(sender),
            [],
        )
        for reference, verdict, kind, size, staff, out, sender in rows
    }
    query = f"""SELECT id, number, recipient, status, changed, actor FROM kept_for
        WHERE id IN ({marks(rows)}) ORDER BY number"""
    for reference, number, address, status, *rest in (
        db.execute(query, [*found]).fetchall() if rows else ()
    ):
        addressee = Addressee(number, json.loads(address), Fate(status), *rest)
        found[reference].addressees.append(addressee)
    return [*found.values()]


def change_status(
    db: Sql, reference: str, addressees: Sequence[Addressee], status: Fate, actor: str
) -> list[Addressee] | None:
    """Change all of these recipients, or none and return None if any has changed meanwhile."""
    current, now = get(db, reference), time.time()
    if not current or not set(addressees) <= set(current.addressees):
        return None
    numbers = [one.number for one in addressees]
    db.execute(
        f"""UPDATE kept_for SET status = ?, changed = ?, actor = ?
        WHERE id = ? AND number IN ({marks(numbers)})""",
        [str(status), now, printable(actor), reference, *numbers],
    )
    statuses = {status, *(one.status for one in current.addressees if one.number not in numbers)}
    if statuses == {Fate.DELETED}:
        _erase(db, [reference])
    elif current.kind is Kind.HELD and current.is_held and statuses.isdisjoint(WAITING):
        db.execute("UPDATE kept SET is_held = 0 WHERE id = ?", [reference])
        _count(db, True, -current.size)
        _count(db, False, current.size)
    return [one._replace(status=status, changed=now, actor=printable(actor)) for one in addressees]


def expire(db: Sql, kind: Kind, before: float) -> None:
    query = "SELECT id FROM kept WHERE kind = ? AND time < ? LIMIT ?"
    rows = db.execute(query, [str(kind), before, _EXPIRY_ROWS]).fetchall()
    _erase(db, [reference for (reference,) in rows])


def trim_copies(db: Sql, max_bytes: int) -> None:
    excess, oldest = used_bytes(db, is_held=False) - max_bytes, []
    query = "SELECT id, size FROM kept WHERE is_held = 0 ORDER BY time LIMIT ?"
    for reference, size in db.execute(query, [_EXPIRY_ROWS]).fetchall() if excess > 0 else ():
        if excess > 0:
            oldest.append(reference)
            excess -= size
    _erase(db, oldest)


def _erase(db: Sql, references: list[str]) -> None:
    if not references:
        return
    where = f"WHERE id IN ({marks(references)})"
    query = f"SELECT is_held, sum(size) FROM kept {where} GROUP BY is_held"
    for is_held, size in db.execute(query, references).fetchall():
        _count(db, is_held, -int(size))
    for table in "kept", "kept_chunks", "kept_for":
        db.execute(f"DELETE FROM {table} {where}", references)

"""Store the allow and deny entries that were made in the console. All raise StateError."""

import ipaddress
import time

from postsift.policy.lists import ListEntry, StoredEntry
from postsift.state import State
from postsift.store.corrections import DATABASE, MAX_READ_WAIT_SECONDS
from postsift.store.sql import transaction


def _parse(text: str) -> ListEntry:
    return ipaddress.ip_network(text) if "/" in text and "@" not in text else text


def read(state: State) -> list[StoredEntry]:
    """The newest comes first."""
    if not DATABASE.exists(state):
        return []
    query = "SELECT entry, allowed, recipient, time, author FROM list_entries ORDER BY time DESC"
    with DATABASE.opened(state, MAX_READ_WAIT_SECONDS) as db:
        rows = db.execute(query).fetchall()
    return [StoredEntry(_parse(entry), bool(allowed), *rest) for entry, allowed, *rest in rows]


def put(state: State, entry: ListEntry, allowed: bool, recipient: str, author: str) -> None:
    """Add an entry, or move it to the other list."""
    with DATABASE.opened(state) as db, transaction(db):
        db.execute(
            """INSERT INTO list_entries VALUES (?, ?, ?, ?, ?) ON CONFLICT (entry, recipient)
            DO UPDATE SET allowed = excluded.allowed, time = excluded.time,
                author = excluded.author""",
            [str(entry), recipient, allowed, time.time(), author],
        )


def remove(state: State, entry: ListEntry, recipient: str) -> bool:
    query = "DELETE FROM list_entries WHERE entry = ? AND recipient = ?"
    with DATABASE.opened(state) as db, transaction(db):
        return db.execute(query, [str(entry), recipient]).rowcount > 0

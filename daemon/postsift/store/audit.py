"""Keep the record of who did what. It holds no text of any message. All raise StateError."""

import time
from enum import StrEnum
from typing import NamedTuple

from postsift.state import State
from postsift.store.console_schema import rows, writing
from postsift.store.sql import DAY_SECONDS, escaped_for_like
from postsift.terminal import printable

MAX_DAYS = 180
MAX_ENTRIES = 200_000
MAX_TEXT_CHARACTERS = 500


class Via(StrEnum):
    PAGE = "page"
    API = "api"
    LINK = "link"  # a user's own page
    SHELL = "shell"


class Deed(StrEnum):
    LOG_IN = "log_in"
    RELEASE = "release"
    DELETE = "delete"
    DOWNLOAD = "download"
    TEACH_SPAM = "teach_spam"
    TEACH_HAM = "teach_ham"
    UNDO_CORRECTION = "undo_correction"
    PURGE_CORRECTIONS = "purge_corrections"
    ALLOW = "allow"
    DENY = "deny"
    UNLIST = "unlist"
    USER_LINK = "user_link"
    LOGIN_LINK = "login_link"
    ADD_ACCOUNT = "add_account"
    SET_ROLE = "set_role"
    SET_PASSWORD = "set_password"
    REMOVE_ACCOUNT = "remove_account"
    ADD_TOKEN = "add_token"
    REVOKE_TOKEN = "revoke_token"


class AuditRow(NamedTuple):
    number: int
    time: float
    actor: str
    via: str
    client: str
    deed: str
    target: str
    detail: str
    is_finished: int


def _stored(text: str) -> str:
    return printable(str(text))[:MAX_TEXT_CHARACTERS]


def begin(
    state: State, actor: str, via: Via, client: str, deed: Deed, target: str, detail: str
) -> int:
    """Record what is about to be done, and return the entry's number."""
    with writing(state) as db:
        db.execute(
            """INSERT INTO audit (time, actor, via, client, deed, target, detail, is_finished)
            VALUES (?, ?, ?, ?, ?, ?, ?, 0)""",
            [time.time(), *map(_stored, (actor, via, client, deed, target, detail))],
        )
        return int(db.execute("SELECT max(number) FROM audit").fetchone()[0])


def finish(state: State, number: int, detail: str) -> None:
    query = "UPDATE audit SET is_finished = 1, detail = ? WHERE number = ?"
    with writing(state) as db:
        db.execute(query, [_stored(detail), number])


def withdraw(state: State, number: int) -> None:
    """For a deed that turned out to change nothing."""
    with writing(state) as db:
        db.execute("DELETE FROM audit WHERE number = ?", [number])


def expire(state: State) -> None:
    with writing(state) as db:
        db.execute("DELETE FROM audit WHERE time < ?", [time.time() - MAX_DAYS * DAY_SECONDS])
        db.execute(
            """DELETE FROM audit
            WHERE number <= (SELECT number FROM audit ORDER BY number DESC LIMIT 1 OFFSET ?)""",
            [MAX_ENTRIES],
        )


def about(state: State, target: str, limit: int) -> list[AuditRow]:
    return _select(state, "target = ?", [target], limit, 0)


def search(state: State, text: str, limit: int, offset: int) -> list[AuditRow]:
    """Find `text` in the actor, the target or the detail."""
    condition = "lower(actor || ' ' || target || ' ' || detail) LIKE lower(?) ESCAPE '!'"
    return _select(state, condition, [f"%{escaped_for_like(_stored(text))}%"], limit, offset)


def _select(
    state: State, condition: str, values: list[str], limit: int, offset: int
) -> list[AuditRow]:
    query = f"""SELECT {", ".join(AuditRow._fields)} FROM audit WHERE {condition}
        ORDER BY number DESC LIMIT ? OFFSET ?"""
    return [AuditRow(*row) for row in rows(state, query, *values, limit, offset)]

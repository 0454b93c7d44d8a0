"""Issue and recognise the random secrets that stand for an account. All raise StateError."""

import hashlib
import secrets
import time
from enum import StrEnum
from typing import NamedTuple

from postsift.state import State
from postsift.store import accounts
from postsift.store.accounts import Account
from postsift.store.console_schema import rows, writing

MAX_PER_ACCOUNT = 100  # of each purpose


class Purpose(StrEnum):
    SESSION = "session"
    TOKEN = "token"  # for the API
    LINK = "link"  # logs in once
    BROWSER = "browser"  # gives no access, but shows that a browser has logged in before


class Credential(NamedTuple):
    number: int
    account: str
    label: str
    created: float
    expires: float


_COLUMNS = ", ".join(Credential._fields)


def new_secret() -> str:
    return secrets.token_hex(32)


def digest(secret: str) -> bytes:
    """A fast hash is enough, since nobody can guess 256 random bits."""
    return hashlib.sha256(secret.encode(errors="replace")).digest()


def issue(state: State, purpose: Purpose, account: Account, seconds: float, label: str = "") -> str:
    """Return the secret. Past `MAX_PER_ACCOUNT`, the account's oldest such credential ends.

    The secret is void if the password has changed since `account` was read."""
    secret, now, owner = new_secret(), time.time(), [str(purpose), account.name]
    with writing(state) as db:
        query = "SELECT 1 FROM accounts WHERE name = ? AND password_hash = ?"
        if db.execute(query, [account.name, account.password_hash]).fetchall():
            db.execute(
                """INSERT INTO credentials (digest, purpose, account, label, created, expires)
                VALUES (?, ?, ?, ?, ?, ?)""",
                [digest(secret), *owner, label, now, now + seconds],
            )
        db.execute(
            """DELETE FROM credentials WHERE purpose = ? AND account = ? AND number NOT IN (
                SELECT number FROM credentials WHERE purpose = ? AND account = ?
                ORDER BY number DESC LIMIT ?)""",
            [*owner, *owner, MAX_PER_ACCOUNT],
        )
    return secret


def holder(state: State, purpose: Purpose, secret: str) -> Account | None:
    query = "SELECT account FROM credentials WHERE digest = ? AND purpose = ? AND expires > ?"
    found = rows(state, query, digest(secret), str(purpose), time.time())
    return accounts.get(state, found[0][0]) if found else None


def end(state: State, secret: str) -> bool:
    """Of several calls with one secret, only the first returns True."""
    with writing(state) as db:
        return db.execute("DELETE FROM credentials WHERE digest = ?", [digest(secret)]).rowcount > 0


def tokens(state: State) -> list[Credential]:
    query = f"SELECT {_COLUMNS} FROM credentials WHERE purpose = ? AND expires > ? ORDER BY number"
    return [Credential(*row) for row in rows(state, query, str(Purpose.TOKEN), time.time())]


def revoke(state: State, number: int) -> None:
    with writing(state) as db:
        db.execute("DELETE FROM credentials WHERE number = ?", [number])


def expire(state: State) -> None:
    with writing(state) as db:
        db.execute("DELETE FROM credentials WHERE expires <= ?", [time.time()])

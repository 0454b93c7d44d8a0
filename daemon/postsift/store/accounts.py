"""Store the accounts of the console's staff. All functions raise StateError."""

import time
from enum import StrEnum
from typing import NamedTuple

from postsift.state import State
from postsift.store.console_schema import rows, writing


class Role(StrEnum):
    HELPDESK = "helpdesk"
    ADMINISTRATOR = "administrator"


class Account(NamedTuple):
    name: str
    role: Role
    password_hash: str
    created: float


def _select(state: State, condition: str, *values: object) -> list[Account]:
    query = f"SELECT name, role, password_hash, created FROM accounts WHERE {condition}"
    return [Account(name, Role(role), *rest) for name, role, *rest in rows(state, query, *values)]


def every(state: State) -> list[Account]:
    return sorted(_select(state, "TRUE"))


def get(state: State, name: str) -> Account | None:
    return next(iter(_select(state, "name = ?", name)), None)


def add(state: State, name: str, role: Role, password_hash: str) -> bool:
    """Return False if the name is taken."""
    query = "INSERT INTO accounts VALUES (?, ?, ?, ?) ON CONFLICT (name) DO NOTHING"
    with writing(state) as db:
        return db.execute(query, [name, str(role), password_hash, time.time()]).rowcount > 0


def set_role(state: State, name: str, role: Role) -> None:
    with writing(state) as db:
        db.execute("UPDATE accounts SET role = ? WHERE name = ?", [str(role), name])


def set_password(state: State, name: str, password_hash: str) -> None:
    """This ends all of the account's sessions and tokens."""
    with writing(state) as db:
        db.execute("UPDATE accounts SET password_hash = ? WHERE name = ?", [password_hash, name])
        db.execute("DELETE FROM credentials WHERE account = ?", [name])


def remove(state: State, name: str) -> None:
    with writing(state) as db:
        db.execute("DELETE FROM accounts WHERE name = ?", [name])
        db.execute("DELETE FROM credentials WHERE account = ?", [name])

"""Manage the staff's accounts and their tokens."""

import re
from typing import Annotated

from msgspec import Meta, Struct

from postsift.store import accounts, credentials
from postsift.store.accounts import Account, Role
from postsift.store.audit import Deed, Via
from postsift.store.credentials import Purpose
from postsift.store.sql import DAY_SECONDS
from postsift.web.jobs import passwords
from postsift.web.jobs.caller import (
    Caller,
    ConflictError,
    Done,
    JobError,
    MissingError,
    NotPermittedError,
)
from postsift.web.jobs.inputs import ByNumber, Input, Line
from postsift.web.text import harmless

LINK_SECONDS = 3600
LINK_PATH = "/login/"
TOKEN_DAYS, MAX_TOKEN_DAYS = 365, 3650

_NAME = re.compile(r"\w[\w.@-]{0,63}")


class ByName(Input):
    name: Line


class NewAccount(ByName):
    password: Line
    role: Role = Role.HELPDESK


class NewRole(ByName):
    role: Role


class NewPassword(ByName):
    password: Line


class OwnPassword(Input):
    current: Line
    password: Line


class NewToken(Input):
    account: Line
    label: Line = ""
    days: Annotated[int, Meta(ge=1, le=MAX_TOKEN_DAYS)] = TOKEN_DAYS


class AccountRow(Struct):
    name: str
    role: Role
    created: float


class TokenRow(Struct):
    number: int
    account: str
    label: str
    created: float
    expires: float


class IssuedToken(Struct):
    account: str
    token: str


def _existing(caller: Caller, name: str) -> Account:
    if not (account := accounts.get(caller.state, passwords.fold_name(name))):
        raise MissingError("There is no account named {}.", "没有名为 {} 的账号。", name)
    return account


def _another(caller: Caller, name: str) -> Account:
    """Nobody changes their own account this way, so the last administrator stays one."""
    caller.require_administrator()
    account = _existing(caller, name)
    if account.name == caller.name and caller.via is not Via.SHELL:
        raise ConflictError(
            "You cannot do this to your own account.", "不能对自己的账号执行此操作。"
        )
    return account


def _row(account: Account) -> AccountRow:
    return AccountRow(account.name, account.role, account.created)


def me(caller: Caller, _: Input) -> AccountRow:
    """Show the caller's own account."""
    return _row(_existing(caller, caller.name))


def every(caller: Caller, _: Input) -> list[AccountRow]:
    """List the accounts. For administrators."""
    caller.require_administrator()
    return [*map(_row, accounts.every(caller.state))]


def add(caller: Caller, new: NewAccount) -> Done:
    """Add an account. For administrators."""
    caller.require_administrator()
    if not _NAME.fullmatch(name := passwords.fold_name(new.name)):
        raise JobError(
            "A name has up to 64 letters, digits and the signs . @ _ and -, with no spaces.",
            "账号名最多 64 个字符，可用文字、数字和 . @ _ -，不能有空格。",
        )
    password_hash = passwords.hashed(new.password)
    with caller.audited(Deed.ADD_ACCOUNT, name, new.role):
        if not accounts.add(caller.state, name, new.role, password_hash):
            raise ConflictError("The name {} is taken.", "账号名 {} 已被使用。", name)
    return Done(caller.tell("Added the account {}.", "已添加账号 {}。", name))


def set_role(caller: Caller, new: NewRole) -> Done:
    """Change the role of another account. For administrators."""
    name = _another(caller, new.name).name
    with caller.audited(Deed.SET_ROLE, name, new.role):
        accounts.set_role(caller.state, name, new.role)
    return Done(caller.tell("Changed the role of {}.", "已更改 {} 的角色。", name))


def set_password(caller: Caller, new: NewPassword) -> Done:
    """Set the password of another account, and end its sessions and tokens. For administrators."""
    return _set_password(caller, _another(caller, new.name).name, new.password)


def set_own_password(caller: Caller, new: OwnPassword) -> Done:
    """Change the caller's own password, which ends all of the caller's sessions and tokens."""
    keys = [f"own {caller.name}"]
    if not passwords.verified(caller.site, caller.name, new.current, caller.client, keys):
        raise NotPermittedError("The current password is wrong.", "当前密码不正确。")
    return _set_password(caller, caller.name, new.password)


def _set_password(caller: Caller, name: str, password: str) -> Done:
    password_hash = passwords.hashed(password)
    with caller.audited(Deed.SET_PASSWORD, name):
        accounts.set_password(caller.state, name, password_hash)
    return Done(
        caller.tell(
            "Changed the password of {}, and ended its sessions and tokens.",
            "已更改 {} 的密码，其登录状态和令牌均已失效。",
            name,
        )
    )


def remove(caller: Caller, query: ByName) -> Done:
    """Remove another account, with its sessions and tokens. For administrators."""
    name = _another(caller, query.name).name
    with caller.audited(Deed.REMOVE_ACCOUNT, name):
        accounts.remove(caller.state, name)
    return Done(caller.tell("Removed the account {}.", "已删除账号 {}。", name))


def login_path(caller: Caller, query: ByName) -> str:
    """Make a link that logs in once. Only commands offer this."""
    account = _another(caller, query.name)
    with caller.audited(Deed.LOGIN_LINK, account.name):
        return LINK_PATH + credentials.issue(caller.state, Purpose.LINK, account, LINK_SECONDS)


def tokens(caller: Caller, _: Input) -> list[TokenRow]:
    """List the API's tokens. For administrators."""
    caller.require_administrator()
    return [TokenRow(*token) for token in credentials.tokens(caller.state)]


def add_token(caller: Caller, new: NewToken) -> IssuedToken:
    """Make a token that acts as an account. It is shown only this once. For administrators."""
    caller.require_administrator()
    account, label = _existing(caller, new.account), harmless(new.label.strip())
    owned = [one for one in credentials.tokens(caller.state) if one.account == account.name]
    if len(owned) >= credentials.MAX_PER_ACCOUNT:
        raise ConflictError(
            "{} has too many tokens. Revoke one first.",
            "{} 的令牌过多，请先吊销一个。",
            account.name,
        )
    with caller.audited(Deed.ADD_TOKEN, account.name, label):
        seconds = new.days * DAY_SECONDS
        token = credentials.issue(caller.state, Purpose.TOKEN, account, seconds, label)
    return IssuedToken(account.name, token)


def revoke_token(caller: Caller, query: ByNumber) -> Done:
    """End a token. For administrators."""
    found = [one for one in tokens(caller, Input()) if one.number == query.number]
    if not found:
        raise MissingError("There is no token {}.", "没有编号为 {} 的令牌。", query.number)
    with caller.audited(Deed.REVOKE_TOKEN, found[0].account, found[0].label):
        credentials.revoke(caller.state, query.number)
    return Done(caller.tell("The token was revoked.", "已吊销该令牌。"))

"""`postsift account`: manage the console's accounts and tokens."""

import argparse
import getpass
import io
import sys
from collections.abc import Callable

from postsift import config
from postsift.cli import display, inputs, times
from postsift.errors import UsageError
from postsift.quarantine import links
from postsift.store.accounts import Role
from postsift.store.audit import Via
from postsift.telemetry.log import Log
from postsift.web.installation import Installation
from postsift.web.jobs import accounts
from postsift.web.jobs.caller import Caller
from postsift.web.jobs.inputs import ByNumber, Input, read

_Action = Callable[[argparse.Namespace, Caller], object]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    parser.epilog = "A password is asked for at the terminal, or else read from standard input."

    def add(
        name: str, action: _Action, summary: str, named: bool = True
    ) -> argparse.ArgumentParser:
        sub = actions.add_parser(name, help=summary, description=summary)
        sub.set_defaults(action=action)
        if named:
            sub.add_argument("name", metavar="NAME", help="the account")
        config.add_arguments(sub)
        return sub

    roles = [role.value for role in Role]
    add("add", _add, "add an account").add_argument(
        "--role", choices=roles, help="default: administrator for the first account, then helpdesk"
    )
    add("list", _list, "show the accounts and their tokens", named=False)
    add("passwd", _passwd, "set an account's password, and end its sessions and tokens")
    add("role", _role, "change an account's role").add_argument("role", choices=roles)
    add("remove", _remove, "remove an account, with its sessions and tokens")
    add("link", _link, "print a link that logs in once, within an hour")
    token = add("token", _token, "print a new token for the API, which acts as this account")
    token.add_argument("--label", default="", help="what the token is for")
    token.add_argument(
        "--days", default=accounts.TOKEN_DAYS, help="how long it works (default: %(default)s)"
    )
    add("revoke", _revoke, "end a token", named=False).add_argument(
        "number", metavar="NUMBER", help="the token's number, as `list` shows it"
    )


def run(args: argparse.Namespace) -> int:
    site = Installation(config.load(args), Log(io.StringIO()))
    result = args.action(args, Caller(site, inputs.own_name(), Role.ADMINISTRATOR, Via.SHELL))
    display.console().print(result, soft_wrap=isinstance(result, str))
    return 0


def _password() -> str:
    if not sys.stdin.isatty():
        try:
            return sys.stdin.buffer.readline().decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise UsageError("the password on standard input is not UTF-8") from None
    try:
        if (password := getpass.getpass("Password: ")) == getpass.getpass("The same again: "):
            return password
    except EOFError:
        raise UsageError("no password was given") from None
    raise UsageError("the two passwords differ")


def _add(args: argparse.Namespace, caller: Caller) -> str:
    role = args.role or (Role.HELPDESK if accounts.every(caller, Input()) else Role.ADMINISTRATOR)
    done = accounts.add(caller, accounts.NewAccount(args.name, _password(), Role(role)))
    return f"{done.message} Its role is {role}."


def _day(seconds: float) -> str:
    return times.shown(seconds)[:10]


def _list(_: argparse.Namespace, caller: Caller) -> object:
    tokens = accounts.tokens(caller, Input())
    rows = [
        (
            account.name,
            account.role,
            _day(account.created),
            "\n".join(
                f"{token.number}: {token.label or 'no label'}, until {_day(token.expires)}"
                for token in tokens
                if token.account == account.name
            ),
        )
        for account in accounts.every(caller, Input())
    ]
    return display.table("", ("Name", "Role", "Created", "Tokens"), rows) if rows else "no accounts"


def _passwd(args: argparse.Namespace, caller: Caller) -> str:
    return accounts.set_password(caller, accounts.NewPassword(args.name, _password())).message


def _role(args: argparse.Namespace, caller: Caller) -> str:
    return accounts.set_role(caller, accounts.NewRole(args.name, Role(args.role))).message


def _remove(args: argparse.Namespace, caller: Caller) -> str:
    return accounts.remove(caller, accounts.ByName(args.name)).message


def _link(args: argparse.Namespace, caller: Caller) -> str:
    url = links.console_url(caller.config)
    return url + accounts.login_path(caller, accounts.ByName(args.name))


def _token(args: argparse.Namespace, caller: Caller) -> str:
    fields = {"account": args.name, "label": args.label, "days": args.days}
    return accounts.add_token(caller, read(accounts.NewToken, fields)).token


def _revoke(args: argparse.Namespace, caller: Caller) -> str:
    return accounts.revoke_token(caller, read(ByNumber, {"number": args.number})).message

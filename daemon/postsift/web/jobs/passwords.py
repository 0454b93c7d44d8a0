"""Hash passwords, and check them no more often than a guesser may be allowed."""

import functools
import ipaddress
import threading
import unicodedata

from werkzeug.security import check_password_hash, generate_password_hash

from postsift.address import parse_ip
from postsift.store import accounts, credentials, login_attempts
from postsift.store.accounts import Account
from postsift.store.credentials import Purpose
from postsift.web.installation import Installation
from postsift.web.jobs.caller import JobError, TooManyAttemptsError

MIN_CHARACTERS, MAX_CHARACTERS = 12, 256
METHOD = "scrypt:32768:8:3"  # 32 MiB for each hash. A stored hash names its own method.

_hashing = threading.Semaphore(2)


def fold_name(name: str) -> str:
    return unicodedata.normalize("NFKC", name).strip().lower()


def _normal(password: str) -> str:
    """Keyboards and input methods may give one character in several forms."""
    return unicodedata.normalize("NFKC", password)


def hashed(password: str) -> str:
    if not (MIN_CHARACTERS <= len(password) <= MAX_CHARACTERS and _normal(password).isprintable()):
        raise JobError(
            "A password must be one line of {} to {} characters.",
            "密码须为一行，长度为 {} 到 {} 个字符。",
            MIN_CHARACTERS,
            MAX_CHARACTERS,
        )
    with _hashing:
        return generate_password_hash(_normal(password), METHOD)


@functools.cache
def _decoy() -> str:
    """An unknown name takes as long to refuse as a wrong password."""
    return hashed(credentials.new_secret())


def _network(client: str) -> str:
    """One IPv6 host has a whole /64."""
    ip = parse_ip(client)
    return str(ipaddress.ip_network((ip, 64), strict=False)) if ip and ip.version == 6 else client


def logging_in(
    site: Installation, name: str, password: str, client: str, browser: str
) -> Account | None:
    """`browser` is the secret that a browser got at its last log-in. Such a browser has a counter
    of its own, so that strangers who fill the account's counter do not lock its owner out."""
    name, known = fold_name(name), credentials.holder(site.state, Purpose.BROWSER, browser)
    keys = [browser] if known and known.name == name else [f"name {name}", _network(client)]
    return verified(site, name, password, client, keys)


def verified(
    site: Installation, name: str, password: str, client: str, keys: list[str]
) -> Account | None:
    """Return the account if this is its password. Raise TooManyAttemptsError.

    A failure counts against each of `keys`."""
    # They are hashed, since people sometimes type a password in place of the name.
    state, counters = site.state, [credentials.digest(key).hex() for key in keys]
    if not (taken := login_attempts.take(state, counters)):
        raise TooManyAttemptsError(
            "There have been too many wrong passwords. Try again in {} minutes, or from a browser "
            "that has logged in before.",
            "密码错误次数过多。请 {} 分钟后再试，或换用曾经登录过的浏览器。",
            login_attempts.WINDOW_MINUTES,
        )
    account = accounts.get(state, name)
    stored = account.password_hash if account else _decoy()
    with _hashing:
        is_right = check_password_hash(stored, _normal(password))
    if not (account and is_right):
        site.log("login_failed", account=account and account.name, client=client)
        return None
    login_attempts.give_back(state, counters, taken)
    return account

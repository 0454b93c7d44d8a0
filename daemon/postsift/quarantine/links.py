"""Make and read the expiring links with which users reach their own held mail."""

import base64
import hashlib
import hmac
import time

from postsift.config.schema import Config
from postsift.errors import UsageError
from postsift.store import database
from postsift.store.site_key import site_key
from postsift.store.sql import DAY_SECONDS

VALID_DAYS = 7
PATH = "/my/"


def _encoded(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


def _signature(key: bytes, text: str) -> str:
    return _encoded(hmac.digest(key, f"link:{text}".encode(errors="replace"), hashlib.sha256)[:18])


def make_token(key: bytes, mailbox: str, expires: float) -> str:
    text = f"{_encoded(mailbox.encode())}.{int(expires)}"
    return f"{text}.{_signature(key, text)}"


def read_token(key: bytes, token: str) -> str | None:
    """The mailbox, or None if the token is not ours or has expired."""
    text, _, signature = token.rpartition(".")
    if not hmac.compare_digest(signature.encode(errors="replace"), _signature(key, text).encode()):
        return None
    mailbox, _, expires = text.partition(".")
    return base64.urlsafe_b64decode(mailbox + "==").decode() if int(expires) > time.time() else None


def console_url(config: Config) -> str:
    ports = [one.listen for one in config.web_listeners if one.listen.port]
    if not config.web_url and not ports:
        raise UsageError("web_url is not set: name the address at which users reach the console")
    return config.web_url or f"http://{ports[0]}"


def link_for(config: Config, mailbox: str) -> str:
    """Raise UsageError."""
    key = site_key(database.required(config.state))
    token = make_token(key, mailbox, time.time() + VALID_DAYS * DAY_SECONDS)
    return console_url(config) + PATH + token

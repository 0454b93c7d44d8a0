"""Add the points of the site's own rules. They are matched on decoded text."""

import re
import unicodedata
from collections.abc import Iterator
from functools import partial
from itertools import islice
from urllib.parse import unquote

import filterlib
from postsift.headers import Field, header_end, header_start
from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

MAX_FIELDS = 1000
MAX_HEADER_BYTES = 256 * 1024
MAX_LINK_CHARACTERS = 2000
MAX_FILES = 1000

_ANY_FIELD = Field(rb"[!-9;-~]++")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060-\u2064\ufeff]")


def check(mail: Mail) -> list[Finding]:
    if not mail.policy.rules.rules:
        return []
    rules, is_complete = mail.policy.rules.matching(partial(_texts, mail))
    found = [
        Finding(rule.name, rule.points, rule.description or "it matches a rule of this site")
        for rule in rules
    ]
    return found if is_complete else [*found, mail.policy.finding(Symbol.RULES_CUT_SHORT)]


def _texts(mail: Mail, field: str) -> list[str]:
    message = mail.message
    if field == "subject":
        return [_visible(message.subject)]
    if field == "body":
        texts = message.text, *(passage.text for passage in message.passages)
        return [" ".join(_visible(text).split()) for text in texts]
    if field == "from":
        name, address = _visible(message.sender.name), message.sender.address
        whole = [f"{name} <{address}>"] if name else []
        return [address, *whole, *([name] if name and "@" not in name else [])]
    if field == "link":
        links = [*message.links, *(link for passage in message.passages for link in passage.links)]
        targets = dict.fromkeys([link.target[:MAX_LINK_CHARACTERS] for link in links])
        return [*dict.fromkeys([*targets, *map(_plain_link, targets)])]
    if field == "attachment":
        return [file.name for file in message.files[:MAX_FILES] if file.name]
    return [*_headers(mail.raw, field.partition(":")[2].encode())]


def _visible(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", _INVISIBLE.sub("", text))


def _plain_link(target: str) -> str:
    """The link without percent-encoding, and with its scheme and host in lower case."""
    parts = unquote(target).split("/", 3)
    return "/".join([*map(str.lower, parts[:3]), *parts[3:]])


def _headers(raw: bytes, wanted: bytes) -> Iterator[str]:
    """The values of the fields with that name, or with no name given, each as "Name: value"."""
    start = header_start(raw)
    header = raw[start : min(header_end(raw), start + MAX_HEADER_BYTES)]
    for field in islice(_ANY_FIELD.find(header, len(header)), MAX_FIELDS):
        name = field[0].partition(b":")[0].rstrip()
        if not wanted:
            yield f"{name.decode()}: {filterlib.decode_header(field[1])}"
        elif name.lower() == wanted:
            yield filterlib.decode_header(field[1])

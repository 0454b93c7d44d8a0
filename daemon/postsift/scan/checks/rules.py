"""Add the points of the site's own rules. They are matched on decoded text."""

import re
import unicodedata
from array import array
from itertools import islice
from urllib.parse import unquote

from filterlib.reading.headers import decode_header
from filterlib.reading.plain import from_codes, is_zero_width
from postsift.headers import Field, header_end, header_start
from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

MAX_FIELDS = 1000
MAX_HEADER_BYTES = 256 * 1024
MAX_LINK_CHARACTERS = 2000
MAX_FILES = 1000

_ANY_FIELD = Field(rb"[!-9;-~]++")
_ONE_CODE = array("I", [0])


def check(mail: Mail) -> list[Finding]:
    if not mail.policy.rules.rules:
        return []
    rules, is_complete = mail.policy.rules.matching(_Texts(mail).of)
    found = [
        Finding(rule.name, rule.points, rule.description or "it matches a rule of this site")
        for rule in rules
    ]
    return found if is_complete else [*found, mail.policy.finding(Symbol.RULES_CUT_SHORT)]


class _Texts:
    """The texts of one message that each field's patterns are matched against."""

    def __init__(self, mail: Mail) -> None:
        self._raw, self._message = mail.raw, mail.message
        self._fields: dict[bytes, list[re.Match[bytes]]] | None = None

    def of(self, field: str) -> list[str]:
        message = self._message
        if field == "subject":
            return [_visible(message.subject)]
        if field == "body":
            return [_one_line(message.text)] + [_one_line(one.text) for one in message.passages]
        if field == "from":
            name, address = _visible(message.sender.name), message.sender.address
            whole = [f"{name} <{address}>"] if name else []
            return [address, *whole, *([name] if name and "@" not in name else [])]
        if field == "link":
            links = message.links + [link for one in message.passages for link in one.links]
            targets = dict.fromkeys([link.target[:MAX_LINK_CHARACTERS] for link in links])
            return [*dict.fromkeys([*targets, *[_plain_link(target) for target in targets]])]
        if field == "attachment":
            return [file.name for file in message.files[:MAX_FILES] if file.name]
        if self._fields is None:
            self._fields = _header_fields(self._raw)
        if field == "header":
            return [_header_line(match) for named in self._fields.values() for match in named]
        named = self._fields.get(field.removeprefix("header:").encode(), [])
        return [decode_header(match[1]) for match in named]


def _visible(text: str) -> str:
    """The text in its composed form, without invisible characters."""
    if text.isascii():
        return text
    shown = [character for character in text if not _is_invisible(character)]
    return unicodedata.normalize("NFC", "".join(shown))


def _is_invisible(character: str) -> bool:
    """The first such character is the soft hyphen, so ASCII needs only one comparison."""
    return character >= "\u00ad" and (character == "\u00ad" or is_zero_width(character))


def _one_line(text: str) -> str:
    """The visible text, with single spaces for all white space and none at its ends."""
    kept = codes = _ONE_CODE * len(text)
    count, after_space = 0, True
    for character in text:
        if not _is_invisible(character):
            is_space = character.isspace()
            codes[count] = 32 if is_space else ord(character)
            count += not (is_space & after_space)
            after_space = is_space
    return unicodedata.normalize("NFC", from_codes(kept, count).rstrip(" "))


def _plain_link(target: str) -> str:
    """The link without percent-encoding, and with its scheme and host in lower case."""
    parts = (unquote(target) if "%" in target else target).split("/", 3)
    parts[:3] = [part.lower() for part in parts[:3]]
    return "/".join(parts)


def _header_fields(raw: bytes) -> dict[bytes, list[re.Match[bytes]]]:
    """The header's fields, by their names in lower case."""
    start = header_start(raw)
    header = raw[start : min(header_end(raw), start + MAX_HEADER_BYTES)]
    fields: dict[bytes, list[re.Match[bytes]]] = {}
    for match in islice(_ANY_FIELD.find(header, len(header)), MAX_FIELDS):
        fields.setdefault(_name(match).lower(), []).append(match)
    return fields


def _name(field: re.Match[bytes]) -> bytes:
    return field[0].partition(b":")[0].rstrip()


def _header_line(field: re.Match[bytes]) -> str:
    return f"{_name(field).decode()}: {decode_header(field[1])}"

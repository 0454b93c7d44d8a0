"""Add the points of the site's own rules. They are matched on decoded text."""

import re
import unicodedata
from array import array
from itertools import islice
from urllib.parse import unquote

from filterlib.reading.headers import decode_header
from filterlib.reading.plain import from_codes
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
            return _forms([message.subject])
        if field == "body":
            texts = _forms([message.text] + [one.text for one in message.passages])
            return [_one_line(text) for text in texts]
        if field == "from":
            # The address stays as it is: an invisible character makes it someone else's.
            address = message.sender.address
            names = [name for name in _forms([message.sender.name]) if name]
            whole = [f"{name} <{address}>" for name in names]
            return [address, *whole, *[name for name in names if "@" not in name]]
        if field == "link":
            links = message.links + [link for one in message.passages for link in one.links]
            targets = dict.fromkeys([link.target[:MAX_LINK_CHARACTERS] for link in links])
            plain = _forms([_plain_link(target) for target in targets])
            return [*dict.fromkeys([*targets, *plain])]
        if field == "attachment":
            return _forms([file.name for file in message.files[:MAX_FILES] if file.name])
        if self._fields is None:
            self._fields = _header_fields(self._raw)
        if field == "header":
            return _forms([_header_line(one) for named in self._fields.values() for one in named])
        named = self._fields.get(field.removeprefix("header:").encode(), [])
        return _forms([decode_header(match[1]) for match in named])


def _forms(texts: list[str]) -> list[str]:
    """Each text as it looks, so that invisible characters cannot hide a word. Then each as it is
    written, if that differs, since a pattern may hold such characters too."""
    shown, written = [], []
    for text in texts:
        shown.append(visible := _visible(text))
        if visible != text:
            written.append(text)
    return shown + written


def _visible(text: str) -> str:
    """The text in its composed form, without invisible characters."""
    if text.isascii():
        return text
    kept = codes = _ONE_CODE * len(text)
    count = 0
    for character in text:
        codes[count] = ord(character)
        count += not _is_invisible(ord(character))
    return unicodedata.normalize("NFC", from_codes(kept, count) if count < len(text) else text)


def _is_invisible(code: int) -> bool:
    """Whether it has Unicode's property Default_Ignorable_Code_Point."""
    if code < 0xAD or 0x3164 < code < 0xFE00:  # Most text is in these ranges, which have none.
        return False
    return (
        code in (0xAD, 0x34F, 0x61C, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x3164, 0xFEFF, 0xFFA0)
        or 0x180B <= code <= 0x180F
        or 0x200B <= code <= 0x200F
        or 0x202A <= code <= 0x202E
        or 0x2060 <= code <= 0x206F
        or 0xFE00 <= code <= 0xFE0F
        or 0xFFF0 <= code <= 0xFFF8
        or 0x1BCA0 <= code <= 0x1BCA3
        or 0x1D173 <= code <= 0x1D17A
        or 0xE0000 <= code <= 0xE0FFF
    )


def _one_line(text: str) -> str:
    """The text with single spaces for all white space and none at its ends."""
    kept = codes = _ONE_CODE * len(text)
    count, after_space = 0, True
    for character in text:
        is_space = character.isspace()
        codes[count] = 32 if is_space else ord(character)
        count += not (is_space & after_space)
        after_space = is_space
    return from_codes(kept, count).rstrip(" ")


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

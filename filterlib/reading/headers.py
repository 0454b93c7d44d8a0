"""Read header values: encoded-words, MIME parameters and addresses."""

import binascii
import itertools
import re
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from filterlib.reading.encodings import from_base64, to_text
from filterlib.reading.plain import without_undecodable

_ENCODED_WORD = re.compile(rb"=\?([^?\s*]*+)[^?\s]*+\?([bBqQ])\?([^?]*+)\?=")
# Limits on one header value, far above what is read of it in the end.
MAX_ENCODED_WORDS, MAX_PARAMETERS, TEXT_BYTES = 200, 100, 8 * 1024
HEADER_DETECT_BYTES = 512
_PARAMETER = re.compile(
    rb'[;\s]([\w-]++)(?:\*(\d{1,4}))?(\*)?\s*+=\s*+(?:"((?:[^"\\]++|\\.)*)"?|([^;\r\n]*+))'
)
_QUOTED_PAIR = re.compile(rb"\\(.)")
_ANGLE_ADDRESS = re.compile(r"<([^<>@]*+@[^<>]*+)>")


class Mailbox(NamedTuple):
    name: str = ""
    local: str = ""
    domain: str = ""

    @property
    def address(self) -> str:
        return f"{self.local}@{self.domain}" if self.domain else ""


def decode_header(value: bytes) -> str:
    """Turn a raw header value into one line of text (RFC 2047).

    Neighbouring encoded-words of one charset are decoded together, because senders split
    characters between them against section 5.
    """
    value = bytes(value)  # Compiled code takes no other kind.
    if len(value) > TEXT_BYTES:
        value = b" ".join(value.split(None, TEXT_BYTES))[:TEXT_BYTES]
    if b"=?" not in value:
        return _one_line(to_text(value, "", HEADER_DETECT_BYTES))
    fields = _ENCODED_WORD.split(value, MAX_ENCODED_WORDS)
    runs = [(b"", [fields[0]])]  # Each charset, and the pieces that follow one another in it.
    for at in range(1, len(fields), 4):
        charset, kind, word, after = fields[at], fields[at + 1], fields[at + 2], fields[at + 3]
        data = from_base64(word) if kind in b"bB" else binascii.a2b_qp(word, header=True)
        _add_piece(runs, charset.lower(), data)
        if after.strip():
            _add_piece(runs, b"", after)
    texts = [
        to_text(b"".join(pieces), charset.decode("latin-1"), HEADER_DETECT_BYTES)
        for charset, pieces in runs
    ]
    return _one_line("".join(texts))


def _add_piece(runs: list[tuple[bytes, list[bytes]]], charset: bytes, data: bytes) -> None:
    if runs[-1][0] == charset:
        runs[-1][1].append(data)
    else:
        runs.append((charset, [data]))


def _one_line(text: str) -> str:
    return " ".join(without_undecodable(text).split())


def parameter(value: bytes, name: bytes) -> tuple[bytes, str]:
    """Find a MIME parameter, joining its sections (RFC 2231). Returns it and its charset."""
    if name not in value.lower():
        return b"", ""
    sections: dict[int, bytes] = {}
    charset = b""
    for found in itertools.islice(_PARAMETER.finditer(value), MAX_PARAMETERS):
        key, number, extended, quoted, bare = found.groups(b"")
        if key.lower() != name:
            continue
        data = quoted or bare.partition(b" (")[0].strip()  # A comment may follow.
        if b"\\" in quoted:
            data = _QUOTED_PAIR.sub(rb"\1", quoted)
        index = int(number or 0)
        if extended:
            if index == 0 and data.count(b"'") >= 2:
                charset, _, data = data.split(b"'", 2)
            sections[index] = unquote_to_bytes(data)
        else:
            sections.setdefault(index, data)
    return b"".join([sections[index] for index in sorted(sections)]), charset.decode("latin-1")


def parse_address(value: bytes) -> Mailbox:
    """Split a mailbox as a mail client shows it, however far it strays from RFC 5322.

    The last address wins: an earlier one stands in the display name.
    """
    text = decode_header(value)
    found = _ANGLE_ADDRESS.findall(text) or [word for word in text.split() if "@" in word]
    if not found:
        return Mailbox(name=text.strip('"<> '))
    before, _, after = text.rpartition(found[-1])
    local, _, domain = found[-1].lower().rpartition("@")
    name = (before.rstrip("<") + after.lstrip(">")).strip("\"'() ")
    return Mailbox(name, local.strip("\"'<( "), domain.strip("\"'>),;. "))

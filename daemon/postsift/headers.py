"""Find header fields in the bytes of a message, without parsing or rewriting the rest."""

import re
from collections.abc import Iterator
from itertools import islice

MAX_READ_BYTES = 16 * 1024  # of one field's value
MAX_ADDRESSES = 100  # of one field

_MBOX_LINE = re.compile(rb"From (?![ \t]*:)[^\n]*\n")
_LAST_LINE_END = re.compile(rb"\n(?=\r?\n)")


class Field:
    """The header fields whose name matches a pattern, in any case (RFC 5322 section 2.2).

    Space before the colon is obsolete syntax (section 4.5), which mail readers still accept."""

    def __init__(self, name: bytes) -> None:
        # Given a field's name, it returns a true value if the field is one of these.
        self.is_named = re.compile(rb"(?:%s)[ \t]*" % name, re.IGNORECASE).fullmatch
        # A possessive repeat needs no memory for each folded line. The branch `|(?!)` works around
        # a bug before Python 3.11.5: without it, the repeat's last, failed iteration can leave the
        # match position wrong.
        self._field = re.compile(
            rb"^(?:%s)[ \t]*+:([^\n]*+(?:\n[ \t][^\n]*+|(?!))*+)\n?" % name,
            re.IGNORECASE | re.MULTILINE,
        )

    def find(self, raw: bytes, end: int) -> Iterator[re.Match[bytes]]:
        """Yield each whole field before `end`. Group 1 is its value, with folds and last CR."""
        return self._field.finditer(raw, 0, end)

    def values(self, raw: bytes, count: int) -> list[str]:
        """The first `count` values as text. One that is too long to read is empty."""
        return [
            match[1].decode(errors="replace")
            if match.end() - match.start() <= MAX_READ_BYTES
            else ""
            for match in islice(self.find(raw, header_end(raw)), count)
        ]


SPAM_FIELDS = Field(rb"x-spam(?:-[!-9;-~]*+)?")
RECEIVED = Field(rb"received")
RESULTS = Field(rb"authentication-results")
SUBJECT = Field(rb"subject")
_ADDRESSEES = Field(rb"to|cc|resent-to")
_ADDRESS = re.compile(r"[^\s<>,;:\"()@]{1,64}+@[^\s<>,;:\"()@]++")


def header_start(raw: bytes) -> int:
    """The offset of the first field: spamd's clients may send an mbox `From ` line before it."""
    match = _MBOX_LINE.match(raw)
    return match.end() if match else 0


def header_end(raw: bytes) -> int:
    """The offset of the empty line that ends the header, or the length if there is none."""
    if raw.startswith((b"\r\n", b"\n")):
        return 0
    match = _LAST_LINE_END.search(raw)
    return match.end() if match else len(raw)


def addressees(raw: bytes) -> list[str]:
    """The addresses in To and Cc."""
    return [address for value in _ADDRESSEES.values(raw, 3) for address in addresses_in(value)]


def addresses_in(value: str) -> list[str]:
    """Whatever looks like an address in a field's value."""
    return _ADDRESS.findall(value)[:MAX_ADDRESSES]


_AUTOMATIC = Field(rb"auto-submitted")
_PRECEDENCE = Field(rb"precedence|x-autoreply|x-autorespond")


def is_automatic(raw: bytes) -> bool:
    """Whether a program sent the message by itself (RFC 3834 section 5), or sent it in bulk."""
    submitted = [value.strip().lower() for value in _AUTOMATIC.values(raw, 1)]
    return submitted not in ([], ["no"]) or bool(_PRECEDENCE.values(raw, 1))

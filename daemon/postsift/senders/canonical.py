"""Put header fields and the body in DKIM's canonical forms (RFC 6376 section 3.4).

A bare LF counts as CRLF. dkimpy's own functions are not used: they take quadratic time on a run of
spaces, and many times the message's size in memory."""

import hashlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from postsift.headers import header_end, header_start

# No signature is verified in a larger header.
MAX_HEADER_BYTES = 256 * 1024
MAX_FIELDS = 2000
CHUNK_BYTES = 64 * 1024

_FIELD_END = re.compile(rb"\n(?![ \t])")
_SPACE_RUNS = b" " * 64, b" " * 8, b" " * 2


def _compress_whitespace(text: bytes) -> bytes:
    text = text.replace(b"\t", b" ")
    if b"  " in text:
        for run in _SPACE_RUNS:  # the longest first, so that few passes are needed
            while len(shorter := text.replace(run, b" ")) < len(text):
                text = shorter
    return text


def canonical_field(field: bytes, relaxed: bool) -> bytes:
    """`field` is as `SignedHeader` keeps it. The result has no final CRLF."""
    if not relaxed:
        return field.replace(b"\n", b"\r\n")
    name, _, value = field.partition(b":")
    value = _compress_whitespace(value.replace(b"\n", b"")).strip(b" ")
    return name.rstrip(b" \t").lower() + b":" + value


class SignedHeader:
    """A copy of the header's fields. Their folds are bare LF, and they have no final line end."""

    def __init__(self, raw: bytes) -> None:
        self._fields: dict[bytes, list[bytes]] = {}
        self._canonical: dict[tuple[bytes, bool], bytes] = {}
        top = raw[: MAX_HEADER_BYTES + 2]
        end = header_end(top)
        self.body_start = top.find(b"\n", end) + 1 or end
        fields = _FIELD_END.split(top[header_start(top) : end].replace(b"\r\n", b"\n"), MAX_FIELDS)
        self.is_too_large = end > MAX_HEADER_BYTES or (
            len(fields) > MAX_FIELDS and fields[-1] != b""
        )
        if not self.is_too_large:
            for field in fields:
                name, colon, _ = field.partition(b":")
                if colon:
                    self._fields.setdefault(name.rstrip(b" \t").lower(), []).append(field)

    def named(self, name: bytes) -> list[bytes]:
        """The fields with this lower-case name, from the top down."""
        return self._fields.get(name, [])

    def select(self, names: list[bytes]) -> Iterator[bytes]:
        """Yield the fields that `h=` means: each name takes the lowest unused (section 5.4.2)."""
        unused = {name: self._fields[name].copy() for name in self._fields.keys() & names}
        for name in names:
            if fields := unused.get(name):
                yield fields.pop()

    def canonical(self, field: bytes, relaxed: bool) -> bytes:
        """The field with its CRLF, worked out once for all signatures."""
        if (text := self._canonical.get((field, relaxed))) is None:
            text = self._canonical[field, relaxed] = canonical_field(field, relaxed) + b"\r\n"
        return text


class BodyHash(NamedTuple):
    digest: bytes  # SHA-256
    length: int  # of the canonical body


def hash_body(raw: bytes, start: int, relaxed: bool) -> BodyHash:
    running, length = hashlib.sha256(), 0
    # The state after the last character that ends no line: empty lines at the end do not count.
    kept, kept_length = running.copy(), 0
    for chunk in _body_chunks(raw, start, relaxed):
        text = chunk.rstrip(b"\n")
        line_ends = b"\r\n" * (len(chunk) - len(text))
        if text:
            text = text.replace(b"\n", b"\r\n")
            running.update(text)
            length += len(text)
            kept, kept_length = running.copy(), length
        running.update(line_ends)
        length += len(line_ends)
    last = b"\r\n" if kept_length or not relaxed else b""
    kept.update(last)
    return BodyHash(kept.digest(), kept_length + len(last))


def _body_chunks(raw: bytes, start: int, relaxed: bool) -> Iterator[bytes]:
    """Yield the body in pieces, with bare LF for line ends and, if `relaxed`, less whitespace."""
    space = b""  # held back from the last piece, since a line end may follow it
    while start < len(raw):
        end = start + CHUNK_BYTES
        end += raw[end - 1 : end + 1] == b"\r\n"
        chunk = raw[start:end].replace(b"\r\n", b"\n")
        start = end
        if relaxed:
            chunk = _compress_whitespace(space + chunk).replace(b" \n", b"\n")
            space = b" " if chunk.endswith(b" ") else b""
            chunk = chunk.removesuffix(b" ")
        yield chunk


class SignedBody:
    """Hashes the body at most once in each canonical form."""

    def __init__(self, raw: bytes, start: int) -> None:
        self._raw, self._start = raw, start
        self._hashes: dict[bool, BodyHash] = {}

    def hashed(self, relaxed: bool) -> BodyHash:
        if relaxed not in self._hashes:
            self._hashes[relaxed] = hash_body(self._raw, self._start, relaxed)
        return self._hashes[relaxed]

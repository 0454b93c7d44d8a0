"""Split a message into its MIME parts (RFC 2046) without copying or decoding their bodies."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from filterlib.errors import LimitError
from filterlib.reading.budget import MAX_HEADER_BYTES, MAX_LINES, MAX_PARTS, Budget
from filterlib.reading.containers import uuencode
from filterlib.reading.encodings import DETECT_BYTES, from_transfer_encoding, to_text
from filterlib.reading.headers import decode_header, parameter

MAX_DEPTH = 100
# The rest of a longer header value is not read. Postfix cuts at the same length.
HEADER_VALUE_BYTES = 102_400
SEARCH_STRIDE_BYTES = 16 * 1024
NAME_BYTES, NAME_WORDS = 1024, 32
# These take longer, and so count as this many parts, and as this many more lines.
MULTIPART_COST, WANTED_FIELD_LINES = 3, 2

_SAVED_PREFIX = re.compile(rb"(?:\xef\xbb\xbf)?(?:From (?![ \t]*:).*\n)?")
_WANTED = rb"content-(?:type|transfer-encoding|disposition)|subject|from|reply-to"
# A possessive repeat needs no memory per round. Before Python 3.11.5 its last, failed round can
# leave the position wrong unless the group ends in a branch, hence each `|(?!)`.
_VALUE = rb".*+(?:\n[ \t].*+|(?!))*+"
_FIELDS_AT_ONCE = MAX_LINES
# Skips the fields of no interest, then takes one that is wanted, if the header goes on. As in
# Postfix, the first line that is not a field ends it.
_NEXT_FIELD = re.compile(
    rb"(?:(?!(?i:%b)[ \t]*+:)[!-9;-~]++[ \t]*+:%b\n?|(?!)){0,%d}+"
    rb"(?:((?i:%b))[ \t]*+:(%b)\n?|(?:\r?\n)?)"
    % (_WANTED, _VALUE, _FIELDS_AT_ONCE, _WANTED, _VALUE)
)
_LEAD_IN = rb'\s*+(?:\([^)]*+\)\s*+){0,9}"?'  # Comments, and a quote that some senders add.
_MEDIA_TYPE = re.compile(_LEAD_IN + rb"([\w.+-]++/[\w.+-]++)")
_TOKEN = re.compile(_LEAD_IN + rb"([\w-]*+)")
_NAME_PARAMETER = re.compile(rb"name[*\d]*+\s*+=")
_DASH_LINE = re.compile(rb"\n--(.*+)")
_UUENCODE = ("x-uuencode", "uuencode", "x-uue", "uue")
_CR = ord("\r")
MESSAGE_TYPES = ("message/rfc822", "message/global")


@dataclass(slots=True)
class Entity:
    """One entity. Its body is `source[start:end]`, still transfer-encoded."""

    source: bytes
    start: int
    end: int
    headers: dict[bytes, bytes]
    media_type: str
    children: list["Entity"] = field(default_factory=list)
    name_in_container: str = ""
    is_opened: bool = False  # Whether it is a container whose files have been taken out.

    @classmethod
    def of(cls, content: bytes, media_type: str, name: str = "") -> "Entity":
        """Stand in for a part that came out of a container. Text must be UTF-8."""
        is_text = media_type.startswith("text/")
        headers = {b"content-type": b"; charset=utf-8"} if is_text else {}
        return cls(content, 0, len(content), headers, media_type, name_in_container=name)

    def retyped(self, media_type: str) -> "Entity":
        return replace(self, media_type=media_type)

    @property
    def size(self) -> int:
        return self.end - self.start

    def header(self, name: bytes) -> bytes:
        return self.headers.get(name, b"")

    def _token(self, name: bytes) -> str:
        match = name in self.headers and _TOKEN.match(self.headers[name])
        return match[1].lower().decode() if match else ""

    @property
    def transfer_encoding(self) -> str:
        return self._token(b"content-transfer-encoding")

    @property
    def is_attachment(self) -> bool:
        return self._token(b"content-disposition") == "attachment"

    @property
    def holds_mail(self) -> bool:
        """Whether it is an attached message, and not just declared to be one."""
        return self.media_type in MESSAGE_TYPES and any(inner.headers for inner in self.children)

    @property
    def is_named(self) -> bool:
        """Whether it has a file name. This is far quicker than decoding the name."""
        fields = (
            self.headers.get(b"content-type", b""),
            self.headers.get(b"content-disposition", b""),
        )
        return bool(_NAME_PARAMETER.search(b";".join(fields).lower()))

    @property
    def filename(self) -> str:
        return next(self.filenames(), "")

    def filenames(self) -> Iterator[str]:
        """Yield each name that it is given, first the one that most clients use."""
        if self.name_in_container:
            yield self.name_in_container
        for header, key in (b"content-disposition", b"filename"), (b"content-type", b"name"):
            name, charset = parameter(self.header(header), key)
            if name:
                # Of a very long name the end is read, since the extension is there.
                name = b"=?".join(name[-NAME_BYTES:].rsplit(b"=?", NAME_WORDS)[-NAME_WORDS:])
                yield to_text(name, charset, NAME_BYTES) if charset else decode_header(name)

    @property
    def charset(self) -> str:
        return parameter(self.header(b"content-type"), b"charset")[0].decode("latin-1")

    @property
    def parts_words(self) -> bool:
        """Whether its lines may end in the middle of a word (RFC 3676 section 4.2)."""
        header = self.header(b"content-type")
        return parameter(header, b"delsp")[0].lower() == b"yes" and b"flowed" in header.lower()

    def content(self, max_bytes: int) -> bytes:
        """Decode the first `max_bytes` of the body."""
        body = self.source[self.start : min(self.end, self.start + max_bytes)]
        encoding = self.transfer_encoding
        if encoding in _UUENCODE and (files := uuencode.read(body.decode("latin-1")).files):
            return b"".join(file.content for file in files)
        return from_transfer_encoding(body, encoding)

    def tail(self, max_bytes: int) -> bytes:
        """Decode the last lines of the body, up to `max_bytes` of them."""
        start = self.start
        if self.size > max_bytes:
            start = self.source.find(b"\n", self.end - max_bytes, self.end) + 1 or self.start
        return from_transfer_encoding(self.source[start : self.end], self.transfer_encoding)

    def text(self, budget: Budget, max_bytes: int | None = None) -> str:
        data = self.content(budget.decode(min(self.size, max_bytes or self.size)))
        detect_bytes = max(min(budget.detect_bytes, DETECT_BYTES), DETECT_BYTES // 32)
        budget.detect_bytes -= min(len(data), detect_bytes)
        return to_text(data, self.charset, detect_bytes)


def parse(raw: bytes, budget: Budget | None = None) -> Entity:
    """Return the tree of parts. Raises `LimitError`, and nothing else."""
    return _Splitter(raw, budget or Budget(len(raw))).message(0, len(raw), 0)


class _Splitter:
    """Splits the entities that lie in one string of bytes."""

    def __init__(self, source: bytes, budget: Budget) -> None:
        self.source, self.budget = source, budget
        # Where each line that begins with "--" starts and ends, by the rest of the line.
        self.dash_lines: dict[bytes, list[tuple[int, int]]] | None = None

    def message(self, start: int, end: int, depth: int) -> Entity:
        prefix = _SAVED_PREFIX.match(self.source, start, end)
        return self.part(prefix.end() if prefix else start, end, depth, "text/plain")

    def part(self, start: int, end: int, depth: int, default_type: str) -> Entity:
        if depth > MAX_DEPTH:
            raise LimitError(f"more than {MAX_DEPTH} levels of MIME nesting")
        self._spend_parts(depth > 0)
        headers, start = self.headers(start, end)
        declared = b"content-type" in headers and _MEDIA_TYPE.match(headers[b"content-type"])
        media_type = declared[1].lower().decode() if declared else default_type
        part = Entity(self.source, start, end, headers, media_type)
        if media_type.startswith("multipart/"):
            inner = "message/rfc822" if media_type == "multipart/digest" else "text/plain"
            self._spend_parts(MULTIPART_COST - 1)
            part.children = [self.part(*span, depth + 1, inner) for span in self.spans(part)]
            if not part.children:  # The boundary never appears: the body is read as it stands.
                part.media_type = "text/plain"
        elif media_type in MESSAGE_TYPES:
            splitter = self
            if part.transfer_encoding in ("base64", "quoted-printable"):
                self._spend_parts(MULTIPART_COST)
                splitter = _Splitter(part.content(self.budget.decode(part.size)), self.budget)
                start, end = 0, len(splitter.source)
            part.children = [splitter.message(start, end, depth + 1)]
        return part

    def _spend_parts(self, count: int) -> None:
        self.budget.parts -= count
        if self.budget.parts < 0:
            raise LimitError(f"more than {MAX_PARTS} MIME parts")

    def headers(self, start: int, end: int) -> tuple[dict[bytes, bytes], int]:
        """Return the first of each wanted field, and where the body starts."""
        source, budget = self.source, self.budget
        found: dict[bytes, bytes] = {}
        while match := _NEXT_FIELD.match(source, start, end):
            lines = source.count(b"\n", start, match.end())
            budget.spend_lines(lines + (WANTED_FIELD_LINES if match[1] else 0))
            start = match.end()
            if match[1]:
                value_start, value_end = match.span(2)
                value = source[value_start : min(value_end, value_start + HEADER_VALUE_BYTES)]
                budget.header_bytes -= len(value)
                if budget.header_bytes < 0:
                    raise LimitError(f"more than {MAX_HEADER_BYTES >> 20} MiB of MIME headers")
                found.setdefault(match[1].lower(), value)
            elif lines < _FIELDS_AT_ONCE or source.endswith((b"\n\n", b"\n\r\n"), 0, start):
                break
        return found, start

    def spans(self, multipart: Entity) -> Iterator[tuple[int, int]]:
        """Yield where each child lies. One that is never closed runs to the end."""
        boundary, _ = parameter(multipart.header(b"content-type"), b"boundary")
        if not boundary:
            return
        boundary = boundary.replace(b"\r", b"").replace(b"\n", b"").rstrip()
        opens = self._lines(boundary, multipart.start - 1, multipart.end)
        if not opens:
            return
        closes = self._lines(boundary + b"--", opens[0][0], multipart.end)
        if closes:
            opens = opens[: bisect_left(opens, closes[0])]
        for (_, start), (end, _) in pairwise(opens + closes[:1]):
            yield start, max(start, end - (self.source[end - 1] == _CR))
        if not closes:
            yield min(opens[-1][1], multipart.end), multipart.end

    def _lines(self, text: bytes, start: int, end: int) -> list[tuple[int, int]]:
        if self.dash_lines is None:
            self.dash_lines = self._find_dash_lines(start)
        lines = self.dash_lines.get(text, [])
        return lines[bisect_left(lines, (start,)) : bisect_left(lines, (end,))]

    def _find_dash_lines(self, at: int) -> dict[bytes, list[tuple[int, int]]]:
        """One search serves every level of nesting."""
        source, found = self.source, defaultdict(list)
        # Leap over base64: it has no dash, and one byte is found far faster than a pattern.
        while (dash := source.find(b"-", at + 1)) >= 0:
            at = source.find(b"\n", dash + SEARCH_STRIDE_BYTES)
            at = len(source) if at < 0 else at
            lines = [*_DASH_LINE.finditer(source, max(dash - 1, 0), at)]
            self.budget.spend_lines(len(lines))
            for line in lines:
                found[line[1].rstrip(b" \t\r")].append((line.start(), line.end() + 1))
        return found

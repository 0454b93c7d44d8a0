"""Split a message into its MIME parts (RFC 2046) without copying or decoding their bodies."""

import re
from bisect import bisect_left
from collections.abc import Iterator

from filterlib.errors import LimitError
from filterlib.memo import memoised
from filterlib.reading.budget import MAX_HEADER_BYTES, MAX_PARTS, Budget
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
_WANTED = frozenset(
    b"content-type content-transfer-encoding content-disposition subject from reply-to".split()
)
_LEAD_IN = rb'\s*+(?:\([^)]*+\)\s*+){0,9}"?'  # Comments, and a quote that some senders add.
_MEDIA_TYPE = re.compile(_LEAD_IN + rb"([\w.+-]++/[\w.+-]++)")
_TOKEN = re.compile(_LEAD_IN + rb"([\w-]*+)")
_NAME_PARAMETER = re.compile(rb"name[*\d]*+\s*+=")
_UUENCODE = ("x-uuencode", "uuencode", "x-uue", "uue")
_CR, _LF, _COLON = b"\r\n:"
MESSAGE_TYPES = ("message/rfc822", "message/global")


class Entity:
    """One entity. Its body is `source[start:end]`, still transfer-encoded."""

    def __init__(
        self, source: bytes, start: int, end: int, headers: dict[bytes, bytes], media_type: str
    ) -> None:
        self.source, self.start, self.end, self.size = source, start, end, end - start
        self.headers, self.media_type = headers, media_type
        self.children: list[Entity] = []
        self.name_in_container = ""
        self.is_opened = False  # Whether it is a container whose files have been taken out.

    @classmethod
    def of(cls, content: bytes, media_type: str, name: str = "") -> "Entity":
        """Stand in for a part that came out of a container. Text must be UTF-8."""
        is_text = media_type.startswith("text/")
        headers = {b"content-type": b"; charset=utf-8"} if is_text else {}
        entity = Entity(content, 0, len(content), headers, media_type)
        entity.name_in_container = name
        return entity

    def retyped(self, media_type: str) -> "Entity":
        """The same body, to be read as another type."""
        return Entity(self.source, self.start, self.end, self.headers, media_type)

    def header(self, name: bytes) -> bytes:
        return self.headers.get(name, b"")

    @property
    def transfer_encoding(self) -> str:
        value = self.header(b"content-transfer-encoding")
        return _token(value) if value else ""

    @property
    def is_attachment(self) -> bool:
        value = self.header(b"content-disposition")
        return bool(value) and _token(value) == "attachment"

    @property
    def holds_mail(self) -> bool:
        """Whether it is an attached message, and not just declared to be one."""
        return self.media_type in MESSAGE_TYPES and any(inner.headers for inner in self.children)

    @property
    def is_named(self) -> bool:
        """Whether it has a file name. This is far quicker than decoding the name."""
        fields = (self.header(b"content-type") + b";" + self.header(b"content-disposition")).lower()
        return b"name" in fields and bool(_NAME_PARAMETER.search(fields))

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
        return _charset(self.header(b"content-type"))

    @property
    def parts_words(self) -> bool:
        """Whether its lines may end in the middle of a word (RFC 3676 section 4.2)."""
        return _parts_words(self.header(b"content-type"))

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

    def text(self, budget: Budget, max_bytes: int = 0) -> str:
        data = self.content(budget.decode(min(self.size, max_bytes or self.size)))
        detect_bytes = max(min(budget.detect_bytes, DETECT_BYTES), DETECT_BYTES // 32)
        budget.detect_bytes -= min(len(data), detect_bytes)
        return to_text(data, self.charset, detect_bytes)


@memoised(256)
def _media_type(value: bytes) -> str:
    match = _MEDIA_TYPE.match(value)
    return match[1].lower().decode() if match else ""


@memoised(256)
def _token(value: bytes) -> str:
    match = _TOKEN.match(value)
    return match[1].lower().decode() if match else ""


@memoised(256)
def _charset(content_type: bytes) -> str:
    return parameter(content_type, b"charset")[0].decode("latin-1")


@memoised(256)
def _parts_words(content_type: bytes) -> bool:
    return (
        b"flowed" in content_type.lower() and parameter(content_type, b"delsp")[0].lower() == b"yes"
    )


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
        headers: dict[bytes, bytes] = {}
        start = self._read_header(start, end, headers)
        media_type = _media_type(headers.get(b"content-type", b"")) or default_type
        part = Entity(self.source, start, end, headers, media_type)
        if media_type.startswith("multipart/"):
            inner = "message/rfc822" if media_type == "multipart/digest" else "text/plain"
            self._spend_parts(MULTIPART_COST - 1)
            for start, end in self._spans(part):
                part.children.append(self.part(start, end, depth + 1, inner))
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

    def _read_header(self, start: int, end: int, found: dict[bytes, bytes]) -> int:
        """Put the first of each wanted field in `found`, and return where the body starts.

        As in Postfix, the first line that is not a field ends the header."""
        source = self.source
        while (colon := self._colon(start, end)) >= 0:
            field_end = self._field_end(colon, end)
            may_be_wanted = source[start] in b"CcSsFfRr"  # The initials of `_WANTED`.
            if may_be_wanted and (name := source[start:colon].rstrip().lower()) in _WANTED:
                value = source[colon + 1 : min(field_end, colon + 1 + HEADER_VALUE_BYTES)]
                self.budget.spend_lines(WANTED_FIELD_LINES)
                self.budget.header_bytes -= len(value)
                if self.budget.header_bytes < 0:
                    raise LimitError(f"more than {MAX_HEADER_BYTES >> 20} MiB of MIME headers")
                found.setdefault(name, value)
            start = min(field_end + 1, end)
        line_end = start + (start < end and source[start] == _CR)
        if line_end < end and source[line_end] == _LF:
            self.budget.spend_lines(1)
            return line_end + 1
        return start

    def _colon(self, start: int, end: int) -> int:
        """Where the colon is, if a field begins at `start` (RFC 5322 section 4.5); or else -1."""
        source, at = self.source, start
        while at < end and ord("!") <= source[at] <= ord("~") and source[at] != _COLON:
            at += 1
        if at == start:
            return -1
        while at < end and source[at] in b" \t":
            at += 1
        return at if at < end and source[at] == _COLON else -1

    def _field_end(self, at: int, end: int) -> int:
        """Where the first line end is that no folded line follows; or else `end`."""
        source = self.source
        while (at := source.find(_LF, at, end)) >= 0:
            self.budget.spend_lines(1)
            at += 1
            if at == end or source[at] not in b" \t":
                return at - 1
        return end

    def _spans(self, multipart: Entity) -> list[tuple[int, int]]:
        """Where each child lies. One that is never closed runs to the end."""
        boundary, _ = parameter(multipart.header(b"content-type"), b"boundary")
        if not boundary:
            return []
        boundary = boundary.replace(b"\r", b"").replace(b"\n", b"").rstrip()
        lines = self._lines(boundary, multipart.start - 1, multipart.end)
        if not lines:
            return []
        closes = self._lines(boundary + b"--", lines[0][0], multipart.end)
        if closes:
            lines = [*lines[: bisect_left(lines, closes[0])], closes[0]]
        spans = []
        for at in range(1, len(lines)):
            start, end = lines[at - 1][1], lines[at][0]
            spans.append((start, max(start, end - (self.source[end - 1] == _CR))))
        if not closes:
            spans.append((min(lines[-1][1], multipart.end), multipart.end))
        return spans

    def _lines(self, text: bytes, start: int, end: int) -> list[tuple[int, int]]:
        if self.dash_lines is None:
            self.dash_lines = self._find_dash_lines(start)
        lines = self.dash_lines.get(text, [])
        return lines[bisect_left(lines, (start,)) : bisect_left(lines, (end,))]

    def _find_dash_lines(self, at: int) -> dict[bytes, list[tuple[int, int]]]:
        """One search serves every level of nesting."""
        source = self.source
        found: dict[bytes, list[tuple[int, int]]] = {}
        # Leap over base64: it has no dash, and one byte is found far faster than three.
        while (dash := source.find(b"-", at + 1)) >= 0:
            stride_end = dash + SEARCH_STRIDE_BYTES
            at = max(dash - 1, 0)
            while (start := source.find(b"\n--", at, stride_end + 2)) >= 0:
                self.budget.spend_lines(1)
                at = source.find(b"\n", start + 1)
                at = len(source) if at < 0 else at
                text = source[start + 3 : at].rstrip(b" \t\r")
                found.setdefault(text, []).append((start, at + 1))
            at = max(at, stride_end)
        return found

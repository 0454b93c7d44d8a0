"""Parse one spamd request: bytes in, a command and a spooled message out."""

import re
import zlib
from enum import IntEnum

from postsift.envelope import Envelope, Trust
from postsift.protocols.spool import CHUNK_BYTES, Spool

MAX_HEAD_BYTES = 16 * 1024
MAX_LENGTH_DIGITS = 18
MAX_PREAMBLE_BYTES = 72 * 1024  # the envelope that Exim writes above the message

SCANS = ("CHECK", "SYMBOLS", "REPORT", "REPORT_IFSPAM", "PROCESS", "HEADERS")

_FIRST_LINE = re.compile(rb"([A-Z_]+) SPAMC/([0-9]{1,3})\.([0-9]{1,3}) *\r?\n")
_HEAD_END = re.compile(rb"\n\r?\n")
_EXIM_PREAMBLE = re.compile(
    rb"From [^\n]*+\n(?:X-Envelope-From: <([^\n]*)>\n)?X-Envelope-To: ([^\n]{1,65536})\n"
)
# spamass-milter 0.4 writes the envelope above the message too, but with no mbox line before it.
_SPAMASS_MILTER_START = b"X-Envelope-From: "


class Status(IntEnum):
    """The codes of sysexits.h."""

    EX_DATAERR = 65
    EX_UNAVAILABLE = 69
    EX_SOFTWARE = 70
    EX_IOERR = 74
    EX_TEMPFAIL = 75
    EX_PROTOCOL = 76
    EX_NOPERM = 77
    EX_TIMEOUT = 79  # spamd's own addition


class RequestError(Exception):
    def __init__(self, text: str, status: Status = Status.EX_PROTOCOL) -> None:
        super().__init__(text)
        self.status = status


class Request:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.command = ""
        self.version = (0, 0)
        self.user = ""
        self.tell_headers: dict[str, str] = {}  # TELL's headers
        self.is_complete = False
        self._head: bytes | None = b""
        self._length: int | None = None
        self._received = 0
        self._inflater: zlib._Decompress | None = None

    @property
    def has_begun(self) -> bool:
        return self._head != b""

    def feed(self, data: bytes) -> None:
        """Take bytes, or b"" once the client has closed its side. Raise RequestError."""
        if not data:
            self._end()
            return
        if self._head is not None:
            data = self._feed_head(self._head + data)
        if self._head is None:
            self._feed_body(data)

    def _end(self) -> None:
        """Only a message without a Content-length ends this way."""
        if self._head is not None or self._length is not None:
            raise RequestError("The request was cut short")
        self._complete()

    @property
    def is_from_spamass_milter(self) -> bool:
        return self.spool.peek(len(_SPAMASS_MILTER_START)) == _SPAMASS_MILTER_START

    def envelope(self, trust: Trust = Trust.NONE) -> Envelope:
        """Exim, which speaks 1.2, writes the envelope above the message; spamc can name a user."""
        is_exim = self.version == (1, 2)
        if is_exim and (match := _EXIM_PREAMBLE.match(self.spool.peek(MAX_PREAMBLE_BYTES))):
            sender, recipients = (text.decode(errors="replace") for text in match.groups(b""))
            # Exim adds its own Authentication-Results only after it has asked us.
            return Envelope(sender=sender, recipients=recipients.split(", "), has_own_received=True)
        users = [self.user] if self.user else []
        return Envelope(recipients=users, trust=trust, has_own_received=True)

    def _feed_head(self, data: bytes) -> bytes:
        """Return what follows the head."""
        self._head = data
        if not self.command and b"\n" in data:
            self._read_first_line(data)
        if self.is_complete:
            return b""
        end = _HEAD_END.search(data, 0, MAX_HEAD_BYTES)
        if not end:
            if len(data) >= MAX_HEAD_BYTES:
                raise RequestError(f"The request's headers are longer than {MAX_HEAD_BYTES} bytes")
            return b""
        for line in data[: end.start()].decode("utf-8", "replace").split("\n")[1:]:
            name, colon, value = line.partition(":")
            if not colon:
                raise RequestError("Bad header line")
            self._read_header(name.strip().lower(), value.strip())
        self._head = None
        return data[end.end() :]

    def _read_first_line(self, data: bytes) -> None:
        match = _FIRST_LINE.match(data)
        if not match:
            raise RequestError("Bad header line: expected COMMAND SPAMC/1.5")
        self.command, self.version = match[1].decode(), (int(match[2]), int(match[3]))
        if self.command in ("PING", "SKIP"):
            self.is_complete = True
        elif self.command not in SCANS and self.command != "TELL":
            raise RequestError("Unknown command")

    def _read_header(self, name: str, value: str) -> None:
        if name == "content-length":
            if not (value.isascii() and value.isdigit() and len(value) <= MAX_LENGTH_DIGITS):
                raise RequestError("Content-length is not a number")
            self._length = int(value)
            self._check_size(self._length)
        elif name == "compress":
            if value.lower() != "zlib":
                raise RequestError("Only zlib compression is supported")
            self._inflater = zlib.decompressobj()
        elif name == "user":
            self.user = value
        elif name in ("message-class", "set", "remove"):
            self.tell_headers[name] = value.lower()

    def _feed_body(self, data: bytes) -> None:
        if self._length is not None:
            data = data[: self._length - self._received]
        self._received += len(data)
        self._check_size(self._received)
        if self._inflater:
            self._inflate(self._inflater, data)
        else:
            self.spool.write(data)
        if self._received == self._length:
            self._complete()

    def _inflate(self, inflater: "zlib._Decompress", data: bytes) -> None:
        try:
            while not inflater.eof and (piece := inflater.decompress(data, CHUNK_BYTES)):
                self.spool.write(piece)
                self._check_size(self.spool.size)
                data = inflater.unconsumed_tail
        except zlib.error:
            raise RequestError("The compressed data is damaged", Status.EX_DATAERR) from None

    def _check_size(self, size: int) -> None:
        if size > (limit := self.spool.max_bytes):
            raise RequestError(f"Message is larger than {limit} bytes", Status.EX_DATAERR)

    def _complete(self) -> None:
        if self._inflater and not self._inflater.eof:
            raise RequestError("The compressed data is cut short", Status.EX_DATAERR)
        self.is_complete = True

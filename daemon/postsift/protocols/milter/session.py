"""Parse an MTA's milter packets: bytes in, replies and whole messages out."""

import struct
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from postsift.address import IP, parse_ip
from postsift.envelope import Envelope, Trust
from postsift.headers import Field
from postsift.protocols.spool import Spool
from postsift.scan.marking import RESULTS_NAME, Marks

VERSION = 6
OLDEST_VERSION = 2
MAX_PACKET_BYTES = 1024 * 1024  # the largest size that libmilter can negotiate
MAX_NAME_BYTES = 1024  # of an address or a field name
MAX_RECIPIENTS = 10_000
MAX_REMOVALS = 10_000

# Actions that we ask for.
ADD_HEADERS = 0x1
CHANGE_HEADERS = 0x10
QUARANTINE = 0x20

# Protocol flags. With an event's no-reply flag, the MTA does not wait for us.
_NO_REPLY = {
    b"C": 0x1000,
    b"H": 0x2000,
    b"M": 0x4000,
    b"R": 0x8000,
    b"T": 0x10000,
    b"U": 0x20000,
    b"L": 0x80,
    b"N": 0x40000,
    b"B": 0x80000,
}
_WANTED_MACROS = frozenset((b"i", b"{i}", b"auth_authen", b"{auth_authen}"))
_IGNORED = (b"T", b"N", b"U")
_LEADING_SPACE = 0x100000
_WANTED_FLAGS = sum(_NO_REPLY.values()) | _LEADING_SPACE

_LF = ord("\n")  # `in` searches bytes faster for an int than for a one-byte string
_U32 = struct.Struct("!I")
_OPTIONS = struct.Struct("!III")


def packet(letter: bytes, data: bytes = b"") -> bytes:
    return _U32.pack(len(data) + 1) + letter + data


CONTINUE = packet(b"c")
DISCARD = packet(b"d")  # The MTA tells its client that it has taken the message.


def own_reply(text: str) -> bytes:
    return packet(b"y", text.replace("%", "%%").encode() + b"\0")


class MilterError(Exception):
    """The peer does not speak the protocol."""


class Transaction(NamedTuple):
    envelope: Envelope
    spool: Spool
    forged: list[bytes]  # the names of the fields to remove, in the message's order


def _text(data: bytes) -> str:
    """Read one NUL-terminated string."""
    return data.partition(b"\0")[0][:MAX_NAME_BYTES].decode(errors="replace")


def _address(data: bytes) -> str:
    path = data.partition(b"\0")[0][:MAX_NAME_BYTES].strip()
    return path.removeprefix(b"<").removesuffix(b">").decode(errors="surrogateescape")


@cache  # the cache has at most 1,024 entries, one for each set of flags
def _answered(flags: int) -> frozenset[bytes]:
    return frozenset(event for event, flag in _NO_REPLY.items() if not flags & flag)


class MilterSession:
    def __init__(self, new_spool: Callable[[], Spool], forgeable: Field) -> None:
        self.actions: int | None = None  # what the MTA lets us do, once negotiated
        self.has_quit = False
        self._new_spool = new_spool
        self.forgeable = forgeable
        self._buffer = b""
        self._answered: frozenset[bytes] = frozenset()
        self._keeps_space = False
        self._client: IP | None = None
        self._client_name = self._helo = ""
        self._spool: Spool | None = None
        self.reset()

    @property
    def in_message(self) -> bool:
        return self._sender is not None or self._spool is not None

    def reset(self) -> None:
        """Discard the current message, and keep what is known about the client."""
        if self._spool:
            self._spool.close()
        self._spool = None
        self._sender: str | None = None
        self._recipients: list[str] = []
        self._macros: dict[bytes, bytes] = {}
        self._last_macros = b""
        self._fields: list[bytes] = []  # not yet in the spool; empty between calls of `feed`
        self._forged: list[bytes] = []
        self._in_body = False

    def feed(self, data: bytes) -> tuple[bytes, Transaction | None]:
        """Return the bytes to send, and a message if one has ended. Raise MilterError.

        When a message is returned, the caller must answer it, call `reset`, and then feed b"" to
        parse the bytes that are still buffered."""
        buffer = self._buffer + data
        position, size, out, message = 0, len(buffer), [], None
        while size - position >= 4 and not self.has_quit:
            (length,) = _U32.unpack_from(buffer, position)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise MilterError(f"a packet of {length} bytes; is the peer a milter client?")
            if (end := position + 4 + length) > size:
                break
            letter, start, position = buffer[position + 4 : position + 5], position + 5, end
            if self.actions is None and letter != b"O":
                raise MilterError("the first packet must negotiate options")
            # The commonest packets come first.
            if letter == b"D":
                if (body := buffer[start:end]) != self._last_macros:  # Postfix repeats them
                    self._define(body)
                continue
            if letter == b"L":
                self._add_header(buffer[start:end])
            elif letter == b"B":
                self._add_body(memoryview(buffer)[start:end])
            elif letter == b"E":
                message = self._end_message(buffer[start:end])
                break
            elif letter == b"O":
                out.append(self._negotiate(buffer[start:end]))
            elif letter not in _IGNORED:
                self._handle(letter, buffer[start:end])
            if letter in self._answered:
                out.append(CONTINUE)
        if self._fields:
            self._write(b"")
        self._buffer = buffer[position:]
        return b"".join(out), message

    def _negotiate(self, body: bytes) -> bytes:
        if len(body) < _OPTIONS.size:
            raise MilterError("the options packet is too short")
        version, actions, flags = _OPTIONS.unpack_from(body)
        if version < OLDEST_VERSION:
            raise MilterError(f"protocol version {version} is too old")
        self.actions = actions & (ADD_HEADERS | CHANGE_HEADERS | QUARANTINE)
        flags &= _WANTED_FLAGS
        self._answered = _answered(flags)
        self._keeps_space = bool(flags & _LEADING_SPACE)
        return packet(b"O", _OPTIONS.pack(min(version, VERSION), self.actions, flags))

    def _handle(self, letter: bytes, body: bytes) -> None:
        if letter == b"R":
            if len(self._recipients) >= MAX_RECIPIENTS:
                raise MilterError(f"more than {MAX_RECIPIENTS} recipients")
            self._recipients.append(_address(body))
        elif letter == b"M":
            macros = self._macros  # the MAIL macros arrive before this packet, so keep them
            self.reset()
            self._sender, self._macros = _address(body), macros
        elif letter == b"C":
            name, _, rest = body.partition(b"\0")
            # For a client without a confirmed name, MTAs give "unknown" or its address in brackets.
            is_named = name != b"unknown" and not name.startswith(b"[")
            self._client_name, self._helo = _text(name) if is_named else "", ""
            address = _text(rest[3:])
            self._client = parse_ip(address) if rest[:1] in (b"4", b"6") else None
        elif letter == b"H":
            self._helo = _text(body)
        elif letter == b"A":
            self.reset()
        elif letter == b"K":
            self.reset()
            self._client, self._client_name, self._helo = None, "", ""
        elif letter == b"Q":
            self.has_quit = True
        else:
            raise MilterError(f"unknown command {letter!r}")

    def _define(self, body: bytes) -> None:
        self._last_macros = body
        if body[:1] == b"M":
            self._macros = {}
        words = body[1:].split(b"\0")
        if not _WANTED_MACROS.isdisjoint(words):
            for name, value in zip(words[::2], words[1::2], strict=False):
                if name in _WANTED_MACROS:
                    self._macros[name.strip(b"{}")] = value

    def _write(self, data: bytes | memoryview) -> Spool:
        spool = self._spool = self._spool or self._new_spool()
        if self._fields:
            spool.write(b"".join(self._fields))
            self._fields.clear()
        if data:
            spool.write(data)
        return spool

    def _add_header(self, body: bytes) -> None:
        name, _, value = body.removesuffix(b"\0").partition(b"\0")
        if self.forgeable.is_named(name) and len(self._forged) < MAX_REMOVALS:
            self._forged.append(name.rstrip()[:MAX_NAME_BYTES])
        if _LF in value:
            value = value.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        self._fields.append(b"".join((name, b":" if self._keeps_space else b": ", value, b"\r\n")))

    def _add_body(self, body: bytes | memoryview) -> Spool:
        if not self._in_body:
            self._in_body = True
            self._fields.append(b"\r\n")
        return self._write(body)

    def _end_message(self, body: bytes) -> Transaction:
        envelope = Envelope(
            client=self._client,
            sender=self._sender,
            recipients=self._recipients,
            helo=self._helo,
            client_name=self._client_name,
            login=_text(self._macros.get(b"auth_authen", b"")),
            trust=Trust.TOPMOST,
            queue_id=self._macros.get(b"i", b"").decode(errors="replace"),
        )
        return Transaction(envelope, self._add_body(body), self._forged)

    def allows(self, action: int) -> bool:
        return bool((self.actions or 0) & action)

    def edits(self, message: Transaction, marks: Marks) -> bytes:
        """The packets that apply `marks`, as far as the MTA allows."""
        out = []
        if self.allows(CHANGE_HEADERS):
            if marks.removed:
                out += self._removals(message.forged)
            out += [self._header(b"m", n, RESULTS_NAME, b"") for n in marks.forged_results[::-1]]
            if marks.subject is not None:
                out.append(self._header(b"m", 1, b"Subject", marks.subject))
        if self.allows(ADD_HEADERS):
            out += [self._header(b"i", 0, name, value) for name, value in reversed(marks.added)]
        return b"".join(out)

    def _removals(self, names: list[bytes]) -> list[bytes]:
        """Remove the last fields first: a removal renumbers the later fields of the same name."""
        seen: dict[bytes, int] = {}
        out = []
        for name in names:
            index = seen[name.lower()] = seen.get(name.lower(), 0) + 1
            out.append(self._header(b"m", index, name, b""))
        return out[::-1]

    def _header(self, letter: bytes, index: int, name: bytes, value: bytes) -> bytes:
        value = value if self._keeps_space else value.removeprefix(b" ")
        return packet(letter, b"%s%s\0%s\0" % (_U32.pack(index), name, value))

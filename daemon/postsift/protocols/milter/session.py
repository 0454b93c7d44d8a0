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

# The letters of the MTA's packets.
_NEGOTIATE, _MACROS, _ABORT, _QUIT, _NEXT_CLIENT = b"ODAQK"
_CONNECT, _HELO, _MAIL, _RECIPIENT, _DATA, _UNKNOWN = b"CHMRTU"
_HEADER, _END_OF_HEADER, _BODY, _END_OF_MESSAGE = b"LNBE"
_IGNORED = frozenset((_DATA, _END_OF_HEADER, _UNKNOWN))

# Actions that we ask for.
ADD_HEADERS = 0x1
CHANGE_HEADERS = 0x10
QUARANTINE = 0x20

# Protocol flags. With an event's no-reply flag, the MTA does not wait for us.
_NO_REPLY = {
    _CONNECT: 0x1000,
    _HELO: 0x2000,
    _MAIL: 0x4000,
    _RECIPIENT: 0x8000,
    _DATA: 0x10000,
    _UNKNOWN: 0x20000,
    _HEADER: 0x80,
    _END_OF_HEADER: 0x40000,
    _BODY: 0x80000,
}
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


def _length_at(data: bytes, start: int) -> int:
    """Read a packet's length: four bytes, the highest first."""
    length = 0
    for at in range(start, start + 4):
        length = length << 8 | data[at]
    return length


def _string_end(data: bytes, start: int, end: int) -> int:
    """The offset of the NUL that ends a string, or `end` if there is none before it."""
    while start < end and data[start]:
        start += 1
    return min(start, end)


def _string(data: bytes) -> bytes:
    return data[: _string_end(data, 0, min(len(data), MAX_NAME_BYTES))]


def _text(data: bytes) -> str:
    return _string(data).decode("utf-8", "replace")


def _address(data: bytes) -> str:
    path = _string(data).strip()
    start = 1 if path.startswith(b"<") else 0
    end = len(path) - 1 if path.endswith(b">") else len(path)
    return path[start:end].decode("utf-8", "surrogateescape")


@cache  # the cache has at most 1,024 entries, one for each set of flags
def _answered(flags: int) -> frozenset[int]:
    return frozenset(event for event, flag in _NO_REPLY.items() if not flags & flag)


class MilterSession:
    def __init__(self, new_spool: Callable[[], Spool], forgeable: Field) -> None:
        self.actions: int | None = None  # what the MTA lets us do, once negotiated
        self.has_quit = False
        self._new_spool = new_spool
        self.forgeable = forgeable
        self._buffer = b""
        self._body_due = 0  # the bytes of a body packet that are yet to arrive
        self._answered: frozenset[int] = frozenset()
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
        self._queue_id = self._login = b""  # from macros
        self._fields: list[bytes] = []  # not yet in the spool; empty between calls of `feed`
        self._forged: list[bytes] = []
        self._in_body = False

    def feed(self, data: bytes) -> tuple[bytes, Transaction | None]:
        """Return the bytes to send, and a message if one has ended. Raise MilterError.

        When a message is returned, the caller must answer it, call `reset`, and then feed b"" to
        parse the bytes that are still buffered."""
        buffer = self._buffer + data
        out: list[bytes] = []
        size, message = len(buffer), None
        position = self._read_body(buffer, 0, out) if self._body_due else 0
        while size - position >= 4 and not self.has_quit:
            length = _length_at(buffer, position)
            if not 0 < length <= MAX_PACKET_BYTES:
                raise MilterError(f"a packet of {length} bytes; is the peer a milter client?")
            start, end = position + 5, position + 4 + length
            if start > size:
                break
            letter = buffer[start - 1]
            if letter == _BODY and self.actions is not None:
                self._body_due = end - start
                position = self._read_body(buffer, start, out)
                continue
            if end > size:
                break
            position = end
            if self.actions is None and letter != _NEGOTIATE:
                raise MilterError("the first packet must negotiate options")
            # The commonest packets come first, and are read in place.
            if letter == _MACROS:
                self._define(buffer, start, end)
                continue
            if letter == _HEADER:
                self._add_header(buffer, start, end)
            elif letter == _END_OF_MESSAGE:
                message = self._end_message(buffer[start:end])
                break
            elif letter == _NEGOTIATE:
                out.append(self._negotiate(buffer[start:end]))
            elif letter not in _IGNORED:
                self._handle(letter, buffer[start:end])
            if letter in self._answered:
                out.append(CONTINUE)
        if self._fields:
            self._write(b"")
        self._buffer = buffer[position:]
        return b"".join(out), message

    def _read_body(self, buffer: bytes, start: int, out: list[bytes]) -> int:
        """Spool as much of a body packet as has arrived, and return where that ends.

        Waiting for the rest would mean copying the whole of the next read."""
        end = min(start + self._body_due, len(buffer))
        self._add_body(memoryview(buffer)[start:end])
        self._body_due -= end - start
        if not self._body_due and _BODY in self._answered:
            out.append(CONTINUE)
        return end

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

    def _handle(self, letter: int, body: bytes) -> None:
        if letter == _RECIPIENT:
            if len(self._recipients) >= MAX_RECIPIENTS:
                raise MilterError(f"more than {MAX_RECIPIENTS} recipients")
            self._recipients.append(_address(body))
        elif letter == _MAIL:
            macros = self._queue_id, self._login  # those of MAIL arrive before this packet
            self.reset()
            self._queue_id, self._login = macros
            self._sender = _address(body)
        elif letter == _CONNECT:
            name, _, rest = body.partition(b"\0")
            # For a client without a confirmed name, MTAs give "unknown" or its address in brackets.
            is_named = name != b"unknown" and not name.startswith(b"[")
            self._client_name, self._helo = _text(name) if is_named else "", ""
            address = _text(rest[3:])
            self._client = parse_ip(address) if rest[:1] in (b"4", b"6") else None
        elif letter == _HELO:
            self._helo = _text(body)
        elif letter == _ABORT:
            self.reset()
        elif letter == _NEXT_CLIENT:
            self.reset()
            self._client, self._client_name, self._helo = None, "", ""
        elif letter == _QUIT:
            self.has_quit = True
        else:
            raise MilterError(f"unknown command {chr(letter).encode('latin-1')!r}")

    def _define(self, data: bytes, start: int, end: int) -> None:
        """Read macros: the letter of the packet that they belong to, then names and values."""
        if start < end and data[start] == _MAIL:
            self._queue_id = self._login = b""
        name = start + 1
        while (value := _string_end(data, name, end) + 1) <= end:
            value_end = _string_end(data, value, end)
            if data.startswith((b"i\0", b"{i}\0"), name):
                self._queue_id = data[value:value_end]
            elif data.startswith((b"auth_authen\0", b"{auth_authen}\0"), name):
                self._login = data[value:value_end]
            name = value_end + 1

    def _write(self, data: bytes | memoryview) -> Spool:
        if self._spool is None:
            self._spool = self._new_spool()
        spool = self._spool
        if self._fields:
            spool.write(b"".join(self._fields))
            self._fields = []
        if data:
            spool.write(data)
        return spool

    def _add_header(self, data: bytes, start: int, end: int) -> None:
        if start < end and not data[end - 1]:
            end -= 1
        name_end = _string_end(data, start, end)
        name, value = data[start:name_end], data[name_end + 1 : end]
        if self.forgeable.is_named(name) and len(self._forged) < MAX_REMOVALS:
            self._forged.append(name.rstrip()[:MAX_NAME_BYTES])
        if _LF in value:
            value = value.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")
        self._fields.extend([name, b":" if self._keeps_space else b": ", value, b"\r\n"])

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
            login=_text(self._login),
            trust=Trust.TOPMOST,
            queue_id=self._queue_id.decode("utf-8", "replace"),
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
            for number in marks.forged_results[::-1]:
                out.append(self._header(b"m", number, RESULTS_NAME, b""))
            if marks.subject is not None:
                out.append(self._header(b"m", 1, b"Subject", marks.subject))
        if self.allows(ADD_HEADERS):
            for name, value in marks.added[::-1]:
                out.append(self._header(b"i", 0, name, value))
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
        if not self._keeps_space:
            value = value.removeprefix(b" ")
        return packet(letter, b"".join((_U32.pack(index), name, b"\0", value, b"\0")))

"""Send one message on a new connection, as Postfix or spamc would, and insist on a verdict."""

import asyncio
import contextlib
import re
import struct
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from typing import NamedTuple, cast

HOST = "127.0.0.1"
NEXT_HOP_PORT = 10026
PATIENCE_SECONDS = 120

_FIELD = re.compile(rb"^([!-9;-~]+):(.*(?:\n[ \t].*)*)", re.MULTILINE)
_MARKED = re.compile(rb"X-Spam-Status[:\0] (?:Yes|No), score=")


class NoVerdict(Exception):
    pass


class Protocol(NamedTuple):
    encode: Callable[[bytes], bytes]  # done before the clock starts
    converse: Callable[[asyncio.StreamReader, asyncio.StreamWriter, bytes], Awaitable[bytes]]

    async def send(self, port: int, wire: bytes) -> bytes:
        """Return the reply that holds the verdict."""
        reader, writer = await asyncio.open_connection(HOST, port)
        with contextlib.closing(writer):
            async with asyncio.timeout(PATIENCE_SECONDS):
                return await self.converse(reader, writer, wire)


def _spamd_request(raw: bytes, command: bytes = b"CHECK") -> bytes:
    return b"%s SPAMC/1.5\r\nContent-length: %d\r\n\r\n%s" % (command, len(raw), raw)


async def _spamd(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, wire: bytes) -> bytes:
    writer.write(wire)
    if not re.search(rb"\nSpam: (True|False) ; ", reply := await reader.read()):
        raise NoVerdict(reply)
    return reply


def _packet(letter: bytes, data: bytes = b"") -> bytes:
    return struct.pack("!I", len(data) + 1) + letter + data


def milter_events(
    raw: bytes, client: bytes = b"192.0.2.7", sender: bytes = b"alice@example.com"
) -> bytes:
    header, _, body = raw.partition(b"\r\n\r\n")
    queue_id = b"i\0004F2A61C0\0"
    connection = b"a.example\0004\0\x19%s\0" % client
    events = [
        (b"C", b"j\0mx.example.org\0{daemon_name}\0smtpd\0", connection),
        (b"H", b"", b"a.example\0"),
        (b"M", b"{mail_addr}\0%s\0" % sender, b"<%s>\0" % sender),
        (b"R", b"{rcpt_addr}\0bob@example.org\0", b"<bob@example.org>\0"),
        (b"T", queue_id, b""),
        *[(b"L", queue_id, b"%s\0%s\0" % f) for f in _FIELD.findall(header.replace(b"\r", b""))],
        (b"N", queue_id, b""),
        *[(b"B", queue_id, body[at : at + 65535]) for at in range(0, len(body), 65535)],
        (b"E", queue_id, b""),
    ]
    return b"".join(_packet(b"D", x + macros) + _packet(x, data) for x, macros, data in events)


async def _milter(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, wire: bytes) -> bytes:
    writer.write(_packet(b"O", struct.pack("!III", 6, 0x1FF, 0x1FFFFF)))
    await reader.readexactly(17)
    writer.write(wire)
    if not _MARKED.search(reply := await reader.readuntil(_packet(b"c"))):
        raise NoVerdict(reply)
    writer.write(_packet(b"Q"))
    return reply


def _smtp_data(raw: bytes) -> bytes:
    return (b"\n" + raw).replace(b"\n.", b"\n..")[1:] + b".\r\n"


async def _smtp(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, wire: bytes) -> bytes:
    envelope = b"MAIL FROM:<alice@example.com>\r\nRCPT TO:<bob@example.org>\r\nDATA\r\n"
    steps = [(b"", 1), (b"EHLO a.example\r\n", 1), (envelope, 3), (wire, 1), (b"QUIT\r\n", 1)]
    for words, replies in steps:
        writer.write(words)
        while replies:
            if (line := await reader.readline())[:1] not in (b"2", b"3"):
                raise NoVerdict(line)
            replies -= line[3:4] == b" "
    return b""  # The next hop has checked the verdict.


SPAMD = Protocol(_spamd_request, _spamd)
SPAMD_SYMBOLS = Protocol(partial(_spamd_request, command=b"SYMBOLS"), _spamd)
MILTER = Protocol(milter_events, _milter)
SMTP = Protocol(_smtp_data, _smtp)


class _NextHop(asyncio.Protocol):
    """Takes only mail that carries a verdict."""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._transport.write(b"220 sink\r\n")
        self._held = b""
        self._start: bytes | None = None  # of the message, while one arrives

    def data_received(self, data: bytes) -> None:
        replies = []
        if self._start is not None:
            self._start = self._start or data[:200]
            self._held = (self._held + data[-5:])[-5:]
            if self._held == b"\r\n.\r\n":
                replies.append(b"250 Ok\r\n" if _MARKED.search(self._start) else b"554 No\r\n")
                self._start, self._held = None, b""
        else:
            *lines, self._held = (self._held + data).split(b"\r\n")
            replies = [*map(self._answer, lines)]
        self._transport.write(b"".join(replies))

    def _answer(self, line: bytes) -> bytes:
        if line == b"DATA":
            self._start = b""
            return b"354 Go on\r\n"
        if line.startswith(b"EHLO"):
            return b"250-sink\r\n250-PIPELINING\r\n250-SIZE\r\n250 8BITMIME\r\n"
        return b"221 Bye\r\n" if line == b"QUIT" else b"250 Ok\r\n"


@contextlib.asynccontextmanager
async def next_hop() -> AsyncIterator[None]:
    async with await asyncio.get_running_loop().create_server(_NextHop, HOST, NEXT_HOP_PORT):
        yield

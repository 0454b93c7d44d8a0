"""Exchange one DNS query with one server, over UDP and then TCP if the response is truncated.

dnspython builds and parses the messages. Its own transport is not used, because it parses a
response of any size, and the domain of a sender could keep the event loop busy that way."""

import asyncio
import socket
import struct

import dns.flags
import dns.message
import dns.name

from postsift.address import SocketAddress
from postsift.senders.answers import Query

UDP_PAYLOAD_BYTES = 1232  # fits in the smallest IPv6 packet, so it is never fragmented
MAX_RESPONSE_BYTES = 24 * 1024
MAX_RESPONSE_RECORDS = 250

_HEADER = struct.Struct("!6H")  # the ID, the flags and four counts (RFC 1035 section 4.1.1)


class ResponseError(Exception):
    """The response cannot be used. The text says why, and holds no name."""


async def exchange(query: Query, server: SocketAddress) -> dns.message.QueryMessage:
    """Raises OSError or ResponseError. The caller sets the timeout."""
    name = dns.name.Name([*query.name.encode().split(b"."), b""])
    request = dns.message.make_query(name, query.type, use_edns=0, payload=UDP_PAYLOAD_BYTES)
    wire = await _over_udp(request.to_wire(), server)
    if _HEADER.unpack_from(wire)[1] & dns.flags.TC:
        wire = await _over_tcp(request.to_wire(prepend_length=True), server)
    if len(wire) > MAX_RESPONSE_BYTES or sum(_HEADER.unpack_from(wire)[2:]) > MAX_RESPONSE_RECORDS:
        raise ResponseError("sent a response that is too large")
    try:
        response = dns.message.from_wire(wire)
    except Exception as error:  # each record type has a parser, and not all raise DNSException
        raise ResponseError("sent a malformed response") from error
    if not isinstance(response, dns.message.QueryMessage) or not request.is_response(response):
        raise ResponseError("answered another question")
    return response


def _socket(server: SocketAddress, kind: socket.SocketKind) -> socket.socket:
    sock = socket.socket(socket.AF_INET6 if ":" in server.host else socket.AF_INET, kind)
    sock.setblocking(False)
    return sock


async def _over_udp(request: bytes, server: SocketAddress) -> bytes:
    """A new socket gets a random port, and once connected it hears only the server (RFC 5452)."""
    loop = asyncio.get_running_loop()
    with _socket(server, socket.SOCK_DGRAM) as sock:
        sock.connect((server.host, server.port))
        sock.send(request)
        while True:
            wire = await loop.sock_recv(sock, MAX_RESPONSE_BYTES + 1)
            if len(wire) >= _HEADER.size and wire[:2] == request[:2]:
                return wire
            await asyncio.sleep(0)  # a stream of stray packets must not hold the loop


async def _over_tcp(request: bytes, server: SocketAddress) -> bytes:
    loop = asyncio.get_running_loop()
    with _socket(server, socket.SOCK_STREAM) as sock:
        await loop.sock_connect(sock, (server.host, server.port))
        await loop.sock_sendall(sock, request)
        received = bytearray()
        while len(received) < 2 + max(_HEADER.size, int.from_bytes(received[:2])):
            if not (chunk := await loop.sock_recv(sock, MAX_RESPONSE_BYTES)):
                raise ResponseError("closed the connection before the end of its response")
            received += chunk
        return bytes(received[2:])

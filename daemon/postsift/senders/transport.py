"""Exchange one DNS query with one server, over UDP and then TCP if the response is truncated.

dnspython parses the response. Its own transport is not used, because it parses a response of any
size, and the domain of a sender could keep the event loop busy that way. A query differs only in
its ID and its question, so those are put into one that dnspython has built."""

import asyncio
import os
import socket
import struct

import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdataclass
import dns.rdatatype

from postsift.address import SocketAddress
from postsift.senders.answers import Query

UDP_PAYLOAD_BYTES = 1232  # fits in the smallest IPv6 packet, so it is never fragmented
MAX_RESPONSE_BYTES = 24 * 1024
MAX_RESPONSE_RECORDS = 250

_HEADER = struct.Struct("!6H")  # the ID, the flags and four counts (RFC 1035 section 4.1.1)
_TYPE_AND_CLASS = struct.Struct("!HH")
_ROOT_QUERY = dns.message.make_query(".", "A", use_edns=0, payload=UDP_PAYLOAD_BYTES).to_wire()
_AFTER_ID = _ROOT_QUERY[2 : _HEADER.size]
_AFTER_QUESTION = _ROOT_QUERY[_HEADER.size + 1 + _TYPE_AND_CLASS.size :]


class ResponseError(Exception):
    """The response cannot be used. The text says why, and holds no name."""


async def exchange(query: Query, server: SocketAddress) -> dns.message.QueryMessage:
    """Raises OSError or ResponseError. The caller sets the timeout."""
    name = dns.name.Name([*query.name.encode().split(b"."), b""])
    question = name.to_digestable() + _TYPE_AND_CLASS.pack(
        dns.rdatatype.RdataType[query.type], dns.rdataclass.IN
    )
    request = os.urandom(2) + _AFTER_ID + question + _AFTER_QUESTION
    wire = await _over_udp(request, server)
    if _HEADER.unpack_from(wire)[1] & dns.flags.TC:
        wire = await _over_tcp(len(request).to_bytes(2) + request, server)
    if len(wire) > MAX_RESPONSE_BYTES or sum(_HEADER.unpack_from(wire)[2:]) > MAX_RESPONSE_RECORDS:
        raise ResponseError("sent a response that is too large")
    try:
        response = dns.message.from_wire(wire)
    except Exception as error:  # each record type has a parser, and not all raise DNSException
        raise ResponseError("sent a malformed response") from error
    is_reply = wire[:2] == request[:2] and response.flags & dns.flags.QR
    if not (
        isinstance(response, dns.message.QueryMessage) and is_reply and _fits(response, name, query)
    ):
        raise ResponseError("answered another question")
    return response


def _fits(response: dns.message.QueryMessage, name: dns.name.Name, query: Query) -> bool:
    if response.opcode() != dns.opcode.QUERY:
        return False
    if not response.question:  # A server that gives an error may leave the question out.
        return response.rcode() not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN)
    asked = [(one.name, one.rdtype.name, one.rdclass) for one in response.question]
    return asked == [(name, query.type, dns.rdataclass.IN)]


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

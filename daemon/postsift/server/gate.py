"""Decide which connections a listener takes, and keep count of them."""

import asyncio
from collections import Counter
from typing import Protocol

from postsift.address import IP, parse_ip, within
from postsift.config.schema import Limits, Listener
from postsift.server.metrics import Fault, Meters


class Guest(Protocol):
    def wind_down(self) -> None:
        """Finish the message in flight, if any, then close."""

    def abort(self) -> None:
        """Close now."""


class Refused(Exception):
    def __init__(self, fault: Fault, reason: str) -> None:
        super().__init__(reason)
        self.fault = fault


def peer_of(transport: asyncio.BaseTransport) -> IP | None:
    """None on a Unix socket, and for a peer that has gone already."""
    name = transport.get_extra_info("peername")
    return parse_ip(name[0]) if isinstance(name, tuple) else None


class Gate:
    def __init__(self, listener: Listener, limits: Limits, meters: Meters) -> None:
        self._listener = listener
        self._limits = limits
        self._open = meters.connections
        self._per_client: Counter[bytes] = Counter()
        self.guests: dict[Guest, bytes] = {}

    def admit(self, guest: Guest, peer: IP | None) -> None:
        """Raise Refused, or count the connection. File permissions guard a Unix socket."""
        if not self._listener.listen.path and not (peer and within(peer, self._listener.peers)):
            raise Refused(Fault.PEER, "Not an allowed peer")
        if len(self.guests) >= self._limits.connections:
            raise Refused(Fault.BUSY, "Too many connections")
        self.guests[guest] = b""
        self._open.inc()

    def admit_client(self, guest: Guest, client: IP) -> None:
        """Raise Refused, or charge the connection to a client. An IPv6 /64 is one client."""
        key = client.packed[:8]
        if self._per_client[key] >= self._limits.connections_per_client:
            raise Refused(Fault.BUSY, "Too many connections from your address")
        self._per_client[key] += 1
        self.guests[guest] = key

    def release(self, guest: Guest) -> None:
        key = self.guests.pop(guest, None)
        if key is not None:
            self._open.dec()
        if key:
            self._per_client[key] -= 1
            if not self._per_client[key]:
                del self._per_client[key]

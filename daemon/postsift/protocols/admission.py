"""Decide which connections a listener takes, and keep count of them."""

import asyncio
from typing import Protocol

from postsift.address import IP, parse_ip, within
from postsift.config.schema import Limits, Listener
from postsift.protocols.descriptors import PER_CONNECTION, DescriptorBudget
from postsift.telemetry.counters import UsageCounters
from postsift.telemetry.metrics import Fault, Meters

# Each listener may always have this many connections, even while another one is flooded.
MIN_CONNECTIONS = 2


class OpenConnection(Protocol):
    def begin_shutdown(self) -> None:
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


class Admission:
    """Admits the connections of one listener.

    `connections` holds only this worker's. The limits apply to all workers together, which count
    their connections in shared memory under `name`."""

    def __init__(
        self, name: str, usage: UsageCounters, meters: Meters, descriptors: DescriptorBudget
    ) -> None:
        self._name = name.encode()
        self._usage = usage
        self._descriptors = descriptors
        self._open = meters.connections
        self.connections: dict[OpenConnection, bytes] = {}

    def configure(self, listener: Listener, limits: Limits) -> None:
        self._descriptors_each = PER_CONNECTION[listener.kind]
        self._limits = limits
        self._listener = listener
        self._last_allowed: IP | None = None

    @property
    def has_descriptors(self) -> bool:
        """Whether this worker could serve one more connection."""
        return len(self.connections) < MIN_CONNECTIONS or self._descriptors.has_room

    def _allows(self, peer: IP | None) -> bool:
        if peer is None:
            return bool(self._listener.listen.path)  # File permissions guard a Unix socket.
        # An MTA connects again and again, and `parse_ip` gives the same object each time.
        if peer is not self._last_allowed and not within(peer, self._listener.peers):
            return False
        self._last_allowed = peer
        return True

    def admit(self, connection: OpenConnection, peer: IP | None) -> None:
        """Raise Refused, or count the connection."""
        if not self._allows(peer):
            raise Refused(Fault.PEER, "Not an allowed peer")
        if not self._usage.take(self._name, 1, self._limits.connections):
            raise Refused(Fault.BUSY, "Too many connections")
        self.connections[connection] = b""
        self._open.add(1)
        self._descriptors.charge(self._descriptors_each)

    def admit_client(self, connection: OpenConnection, client: IP) -> None:
        """Raise Refused, or charge the connection to a client. An IPv6 /64 is one client."""
        key = b"%s %s" % (self._name, client.packed[:8])
        if not self._usage.take(key, 1, self._limits.connections_per_client):
            raise Refused(Fault.BUSY, "Too many connections from your address")
        self.connections[connection] = key

    def release(self, connection: OpenConnection) -> None:
        key = self.connections.pop(connection, None)
        if key is not None:
            self._usage.release(self._name, 1)
            self._open.add(-1)
            self._descriptors.charge(-self._descriptors_each)
        if key:
            self._usage.release(key, 1)

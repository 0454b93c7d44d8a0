"""Run DNS servers on loopback: unbound, rbldnsd, a scripted one and a silent one.

Each yields its port on 127.0.0.1. None of them ever asks a server elsewhere."""

import contextlib
import os
import socket
import socketserver
import threading

import dns.message

from servers.base import free_port, program, public_folder, running, wait_for

UNBOUND = """\
server:
    interface: 127.0.0.1
    outgoing-interface: 127.0.0.1
    port: {port}
    do-ip6: no
    do-not-query-localhost: no
    username: ""
    chroot: ""
    directory: "{folder}"
    pidfile: ""
    use-syslog: no
    module-config: "iterator"
    qname-minimisation: no
    # Every name is answered from local data, unless it is in a stub zone.
    local-zone: "." static
    local-data: ". 300 SOA ns.test. hostmaster.test. 1 300 300 300 300"
{local}
# So that even the root's name servers are never asked.
forward-zone:
    name: "."
    forward-addr: 127.0.0.1@{port}
{stubs}
"""
# unbound has empty zones of its own at these names, which would hide the records given to it.
BUILT_IN_ZONES = "test invalid 2.0.192.in-addr.arpa 100.51.198.in-addr.arpa 113.0.203.in-addr.arpa"


def txt(name, text, ttl=300):
    """A TXT record for `unbound`, cut into strings of the length that DNS allows."""
    data = text.encode()
    strings = (
        "".join(chr(b) if chr(b).isalnum() and b < 128 else f"\\{b:03}" for b in data[i : i + 255])
        for i in range(0, len(data) or 1, 255)
    )
    return f"{name}. {ttl} TXT " + " ".join(f'"{string}"' for string in strings)


@contextlib.contextmanager
def unbound(records=(), stubs=()):
    """Serve `records`, which are lines of a zone file, and NXDOMAIN for all other names.

    `stubs` maps a zone to the port of the server on loopback that answers for it."""
    port, stubs = free_port(), dict(stubs)
    local = [f'local-zone: "{zone}." nodefault' for zone in BUILT_IN_ZONES.split()]
    local += [f'local-zone: "{zone}." transparent' for zone in stubs]
    local += [f"local-data: '{record}'" for record in records]
    forwards = [
        f'forward-zone:\n name: "{zone}."\n forward-addr: 127.0.0.1@{stub}'
        for zone, stub in stubs.items()
    ]
    with public_folder() as folder:
        config = folder / "unbound.conf"
        config.write_text(
            UNBOUND.format(
                port=port, folder=folder, local="\n".join(local), stubs="\n".join(forwards)
            )
        )
        with running([program("unbound"), "-d", "-c", config], folder / "log", port):
            yield port


@contextlib.contextmanager
def rbldnsd(zones):
    """`zones` maps "zone:type", such as "bl.example:ip4set", to the lines of its data file."""
    port = free_port()
    with public_folder() as folder:
        command = [program("rbldnsd"), "-n", "-b", f"127.0.0.1/{port}", "-w", folder]
        command += ["-u", "nobody"] if os.geteuid() == 0 else []
        for number, (zone, lines) in enumerate(zones.items()):
            soa = "$SOA 300 ns.test. hostmaster.test. 1 300 300 300 300"
            (folder / str(number)).write_text("\n".join([soa, *lines, ""]))
            (folder / str(number)).chmod(0o644)
            command.append(f"{zone}:{number}")
        log = folder / "log"
        with running(command, log) as process:
            wait_for(lambda: process.poll() is not None or "started" in log.read_text())
            assert process.poll() is None, log.read_text()
            yield port


@contextlib.contextmanager
def silent():
    """Take queries over UDP and never answer."""
    with socket.socket(type=socket.SOCK_DGRAM) as sock:
        sock.bind(("127.0.0.1", free_port()))
        yield sock.getsockname()[1]


@contextlib.contextmanager
def scripted(respond):
    """Answer over UDP with the packets that `respond(query, client's port)` returns."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            wire, sock = self.request
            for packet in respond(dns.message.from_wire(wire), self.client_address[1]):
                sock.sendto(packet, self.client_address)

    with socketserver.UDPServer(("127.0.0.1", free_port()), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
            thread.join()

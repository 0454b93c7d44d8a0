"""Check that a listener's address is free, or that postsift itself answers there."""

import contextlib
import errno
import os
import socket
import struct
from pathlib import Path

from postsift.address import SocketAddress, parse_ip, within
from postsift.config.schema import Listener, ListenerKind
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.faults import cause
from postsift.process.sockets import bind_tcp
from postsift.protocols.milter import session as milter

MAX_WAIT_SECONDS = 5.0

_MAX_PATH_BYTES = 107  # sockaddr_un, less the NUL
_MAX_ANSWER_BYTES = 64 * 1024
_WILDCARDS = {"0.0.0.0": "127.0.0.1", "::": "::1"}
_OUR_ACTIONS = milter.ADD_HEADERS | milter.CHANGE_HEADERS | milter.QUARANTINE

# For each kind of listener: a request to send, and a part of the reply that identifies postsift.
_HANDSHAKES = {
    ListenerKind.SMTP: (b"QUIT\r\n", b" ESMTP postsift\r\n"),
    ListenerKind.LMTP: (b"QUIT\r\n", b" LMTP postsift\r\n"),
    ListenerKind.MILTER: (
        milter.packet(b"O", struct.pack("!III", 6, 0x1FF, 0)) + milter.packet(b"Q"),
        milter.packet(b"O", struct.pack("!III", 6, _OUR_ACTIONS, 0)),
    ),
    ListenerKind.SPAMD: (b"REPORT SPAMC/1.5\r\nContent-length: 0\r\n\r\n", b"\r\npostsift: "),
    ListenerKind.METRICS: (b"GET /metrics HTTP/1.0\r\n\r\n", b"postsift_"),
    ListenerKind.WEB: (b"GET /healthz HTTP/1.0\r\n\r\n", b"Server: postsift\r\n"),
}
_BIND_REMEDIES = {
    errno.EACCES: "Ports below 1024 need root or CAP_NET_BIND_SERVICE, unless systemd opens them.",
    errno.EADDRNOTAVAIL: "Listen on an address that this machine has, or on 0.0.0.0.",
}


def check(listener: Listener) -> Diagnosis:
    return _check_unix(listener) if listener.listen.path else _check_tcp(listener)


def _check_tcp(listener: Listener) -> Diagnosis:
    try:
        bind_tcp(listener.listen).close()
    except OSError as error:
        # Even if this user may not bind the port, postsift may already be listening on it.
        with contextlib.suppress(OSError):
            return _occupied(listener, _connect(listener.listen))
        if error.errno == errno.EADDRINUSE:
            return _taken(listener)
        remedy = _BIND_REMEDIES.get(error.errno or 0, "Check the address.")
        return Diagnosis(Level.FAIL, f"{listener} cannot be opened: {cause(error)}", remedy)
    return _free(listener)


def _check_unix(listener: Listener) -> Diagnosis:
    path = Path(listener.listen.path)
    if len(bytes(path)) > _MAX_PATH_BYTES:
        remedy = f"Keep it to {_MAX_PATH_BYTES} bytes."
        return Diagnosis(Level.FAIL, f"{listener}: the path is too long", remedy)
    if os.access(path, os.F_OK):
        if not path.is_socket():
            return Diagnosis(Level.FAIL, f"{listener}: another file is there", "Move that file.")
        if not os.access(path, os.W_OK):
            return Diagnosis(Level.OK, f"{listener} exists, and is closed to this user")
        with contextlib.suppress(OSError):
            return _occupied(listener, _connect(listener.listen))
    if not os.access(path.parent, os.W_OK | os.X_OK):
        return Diagnosis(
            Level.FAIL,
            f"{listener}: {path.parent} is missing or cannot be written",
            f"Run doctor as postsift's USER, who must own it: install -d -o USER {path.parent}",
        )
    return _free(listener)


def _connect(address: SocketAddress) -> socket.socket:
    if not address.path:
        host = _WILDCARDS.get(address.host, address.host)
        source = (host, 0)  # binding fails unless the address is this machine's
        return socket.create_connection((host, address.port), MAX_WAIT_SECONDS, source)
    with socket.socket(socket.AF_UNIX) as sock:
        sock.settimeout(MAX_WAIT_SECONDS)
        sock.connect(address.path)
        return sock.dup()


def _occupied(listener: Listener, sock: socket.socket) -> Diagnosis:
    request, ours = _HANDSHAKES[listener.kind]
    answer = b""
    with sock, contextlib.suppress(OSError):
        source = None if listener.listen.path else parse_ip(sock.getsockname()[0])
        if source and not within(source, listener.peers):
            return Diagnosis(
                Level.OK,
                f"{listener} is open; peers leaves out this machine, so its owner was not asked",
            )
        sock.sendall(b"PROXY UNKNOWN\r\n" * listener.proxy_protocol + request)
        while ours not in answer and len(answer) < _MAX_ANSWER_BYTES and (more := sock.recv(4096)):
            answer += more
    if ours in answer:
        return Diagnosis(Level.OK, f"{listener} is open, and postsift answers")
    return _taken(listener, answer.partition(b"\r\n")[0][:80].decode(errors="replace"))


def _free(listener: Listener) -> Diagnosis:
    return Diagnosis(Level.OK, f"{listener} is free, so postsift is not running on it yet")


def _taken(listener: Listener, first_line: str = "") -> Diagnosis:
    _, port, path = listener.listen
    query = f"ss -lxp src {path}" if path else f"ss -ltnp sport = :{port}"
    return Diagnosis(
        Level.FAIL,
        f"{listener} is in use by another program"
        + f', which says "{first_line}"' * bool(first_line),
        f"Stop it, or listen elsewhere. To see its name, run as root: {query}",
    )

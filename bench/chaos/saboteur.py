"""Stand between postsift and Postfix's return port, and fail in the ways that a next hop can."""

import contextlib
import itertools
import socket
import socketserver
import threading
import time
from collections import Counter
from dataclasses import dataclass
from typing import BinaryIO

from bench.chaos.mail import number_in

# "dot" fails before Postfix has the message, and "queued" after.
STAGES = ("greeting", "EHLO", "XCLIENT", "XFORWARD", "MAIL", "RCPT", "DATA", "body", "dot")
ACTIONS = ("stall", "hang up", "garble", "421", "451", "554")
SABOTAGE = [*itertools.product(STAGES, ACTIONS), *(("queued", action) for action in ACTIONS[:3])]

_IN_TRANSACTION = ("MAIL", "RCPT", "DATA", "body", "dot")


@dataclass
class Handover:
    """A message that Postfix took. The times are those of MAIL, the dot, the 250 and the close."""

    number: int
    began: float
    dot: float
    answered: float | None = None  # None if the 250 was withheld
    closed: float | None = None  # None if postsift spoke again, which shows that it read the 250


class _Session(socketserver.StreamRequestHandler):
    server: "Saboteur"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        self._number = -1
        self._unconfirmed: Handover | None = None
        with (
            contextlib.suppress(OSError),
            socket.create_connection(("127.0.0.1", self.server.target)) as self._postfix,
            self._postfix.makefile("rb") as replies,
        ):
            self._converse(replies)
        if self._unconfirmed:
            self._unconfirmed.closed = time.monotonic()

    def _converse(self, replies: BinaryIO) -> None:
        if self._strikes("greeting"):
            return
        self.wfile.write(_reply(replies))
        while line := self.rfile.readline():
            self._unconfirmed = None
            verb = line.split()[0].decode()
            if verb == "MAIL":
                self._number, self._began = number_in(line), time.monotonic()
            if self._strikes(verb):
                continue
            self._postfix.sendall(line)
            self.wfile.write(reply := _reply(replies))
            if reply.startswith(b"354") and not self._pass_message(replies):
                return

    def _pass_message(self, replies: BinaryIO) -> bool:
        lines = [self.rfile.readline()]
        refused = self._strikes("body")
        while lines[-1] not in (b".\r\n", b""):
            lines.append(self.rfile.readline())
        if refused or not lines[-1] or self._strikes("dot"):
            return False
        handover = Handover(self._number, self._began, time.monotonic())
        self._postfix.sendall(b"".join(lines))
        if (reply := _reply(replies)).startswith(b"250"):
            self._unconfirmed = handover
            self.server.handovers.append(handover)
            self._strikes("queued")
            handover.answered = time.monotonic()
        self.wfile.write(reply)
        return True

    def _strikes(self, stage: str) -> bool:
        """Return whether the step was refused. Raise if the connection is to end."""
        action = self.server.draw(stage)
        if action in ("451", "554", "421"):
            if action == "554" and stage in _IN_TRANSACTION:
                self.server.condemned.add(self._number)
            self.wfile.write(f"{action} {action[0]}.3.0 Sabotage at {stage}\r\n".encode())
        elif action == "garble":
            self.wfile.write(b"\xff\x00 not SMTP\r\n")
        elif action == "stall":
            self.rfile.read()
        if action in ("stall", "hang up", "garble", "421"):
            raise ConnectionResetError
        return action is not None


def _reply(replies: BinaryIO) -> bytes:
    lines = [replies.readline()]
    while lines[-1][3:4] == b"-":
        lines.append(replies.readline())
    if not lines[-1]:
        raise ConnectionResetError
    return b"".join(lines)


class Saboteur(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target: int) -> None:
        super().__init__(("127.0.0.1", 0), _Session)
        self.port = self.server_address[1]
        self.target = target
        self.struck: Counter[tuple[str, str]] = Counter()
        self.condemned: set[int] = set()
        self.handovers: list[Handover] = []
        self._armed: list[tuple[str, str]] = []
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def arm(self, stage: str, action: str) -> None:
        """Fail in this way when a session next reaches this stage."""
        with self._lock:
            self._armed.append((stage, action))

    def draw(self, stage: str) -> str | None:
        with self._lock:
            sabotage = next((armed for armed in self._armed if armed[0] == stage), None)
            if sabotage:
                self._armed.remove(sabotage)
                self.struck[sabotage] += 1
        return sabotage and sabotage[1]

    def lost_replies(self, kills: list[float], patience_seconds: float) -> dict[str, list[int]]:
        """The messages whose 250 could not reach the sender (RFC 1047), by cause."""
        causes: dict[str, list[int]] = {"withheld": [], "late": [], "killed": []}
        for h in self.handovers:
            if h.answered is None:
                causes["withheld"].append(h.number)
            elif h.closed and any(h.began < kill < h.closed for kill in kills):
                causes["killed"].append(h.number)
            elif h.closed and h.answered - h.dot > 0.9 * patience_seconds:
                causes["late"].append(h.number)
        return causes

"""Judge the messages of one milter connection."""

import socket
import sys
from functools import partial

from postsift.marking import refusal, removed_fields
from postsift.milter.session import (
    ADD_HEADERS,
    CHANGE_HEADERS,
    CONTINUE,
    QUARANTINE,
    Message,
    MilterError,
    MilterSession,
    own_reply,
    packet,
)
from postsift.server.connection import Connection
from postsift.server.frontend import Frontend, Scan
from postsift.server.metrics import Fault
from postsift.verdict import Action


class MilterConnection(Connection):
    """On a fault it closes without a word, and the MTA applies its default action."""

    def __init__(self, frontend: Frontend) -> None:
        super().__init__(frontend)
        self._policy = frontend.policy
        self._session = MilterSession(frontend.new_spool, removed_fields(self._policy))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._session.reset()

    def wind_down(self) -> None:
        if not self._session.in_message:
            self.transport.close()

    def receive(self, data: bytes) -> None:
        self.deadline.set(self.frontend.limits.milter_idle_seconds)
        while True:
            # A message is judged under the policy that picked out its forged fields.
            if self._policy is not self.frontend.policy and not self._session.in_message:
                self._policy = self.frontend.policy
                self._session.forgeable = removed_fields(self._policy)
            try:
                out, message = self._session.feed(data)
            except MilterError as error:
                self.fail(Fault.PROTOCOL, error)
                return
            if out:
                self.transport.write(out)
            if not message:
                break
            if message.spool.failure:
                self.frontend.record_failure(message.envelope, Fault.SPOOL, message.spool.failure)
                self._reply(own_reply("452 4.3.1 Insufficient storage, try again later"))
            else:
                scan = self.frontend.in_turn(message.spool, partial(self._scan, message))
                self.when_done(scan, partial(self._resume, message))
                return
            data = b""
        if self._session.has_quit:
            self.transport.close()
        elif self.frontend.shared.stopping:
            self.wind_down()
        elif data and not out:
            self._acknowledge()

    def _acknowledge(self) -> None:
        """Without a reply to carry it, TCP delays its ACK, and Postfix waits 40 ms for that."""
        if sys.platform == "linux" and self.peer:
            sock = self.transport.get_extra_info("socket")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _scan(self, message: Message) -> Scan:
        envelope, spool, _ = message
        can_hold = self._session.allows(QUARANTINE)
        return self.frontend.scan(spool.read(), spool, envelope, can_hold, self._policy)

    def _resume(self, message: Message, scan: Scan) -> None:
        self._answer(message, scan)
        self.receive(b"")

    def _answer(self, message: Message, scan: Scan) -> None:
        session, action = self._session, scan.verdict.action
        if action is Action.REJECT:
            out = own_reply(refusal(scan.verdict, scan.reference))
        else:
            out = session.edits(message, scan.marks)
            if action is Action.QUARANTINE:
                out += packet(b"q", f"postsift: spam (reference {scan.reference})\0".encode())
            out += CONTINUE
        error = ""
        if not session.allows(ADD_HEADERS):
            error = "the MTA does not let milters add headers"
        elif message.forged and not session.allows(CHANGE_HEADERS):
            error = "the MTA does not let milters remove headers"
        self.frontend.record(scan, message.envelope, error=error)
        self._reply(out)

    def _reply(self, out: bytes) -> None:
        self._session.reset()
        self.transport.write(out)

"""Scan the messages of one milter connection, and answer the MTA."""

import socket
import sys
from functools import partial

from postsift.protocols.connection import Connection
from postsift.protocols.frontend import Frontend
from postsift.protocols.milter.session import (
    ADD_HEADERS,
    CHANGE_HEADERS,
    CONTINUE,
    DISCARD,
    QUARANTINE,
    MilterError,
    MilterSession,
    Transaction,
    own_reply,
    packet,
)
from postsift.protocols.scan_job import MarkedScan
from postsift.scan.marking import NOT_HELD, refusal, removed_fields
from postsift.telemetry.metrics import Fault
from postsift.verdict import Action, Delivery, Reason, Undelivered

# A read this large has two full TCP segments, which need no prompting to be acknowledged (RFC 5681
# section 4.2).
MIN_ACKNOWLEDGED_BYTES = 128 * 1024


class MilterConnection(Connection):
    """After a fault it closes with no reply, and the MTA applies its default action."""

    def __init__(self, frontend: Frontend) -> None:
        super().__init__(frontend)
        self._policy = frontend.policy
        self._session = MilterSession(frontend.new_spool, removed_fields(self._policy))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._session.reset()

    def begin_shutdown(self) -> None:
        if not self._session.in_message:
            self.transport.close()

    def receive(self, data: bytes) -> None:
        self.deadline.set(self.frontend.limits.milter_idle_seconds)
        while True:
            # Change policy only between messages, since the policy decides which fields to remove.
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
                self.frontend.record_unscanned(
                    message.envelope, Undelivered.TEMPFAIL, Reason.SPOOL, message.spool.failure
                )
                self._reply(own_reply("452 4.3.1 Insufficient storage, try again later"))
            elif deferral := self.frontend.check_rate(message.envelope):
                self._reply(own_reply(deferral))
            else:
                allowed = self._session.allows(QUARANTINE)
                scan = self.frontend.scan(
                    message.spool, message.envelope, can_quarantine=allowed, policy=self._policy
                )
                self.when_done(scan, partial(self._resume, message))
                return
            data = b""
        if self._session.has_quit:
            self.transport.close()
        elif self.frontend.context.stopping:
            self.begin_shutdown()
        elif 0 < len(data) < MIN_ACKNOWLEDGED_BYTES and not out:
            self._acknowledge()

    def _acknowledge(self) -> None:
        """Send a TCP ACK now. With no reply to carry it, Postfix would wait 40 ms for it."""
        if sys.platform == "linux" and self.peer:
            sock = self.transport.get_extra_info("socket")
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _resume(self, message: Transaction, scan: MarkedScan) -> None:
        self._answer(message, scan)
        self.receive(b"")

    def _answer(self, message: Transaction, scan: MarkedScan) -> None:
        session, action = self._session, scan.verdict.action
        if action is Action.HOLD:
            self.frontend.record(scan.verdict)
            self._reply(own_reply(NOT_HELD) if scan.verdict.delivery.error else DISCARD)
            return
        if action is Action.REJECT:
            out = own_reply(refusal(scan.verdict))
        else:
            out = session.edits(message, scan.marks)
            if action is Action.QUARANTINE:
                out += packet(b"q", f"postsift: spam (reference {scan.verdict.id})\0".encode())
            out += CONTINUE
        error = ""
        if not session.allows(ADD_HEADERS):
            error = "the MTA does not let milters add headers"
        elif message.forged and not session.allows(CHANGE_HEADERS):
            error = "the MTA does not let milters remove headers"
        self.frontend.record(scan.verdict, Delivery(error=error) if error else None)
        self._reply(out)

    def _reply(self, out: bytes) -> None:
        self._session.reset()
        self.transport.write(out)

"""Relay an SMTP or LMTP session to the next hop command by command, and scan each message.

There is no queue: the final dot gets a 250 only after the next hop has replied 250, or the
message is on disk in the quarantine."""

import contextlib
import re
import time

from postsift.address import parse_ip
from postsift.config.schema import ListenerKind, PassClient
from postsift.envelope import Envelope
from postsift.protocols.admission import Refused
from postsift.protocols.frontend import Frontend
from postsift.protocols.smtp.client import (
    XCLIENT_NAMES,
    XFORWARD_NAMES,
    Attributes,
    Client,
    known,
    parse_attributes,
)
from postsift.protocols.smtp.data import DataDecoder
from postsift.protocols.smtp.next_hop import NextHop
from postsift.protocols.smtp.paths import MailPath, parse_path
from postsift.protocols.smtp.reply import RelayError, Reply
from postsift.protocols.smtp.session import Session
from postsift.protocols.smtp.tls import Tls
from postsift.protocols.spool import Spool
from postsift.scan.marking import NOT_HELD, HeaderField, refusal
from postsift.telemetry.metrics import Fault
from postsift.verdict import Action, Delivery, Reason, Undelivered, Verdict, new_reference

# The interval between NOOPs to the next hop, which would time out while a slow message arrives.
KEEP_ALIVE_SECONDS = 30.0

_READ_ALL = 1 << 30
_INHERITED = (b"8BITMIME", b"SMTPUTF8", b"DSN", b"ENHANCEDSTATUSCODES")
_UNAVAILABLE = Reply(451, [b"451 4.4.1 Next hop unavailable, try again later"])
_COMMON_VERBS = ("MAIL", "RCPT", "DATA", "RSET", "NOOP", "QUIT", "VRFY", "STARTTLS", "XFORWARD")
_is_helo_name = re.compile(r"[^\x00-\x1f\x7f]+").fullmatch


class SmtpProxy(Session):
    verbs: tuple[str, ...] = (*_COMMON_VERBS, "EHLO", "HELO", "XCLIENT")

    def __init__(self, frontend: Frontend, tls: Tls) -> None:
        super().__init__(frontend, tls.certificate)
        self._relay_tls = tls.relay
        self._hop: NextHop | None = None
        self._hop_failure = ""  # why the next hop could not be reached at EHLO
        self._helo = ""
        self._extended = False
        self._offered: list[bytes] = []
        self._end_transaction()

    # The state of the session

    def _end_transaction(self) -> None:
        self.in_flight = False
        self._sender: str | None = None
        self._recipients: list[str] = []
        self._xforward: Attributes = {}
        self._deferred = False  # the next hop failed, so the rest of the transaction gets 4xx

    def _drop_hop(self) -> None:
        if self._hop:
            self._hop.close()
        self._hop = None

    def reset_session(self) -> None:
        self._drop_hop()
        self._end_transaction()
        self._helo = ""

    def _envelope(self, sender: str | None = None) -> Envelope:
        forwarded, client = self._xforward, self.client
        if forwarded:
            ip = parse_ip(known(forwarded, "ADDR"))
            helo, name = known(forwarded, "HELO"), known(forwarded, "NAME")
        else:
            ip, helo = client.ip, client.helo or self._helo
            name = known({"NAME": client.name}, "NAME")
        return Envelope(
            client=ip,
            sender=self._sender if sender is None else sender,
            recipients=self._recipients,
            helo=helo,
            client_name=name,
            login=client.login,
            trust=self.listener.trust,
            queue_id=known(forwarded, "IDENT"),
            has_own_received=self.listener.has_own_received,
        )

    @property
    def _takes_xclient(self) -> bool:
        """Whether the client may send XCLIENT.

        The address must be passed on. Otherwise the MTA would give an untrusted client the rights
        of postsift's own address."""
        passes_on = self.listener.pass_client is not PassClient.NONE
        return self.listener.network_facing and passes_on and self.is_trusted

    async def _greeted_hop(self) -> NextHop:
        """Say hello to the next hop, on a new connection unless the old one still works."""
        name = self.hostname
        if self.listener.network_facing:
            name = self.client.helo or self._helo
        if self._hop:
            with contextlib.suppress(RelayError):
                await self._hop.hello(name)
                return self._hop
            self._drop_hop()
        self._hop = await NextHop.open(
            self.listener, self.limits.next_hop_seconds, self._relay_tls, self.client, name
        )
        return self._hop

    def _live_hop(self) -> NextHop:
        assert self._hop, "a transaction has a next hop until it is deferred"
        return self._hop

    async def _defer(self, error: RelayError, envelope: Envelope) -> None:
        self._drop_hop()
        self._deferred = True
        detail = f"{self.listener.relay}: {error}"
        self.frontend.record_unscanned(envelope, Undelivered.TEMPFAIL, Reason.RELAY, detail)
        await self.push(bytes(_UNAVAILABLE))

    def _refuse(self, envelope: Envelope, reason: Reason, reply: str) -> str:
        reference = self.frontend.record_unscanned(envelope, Action.REJECT, reason)
        return f"{reply} (reference {reference})"

    def _refuse_size(self, envelope: Envelope) -> str:
        reply = f"552 5.3.4 Message is larger than {self.limits.message_bytes} bytes"
        return self._refuse(envelope, Reason.SIZE, reply)

    # Greetings

    async def smtp_HELO(self, hostname: str) -> None:
        await self._greet(hostname, extended=False)

    async def smtp_EHLO(self, hostname: str) -> None:
        await self._greet(hostname, extended=True)

    async def _greet(self, name: str | None, extended: bool) -> None:
        if not name or not _is_helo_name(name):
            await self.push("501 5.5.4 Expected your host name")
            return
        if self.in_flight:
            self._drop_hop()
        self._end_transaction()
        self._helo, self._extended, self._hop_failure = name, extended, ""
        self.stop_clock()
        try:
            extensions = (await self._greeted_hop()).extensions
            self._offered = [keyword for keyword in _INHERITED if keyword in extensions]
        except RelayError as error:
            # Offer every extension and defer at MAIL, since a client bounces mail that needs an
            # extension which is not offered.
            self._hop_failure, self._offered = str(error), list(_INHERITED)
        lines = [self.hostname.encode(), *(self._extensions() if extended else ())]
        await self.push(b"".join(b"250-%s\r\n" % line for line in lines[:-1]) + b"250 " + lines[-1])

    def _extensions(self) -> list[bytes]:
        lines = [b"PIPELINING", b"SIZE %d" % self.limits.message_bytes, *self._offered]
        if self.offers_tls:
            lines.append(b"STARTTLS")
        if self.is_trusted:
            lines.append(" ".join(["XFORWARD", *XFORWARD_NAMES]).encode())
        if self._takes_xclient:
            lines.append(" ".join(["XCLIENT", *XCLIENT_NAMES]).encode())
        return lines

    async def smtp_STARTTLS(self, arg: str) -> None:
        was_secure = self.is_secure
        await super().smtp_STARTTLS(arg)
        if self.is_secure != was_secure:  # RFC 3207 section 4.2
            self._helo = ""
            self._end_transaction()

    async def smtp_XFORWARD(self, arg: str | None) -> None:
        if attributes := await self._attributes(arg, XFORWARD_NAMES, self.is_trusted):
            self._xforward |= attributes
            await self.push(b"250 2.0.0 Ok", may_wait=True)

    async def smtp_XCLIENT(self, arg: str | None) -> None:
        if attributes := await self._attributes(arg, XCLIENT_NAMES, self._takes_xclient):
            if not all(map(_is_helo_name, attributes.values())):
                await self.push("501 5.5.4 Bad attribute value")
                return
            self.reset_session()
            self.client.update(attributes)
            try:
                self.count_client()
            except Refused as refused:
                self.refuse_connection(refused)
            await self.push(f"220 {self.hostname} {self.__ident__}")

    async def _attributes(
        self, arg: str | None, names: tuple[str, ...], allowed: bool
    ) -> Attributes | None:
        """Return the attributes of XFORWARD or XCLIENT, or answer why not."""
        if not allowed:
            await self.push("550 5.7.0 Not authorised")
        elif self.in_flight:
            await self.push("503 5.5.1 A mail transaction is in progress")
        elif attributes := parse_attributes(arg, names):
            return attributes
        else:
            await self.push("501 5.5.4 Expected NAME=value, with a name that was offered")
        return None

    # The envelope

    async def smtp_MAIL(self, arg: str | None) -> None:
        if not self._helo:
            await self.push("503 5.5.1 Say hello first")
        elif self._sender is not None and not self._deferred:
            await self.push("503 5.5.1 Nested MAIL command")
        elif self.frontend.context.stopping:
            await self.push("421 4.3.2 Shutting down, try again later")
        elif not (path := parse_path("FROM", arg)):
            await self.push("501 5.5.4 Syntax: MAIL FROM:<address>")
        elif path.size > self.limits.message_bytes:
            reply = self._refuse_size(self._envelope(path.address))
            self._end_transaction()
            await self.push(reply)
        else:
            await self._relay_sender(path)

    async def _relay_sender(self, path: MailPath) -> None:
        self.in_flight, self._sender, self._recipients = True, path.address, []
        self._deferred = False
        self.stop_clock()
        try:
            hop = await self._hop_for_mail()
            sent = path if b"SIZE" in hop.extensions else path.without_size()
            reply = await hop.mail(self._xforward, sent.line("MAIL"), self._recipients_ahead())
        except RelayError as error:
            envelope = self._envelope()
            self._end_transaction()
            await self._defer(error, envelope)
            return
        if not reply.ok:
            self._end_transaction()
        await self.push(bytes(reply), may_wait=True)

    def _recipients_ahead(self) -> list[bytes]:
        """The RCPT commands that the client has pipelined, up to the first that we would refuse."""
        lines: list[bytes] = []
        for argument in self.upcoming(b"RCPT"):
            path = parse_path("TO", argument)
            if not path or not self._serves(path) or len(lines) >= self.limits.recipients:
                break
            lines.append(path.line("RCPT"))
        return lines

    def _serves(self, recipient: MailPath) -> bool:
        return not self.listener.domains or recipient.is_within(self.listener.domains)

    async def _hop_for_mail(self) -> NextHop:
        if failure := self._hop_failure:
            self._hop_failure = ""
            raise RelayError(failure)
        # Behind an MTA, each message may come from another client, named by XFORWARD.
        behind_mta = self.listener.pass_client and not self.listener.network_facing
        if behind_mta and self._hop and self._hop.has_sent_xclient:
            self._drop_hop()
        hop = self._hop if self._hop and self._hop.is_usable else await self._greeted_hop()
        if behind_mta:
            client = Client()
            client.update(self._xforward)
            await hop.send_xclient(client, client.helo if _is_helo_name(client.helo) else "unknown")
        if self._extended and not all(keyword in hop.extensions for keyword in self._offered):
            raise RelayError("it is back, with fewer extensions than this client was offered")
        return hop

    async def smtp_RCPT(self, arg: str | None) -> None:
        if self._deferred:
            await self.push(bytes(_UNAVAILABLE))
        elif self._sender is None:
            await self.push("503 5.5.1 Need MAIL first")
        elif not (path := parse_path("TO", arg)):
            await self.push("501 5.5.4 Syntax: RCPT TO:<address>")
        elif not self._serves(path):
            envelope = self._envelope()._replace(recipients=[path.address])
            await self.push(self._refuse(envelope, Reason.DOMAIN, "554 5.7.1 Relay access denied"))
        elif len(self._recipients) >= self.limits.recipients:
            await self.push("452 4.5.3 Too many recipients")
        else:
            await self._relay_recipient(path)

    async def _relay_recipient(self, path: MailPath) -> None:
        self.stop_clock()
        try:
            reply = await self._live_hop().command(path.line("RCPT"))
        except RelayError as error:
            recipients = [*self._recipients, path.address]
            await self._defer(error, self._envelope()._replace(recipients=recipients))
            return
        if reply.ok:
            self._recipients.append(path.address)
        await self.push(bytes(reply), may_wait=True)

    async def smtp_RSET(self, arg: str) -> None:
        await self._reset_hop()
        self._end_transaction()
        await self.push("250 2.0.0 Ok")

    async def _reset_hop(self) -> None:
        if self._hop and self.in_flight:
            self.stop_clock()
            with contextlib.suppress(RelayError):
                if (await self._hop.command(b"RSET")).ok:
                    return
            self._drop_hop()

    async def smtp_VRFY(self, arg: str) -> None:
        await self.push("252 2.0.0 Send some mail and see")

    # The message

    async def smtp_DATA(self, arg: str) -> None:
        if self._deferred:
            await self.push(bytes(_UNAVAILABLE))
        elif not self._recipients:
            await self.push("503 5.5.1 No valid recipients")
        elif arg:
            await self.push("501 5.5.4 Syntax: DATA")
        else:
            await self.push("354 End data with <CR><LF>.<CR><LF>")
            with contextlib.closing(self.frontend.new_spool()) as spool:
                await self._receive(spool)
                self.reset_message_limits()
                self.stop_clock()
                await self._answer_final_dot(spool)
            self._end_transaction()
            self.restart_timer()

    async def _receive(self, spool: Spool) -> None:
        decoder = DataDecoder()
        now = last_keep_alive = self.loop.time()
        end = now + self.limits.data_seconds
        while decoder.rest is None:
            if now - last_keep_alive > KEEP_ALIVE_SECONDS:
                last_keep_alive = now
                self.stop_clock()
                with contextlib.suppress(RelayError):  # it is raised again when we send DATA
                    await self._live_hop().command(b"NOOP")
            self.deadline.set(max(min(self.limits.idle_seconds, end - now), 0))
            if not (data := await self.reader.read(_READ_ALL)):
                raise ConnectionResetError
            spool.write(decoder.feed(data))
            now = self.loop.time()
        # The read emptied the stream's buffer, so pipelined commands go back in their order.
        self.reader.feed_data(decoder.rest)

    async def _answer_final_dot(self, spool: Spool) -> None:
        """Answer the final dot: once in SMTP, once per recipient in LMTP (RFC 2033 section 4.2)."""
        envelope = self._envelope()
        replies_due = len(self._recipients) if self.listener.kind is ListenerKind.LMTP else 1
        if spool.too_large:
            reply = self._refuse_size(envelope)
        elif spool.failure:
            self.frontend.record_unscanned(
                envelope, Undelivered.TEMPFAIL, Reason.SPOOL, spool.failure
            )
            reply = "452 4.3.1 Insufficient storage, try again later"
        elif not (reply := self.frontend.check_rate(envelope)):
            reference = new_reference()
            scan = await self.frontend.scan(
                spool,
                envelope,
                reference=reference,
                edit=True,
                own_fields=self._received_fields(reference),
            )
            if scan.verdict.action not in (Action.REJECT, Action.HOLD):
                await self._deliver(spool, scan.verdict, replies_due)
                return
            self.frontend.record(scan.verdict)
            reply = _own_reply(scan.verdict)
        await self._reset_hop()
        for _ in range(replies_due):
            await self.push(reply)

    def _received_fields(self, reference: str) -> list[HeaderField]:
        """A Received field, if we take the message from its client and not from an MTA of ours."""
        if not self.listener.network_facing:
            return []
        protocol = "ESMTPS" if self.is_secure else "ESMTP" if self._extended else "SMTP"
        helo = self.client.helo or self._helo
        return [(b"Received", self.client.received(helo, self.hostname, protocol, reference))]

    async def _deliver(self, spool: Spool, verdict: Verdict, replies_due: int) -> None:
        hop = self._live_hop()
        expected = replies_due if self.listener.relay.lmtp else 1
        replies: list[Reply] = []
        failure = "the client hung up before the next hop had answered"
        start = time.perf_counter()
        try:
            if refused := await hop.send_message(spool.chunks(), expected):
                replies.append(refused)
                self._drop_hop()
            while not refused and len(replies) < expected:
                replies.append(await hop.reply())
                if len(replies) < expected:  # each recipient's reply is passed on as it comes
                    await self.push(bytes(replies[-1]))
                    replies_due -= 1
                    self.stop_clock()
            failure = ""
        except RelayError as error:
            self._drop_hop()
            self.frontend.meters.errors[Fault.RELAY].add()
            failure = f"{self.listener.relay}: {error}"
        finally:
            self.frontend.record(verdict, _delivery(replies, failure, time.perf_counter() - start))
        for _ in range(replies_due):
            await self.push(bytes(_UNAVAILABLE if failure else replies[-1]))


def _own_reply(verdict: Verdict) -> str:
    """The reply to a message that is not passed on."""
    if verdict.action is Action.REJECT:
        return refusal(verdict)
    return NOT_HELD if verdict.delivery.error else f"250 2.0.0 Ok: queued as {verdict.id}"


def _delivery(replies: list[Reply], failure: str, seconds: float) -> Delivery:
    """A message counts as delivered if the next hop took it for at least one recipient."""
    best = min((reply.code for reply in replies), default=_UNAVAILABLE.code)
    undelivered = {4: Undelivered.TEMPFAIL, 5: Undelivered.REFUSED}.get(best // 100)
    return Delivery(undelivered, "; ".join(map(str, replies)), failure, seconds)


class LmtpProxy(SmtpProxy):
    verbs = (*_COMMON_VERBS, "LHLO")

    async def smtp_LHLO(self, hostname: str) -> None:
        await self._greet(hostname, extended=True)

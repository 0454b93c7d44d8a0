"""Run a client's SMTP session: admission, deadlines, TLS and safe failure."""

import asyncio
import collections
import ssl
from collections.abc import Iterator

from aiosmtpd.proxy_protocol import V2_CMD, get_proxy
from aiosmtpd.smtp import TLSSetupException

from postsift.address import parse_ip, within
from postsift.faults import locate
from postsift.protocols.admission import Refused, peer_of
from postsift.protocols.deadline import Deadline
from postsift.protocols.frontend import Frontend
from postsift.protocols.smtp.aiosmtpd_adapter import AdaptedSmtp
from postsift.protocols.smtp.client import Client
from postsift.protocols.smtp.reply import replace_controls
from postsift.protocols.smtp.tls import Certificate
from postsift.telemetry.metrics import Fault

# DSN and SMTPUTF8 parameters outgrow the 512 bytes of RFC 5321 (RFC 3461 section 5.4).
MAX_COMMAND_BYTES = 4096
# The commands that a client of a network-facing listener may send for each message, in addition to
# two for each recipient that `limits.recipients` allows.
MAX_EXTRA_COMMANDS = 100
MAX_PROXY_HEADER_SECONDS = 10.0
# Once the daemon is stopping, the time that a client between messages has to say QUIT.
MAX_QUIT_SECONDS = 1.0


class Session(AdaptedSmtp):
    command_size_limit = MAX_COMMAND_BYTES
    command_size_limits = collections.defaultdict(lambda: MAX_COMMAND_BYTES)  # noqa: RUF012
    # The stream buffers twice this much. DATA is not read in lines, so its lines have no limit.
    line_length_limit = 64 * 1024

    def __init__(self, frontend: Frontend, certificate: Certificate | None) -> None:
        self.frontend = frontend
        self.listener = frontend.listener
        self.limits = frontend.limits
        self.client = Client()
        self.in_flight = False
        self._certificate = certificate
        self._unsent = b""
        self.deadline = Deadline(asyncio.get_running_loop(), self._expire)
        ident = f"{'LMTP' if 'LHLO' in self.verbs else 'ESMTP'} postsift"
        super().__init__(frontend.context.config.hostname, ident, self.deadline)
        self.reset_message_limits()

    @property
    def is_trusted(self) -> bool:
        """Whether the client may name another client, with XFORWARD or XCLIENT.

        Without `trusted_peers`, that is allowed only if the listener is not network-facing."""
        trusted, ip = self.listener.trusted_peers, self.client.ip
        if trusted is None or not ip:
            return not self.listener.network_facing
        return within(ip, trusted)

    @property
    def offers_tls(self) -> bool:
        return self._certificate is not None and not self.is_secure

    async def admit(self) -> bool:
        transport = self.writer.transport
        self.client.ip = peer_of(transport)
        try:
            self.frontend.admission.admit(self, self.client.ip)
            if self.listener.network_facing:
                await self._identify(transport)
        except Refused as refusal:
            self.refuse_connection(refusal)
            return False
        return True

    async def _identify(self, transport: asyncio.BaseTransport) -> None:
        client = self.client
        if client.ip:
            server = transport.get_extra_info("sockname")
            client.port = transport.get_extra_info("peername")[1]
            client.server_ip, client.server_port = parse_ip(server[0]), server[1]
        if self.listener.proxy_protocol:
            self.deadline.set(min(MAX_PROXY_HEADER_SECONDS, self.limits.idle_seconds))
            header = await get_proxy(self.reader)
            if not header:
                raise Refused(Fault.PROTOCOL, "Expected a PROXY protocol header")
            # A balancer's own health check names no client (proxy-protocol.txt section 2.2).
            if header.command != V2_CMD.LOCAL and (source := parse_ip(str(header.src_addr))):
                client.ip, client.port = source, header.src_port or 0
                client.server_ip = parse_ip(str(header.dst_addr))
                client.server_port = header.dst_port or 0
        self.count_client()

    def count_client(self) -> None:
        """Raise Refused if the client has too many connections. A trusted peer is exempt."""
        if self.client.ip and not self.is_trusted:
            self.frontend.admission.admit_client(self, self.client.ip)

    def refuse_connection(self, refusal: Refused) -> None:
        self.frontend.report(refusal.fault, refusal, self.client.ip)
        self._hang_up(f"421 4.7.0 {refusal}")

    def connection_lost(self, error: Exception | None) -> None:
        self.frontend.admission.release(self)
        super().connection_lost(error)

    def eof_received(self) -> bool:
        """A client that has hung up cannot learn the outcome, so its message goes no further."""
        super().eof_received()
        return False

    def upcoming(self, verb: bytes) -> Iterator[str]:
        """The arguments of the commands with this verb that have arrived and come next."""
        for line in self.unread[:MAX_COMMAND_BYTES].split(b"\n")[:-1]:
            word, _, argument = line.partition(b" ")
            if word.upper() != verb:
                return
            yield argument.strip().decode(errors="surrogateescape")

    def _flush(self) -> None:
        if self._unsent and not (transport := self.writer.transport).is_closing():
            transport.write(self._unsent)
        self._unsent = b""

    async def push(self, status: str | bytes, may_wait: bool = False) -> None:
        """Send a reply. Text is one line and may quote the client; bytes are ready to go.

        With `may_wait`, the reply may be held back to share a packet with the replies to pipelined
        commands (RFC 2920)."""
        reply = (
            replace_controls(status.encode(errors="replace")) if isinstance(status, str) else status
        )
        transport = self.writer.transport
        if transport.is_closing():
            raise ConnectionResetError
        self._commands_left -= 1
        if self._commands_left < 0 and self.listener.network_facing:
            self.frontend.report(Fault.PROTOCOL, "too many commands", self.client.ip)
            reply = b"421 4.7.0 Too many commands"
        self._unsent += reply + b"\r\n"
        self.restart_timer()
        is_last = reply.startswith(b"421")
        if may_wait and self.unread and len(self._unsent) < MAX_COMMAND_BYTES and not is_last:
            self.loop.call_soon(self._flush)
            return
        self._flush()
        if is_last:
            self.writer.close()
            raise ConnectionResetError
        if transport.get_write_buffer_size() or transport.is_closing():
            await self.writer.drain()

    async def handle_exception(self, error: Exception) -> str:
        """Our own faults never bounce mail. The session ends, since its state is in doubt."""
        if isinstance(error, TLSSetupException):
            self.frontend.report(Fault.TLS, f"handshake failed: {error.__cause__}", self.client.ip)
        elif not isinstance(error, ConnectionError | ssl.SSLError):
            self.frontend.report(Fault.INTERNAL, locate(error), self.client.ip)
        return "421 4.3.0 Internal error, try again later"

    async def smtp_STARTTLS(self, arg: str) -> None:
        if not self._certificate or self.is_secure or self.in_flight:
            await self.push("503 5.5.1 STARTTLS is not available now")
            return
        self.tls_context = self._certificate.context(self.frontend)
        await super().smtp_STARTTLS(arg)
        # asyncio reports no loss of a connection that we closed during the handshake.
        if self.writer.transport.is_closing():
            self.connection_lost(None)

    def reset_message_limits(self) -> None:
        """Reset the time and the commands that the client may use for its next message."""
        self._commands_left = 2 * self.limits.recipients + MAX_EXTRA_COMMANDS
        self._seconds_left = self.limits.idle_seconds
        self._waiting_since: float | None = None

    def stop_clock(self) -> None:
        """Stop counting the client's time until our next reply."""
        self._deduct_waiting_time()
        self._waiting_since = None
        self.deadline.suspend()

    def _deduct_waiting_time(self) -> None:
        """On a network-facing listener, deduct the time spent waiting for the client.

        The time is counted for each message, so that NOOPs cannot keep a connection open."""
        if self.listener.network_facing:
            now = self.loop.time()
            self._seconds_left -= now - (self._waiting_since or now)
            self._waiting_since = now

    def restart_timer(self) -> None:
        self._deduct_waiting_time()
        leaving = self.frontend.context.stopping and not self.in_flight
        self.deadline.set(MAX_QUIT_SECONDS if leaving else max(self._seconds_left, 0))

    def begin_shutdown(self) -> None:
        if not self.in_flight:
            self.restart_timer()

    def abort(self) -> None:
        self.writer.transport.abort()

    def _expire(self) -> None:
        if self.frontend.context.stopping:
            self._hang_up("421 4.3.2 Shutting down, try again later")
        else:
            self.frontend.report(Fault.TIMEOUT, "the client was too slow", self.client.ip)
            self._hang_up("421 4.4.2 Timeout")

    def _hang_up(self, reply: str) -> None:
        transport = self.writer.transport
        if not transport.is_closing():
            transport.write(self._unsent + f"{reply}\r\n".encode())
        transport.abort()

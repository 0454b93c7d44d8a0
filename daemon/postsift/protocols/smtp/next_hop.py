"""Run one SMTP or LMTP session with the next hop. Every failure raises RelayError."""

import asyncio
import contextlib
import ssl
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Self, cast

from postsift.config.schema import Listener, PassClient
from postsift.faults import cause
from postsift.protocols.deadline import Deadline
from postsift.protocols.smtp.client import Attributes, Client, attribute_commands
from postsift.protocols.smtp.data import stuffed
from postsift.protocols.smtp.reply import RelayError, Reply, ReplyParser

# Timing out after the final dot can duplicate the message, so that timeout is this many times the
# usual one. By default it is then just under the client's ten minutes (RFC 5321 section 4.5.3.2.6).
# It does not apply to a before-queue filter, for which Postfix does not wait so long.
FINAL_DOT_TIMEOUT_FACTOR = 6


class NextHop(asyncio.Protocol):
    """Replies are counted against commands, so an unsolicited 250 is never taken for success.

    Only the envelope is pipelined. DATA and the final dot each wait for every earlier reply."""

    _transport: asyncio.Transport

    def __init__(self, listener: Listener, timeout_seconds: float) -> None:
        self.extensions: dict[bytes, list[bytes]] = {}
        self.has_sent_xclient = False
        self._listener = listener
        self._timeout = self._usual_timeout = timeout_seconds
        self._loop = asyncio.get_running_loop()
        self._deadline = Deadline(self._loop, self._expire)
        self._parser = ReplyParser()
        self._replies: deque[Reply] = deque()
        # Commands sent ahead, before `command` was called for them.
        self._pipelined: deque[bytes] = deque()
        self._replies_due = 1  # the greeting
        self._waiter: asyncio.Future[None] | None = None
        self._congested = False
        self._in_data = False
        self._failure = ""

    @classmethod
    async def open(
        cls,
        listener: Listener,
        timeout_seconds: float,
        tls: ssl.SSLContext | None,
        client: Client,
        helo: str,
    ) -> Self:
        """Connect, send EHLO or LHLO, and use TLS, PROXY or XCLIENT as the listener requires."""
        hop = cls(listener, timeout_seconds)
        await hop._connect()
        try:
            await hop._handshake(tls, client, helo)
        except BaseException:
            hop.close()
            raise
        return hop

    @property
    def is_usable(self) -> bool:
        return not self._failure and not self._transport.is_closing()

    async def _connect(self) -> None:
        host, port, path = self._listener.relay.address
        try:
            async with asyncio.timeout(self._timeout):
                if path:
                    await self._loop.create_unix_connection(lambda: self, path)
                else:
                    await self._loop.create_connection(lambda: self, host, port)
        except OSError as error:
            raise RelayError(f"cannot connect: {cause(error) or 'timed out'}") from None

    async def _handshake(self, tls: ssl.SSLContext | None, client: Client, helo: str) -> None:
        passing = self._listener.pass_client
        if passing is PassClient.PROXY:
            if not (header := client.proxy_header()):
                raise RelayError("the client's address is unknown, so PROXY cannot pass it on")
            self._transport.write(header)
        with _with_ipv6_hint(client) if passing is PassClient.PROXY else contextlib.nullcontext():
            _require(await self.reply(), 220, "the greeting")
        await self.hello(helo)
        if tls:
            await self._start_tls(tls)
            await self.hello(helo)
        if passing is PassClient.XCLIENT and self._listener.network_facing:
            await self.send_xclient(client, helo)

    async def send_xclient(self, client: Client, helo: str) -> None:
        """Take on a client's identity, for the rest of the session (Postfix XCLIENT_README)."""
        offered = self.extensions.get(b"XCLIENT", [])
        if b"ADDR" not in offered:
            raise RelayError("XCLIENT ADDR is not offered to us")
        self.has_sent_xclient = True
        for line in attribute_commands(b"XCLIENT", client.xclient(), offered):
            with _with_ipv6_hint(client):
                _require(await self._exchange(line), 220, "XCLIENT")
        await self.hello(helo)

    async def _start_tls(self, tls: ssl.SSLContext) -> None:
        if b"STARTTLS" not in self.extensions:
            raise RelayError("STARTTLS is not offered")
        _require(await self._exchange(b"STARTTLS"), 220, "STARTTLS")
        self._require_usable()
        name = self._listener.relay_tls_name or self._listener.relay.address.host
        try:
            secured = await self._loop.start_tls(
                self._transport,
                self,
                tls,
                server_hostname=name,
                ssl_handshake_timeout=self._timeout,
            )
        except OSError as error:
            raise RelayError(f"TLS failed: {error}") from None
        self._transport = cast(asyncio.Transport, secured)

    async def hello(self, name: str) -> None:
        verb = "LHLO" if self._listener.relay.lmtp else "EHLO"
        reply = await self._exchange(f"{verb} {name}".encode(errors="surrogateescape"))
        self.extensions = _require(reply, 250, verb).extensions()

    async def mail(self, xforward: Attributes, line: bytes, recipients: list[bytes]) -> Reply:
        """Send MAIL. If it succeeds, `command` must be given `recipients` next, in their order.

        A refusal of XFORWARD is ignored, since XFORWARD affects only the next hop's log."""
        offered = self.extensions.get(b"XFORWARD", ())
        forwards = [*attribute_commands(b"XFORWARD", xforward, offered)]
        if b"PIPELINING" in self.extensions:  # RFC 2920
            group = [*forwards, line, *recipients]
            self._send(b"\r\n".join(group), len(group))
            self._pipelined.extend(group)
        for forward in forwards:
            await self._exchange(forward)
        reply = await self.command(line)
        if self._pipelined and not reply.ok:
            self.close()
        return reply

    async def command(self, line: bytes) -> Reply:
        """Send a command whose reply is success or refusal."""
        self._send(line)
        return await self.reply()

    async def send_message(self, chunks: Iterable[bytes], replies: int) -> Reply | None:
        """Send DATA and the message. Return the reply to DATA if that is a refusal.

        Otherwise return None. The caller then reads each reply to the final dot with `reply`."""
        answer = await self._exchange(b"DATA")
        if answer.code >= 400:
            return answer
        self._in_data = True
        _require(answer, 354, "DATA")
        last = b""
        for chunk in stuffed(chunks):
            if last:
                self._require_usable()
                self._transport.write(last)
                await asyncio.sleep(0)  # other sessions get their turn during a large message
                while self._congested:
                    await self._wait()
            last = chunk
        self._send(last + b".", replies)
        if self._listener.network_facing or not self._listener.before_queue:
            self._timeout = self._usual_timeout * FINAL_DOT_TIMEOUT_FACTOR
        self._in_data = False
        return None

    async def reply(self) -> Reply:
        reply = await self._next_reply()
        if 300 <= reply.code < 400:
            self._fail(f"unexpected reply: {reply}")
            raise RelayError(self._failure)
        return reply

    def close(self) -> None:
        """Close the connection. The next hop discards a message that has no final dot."""
        if self.is_usable and not self._in_data and not self._replies_due and not self._congested:
            self._failure = "closed"
            self._transport.write(b"QUIT\r\n")
            self._transport.close()
        else:
            self._fail("closed")

    def _send(self, line: bytes, replies: int = 1) -> None:
        if self._pipelined:
            if self._pipelined.popleft() == line:
                return
            self._fail("the client's commands are out of step with those sent ahead")
        self._require_usable()
        self._replies_due, self._timeout = replies, self._usual_timeout
        self._transport.write(line + b"\r\n")

    async def _exchange(self, line: bytes) -> Reply:
        self._send(line)
        return await self._next_reply()

    async def _next_reply(self) -> Reply:
        while not self._replies:
            await self._wait()
        return self._replies.popleft()

    async def _wait(self) -> None:
        self._require_usable()
        self._waiter = self._loop.create_future()
        self._deadline.set(self._timeout)
        await self._waiter
        self._deadline.suspend()

    def _require_usable(self) -> None:
        if not self.is_usable:
            raise RelayError(self._failure or "hung up")

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)

    def _fail(self, reason: str) -> None:
        if not self._failure:
            self._failure = reason
            self._transport.abort()
        self._wake()

    def _expire(self) -> None:
        self._fail(f"no answer in {self._timeout:g} seconds")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._deadline.close()
        self._failure = self._failure or "hung up"
        self._wake()

    def data_received(self, data: bytes) -> None:
        try:
            for reply in self._parser.feed(data):
                if not self._replies_due:
                    raise RelayError(f"spoke out of turn: {reply}")
                self._replies_due -= 1
                self._replies.append(reply)
                self._wake()
            if not self._replies_due and not self._parser.is_between_replies:
                raise RelayError("spoke out of turn")
        except RelayError as error:
            self._fail(str(error))

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested = False
        self._wake()


@contextlib.contextmanager
def _with_ipv6_hint(client: Client) -> Iterator[None]:
    """If passing on an IPv6 client fails, add the likely cause, which Postfix's reply omits.

    The mail is then deferred. Passing on another address instead would defeat the MTA's checks."""
    try:
        yield
    except RelayError as error:
        if not client.ip or client.ip.version != 6:
            raise
        raise RelayError(
            f"{error} (it was told of an IPv6 client, which Postfix takes only with "
            "inet_protocols=all on that port)"
        ) from None


def _require(reply: Reply, code: int, step: str) -> Reply:
    if reply.code != code:
        raise RelayError(f"refused us at {step}: {reply}")
    return reply

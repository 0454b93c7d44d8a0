"""Handle the socket and the timeouts of a milter, spamd or HTTP connection."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeVar, cast

from postsift.faults import locate
from postsift.protocols.admission import Refused, peer_of
from postsift.protocols.deadline import Deadline
from postsift.protocols.frontend import Frontend
from postsift.telemetry.metrics import Fault

T = TypeVar("T")

MAX_LINGER_SECONDS = 5.0


class Connection(asyncio.Protocol):
    """A subclass turns bytes into replies in `receive`. A bug in it ends only this connection."""

    def __init__(self, frontend: Frontend) -> None:
        self.frontend = frontend
        self.loop = frontend.loop
        self._pending: asyncio.Future[Any] | None = None
        self._unsent: Iterator[bytes] | None = None
        self._congested = self._is_paused = self._is_finishing = False
        self.failed = False

    def begin(self) -> None:
        self.deadline.set(self.frontend.limits.idle_seconds)

    def receive(self, data: bytes) -> None:
        raise NotImplementedError

    def begin_shutdown(self) -> None:
        self.transport.close()

    def error_reply(self, fault: Fault) -> bytes:
        """The reply to send before closing because of `fault`. If it is empty, none is sent."""
        return b""

    def abort(self) -> None:
        self.transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self.peer = peer_of(transport)
        self.deadline = Deadline(self.loop, self._expire)
        try:
            self.frontend.admission.admit(self, self.peer)
        except Refused as refusal:
            self.fail(refusal.fault, refusal)
            self.transport.close()
        else:
            self.begin()

    def connection_lost(self, exc: Exception | None) -> None:
        self.deadline.close()
        self.frontend.admission.release(self)
        if self._pending:
            self._pending.cancel()

    def data_received(self, data: bytes) -> None:
        if not self.failed:
            self.guarded(self.receive, data)

    def guarded(self, step: Callable[[T], None], argument: T) -> None:
        try:
            step(argument)
        except Exception as error:
            self.fail(Fault.INTERNAL, locate(error))

    def when_done(self, future: asyncio.Future[T], then: Callable[[T], None]) -> None:
        """Pause reading until `future` is done, and call `then` with its result.

        If it is done already, the call is made now, unless it would be within another such call.
        So a peer that has sent many messages ahead cannot keep the event loop to itself."""
        if future.done() and not self._is_finishing:
            self._finish(then, future)
            return
        future.add_done_callback(partial(self._on_done, then))
        self._pending = future
        self.deadline.suspend()
        self._update_reading()

    def _on_done(self, then: Callable[[T], None], future: asyncio.Future[T]) -> None:
        if not future.cancelled() and not self.transport.is_closing():
            self.guarded(partial(self._finish, then), future)
            self._update_reading()

    def _finish(self, then: Callable[[T], None], future: asyncio.Future[T]) -> None:
        self._pending, self._is_finishing = None, True
        try:
            then(future.result())
        finally:
            self._is_finishing = False

    def send_and_close(self, chunks: Iterator[bytes]) -> None:
        """Send the last bytes as fast as the peer takes them, then close."""
        self._unsent = chunks
        self._send_more(chunks)

    def fail(self, fault: Fault, detail: object, reply: bytes = b"") -> None:
        """Report the fault, send the error reply, and close.

        After a reply, input is discarded until the peer closes. Closing with unread input would
        reset the connection, and the reply could be lost."""
        self.frontend.report(fault, detail, self.peer)
        reply = reply or self.error_reply(fault)
        if not reply or self.failed or self._unsent or self.transport.is_closing():
            self.transport.abort()
            return
        self.failed = True
        self.transport.write(reply)
        self.transport.write_eof()
        self.deadline.set(MAX_LINGER_SECONDS)

    def pause_writing(self) -> None:
        self._congested = True
        self._update_reading()

    def resume_writing(self) -> None:
        self._congested = False
        self._update_reading()
        if self._unsent:
            self.loop.call_soon(self.guarded, self._send_more, self._unsent)

    def _update_reading(self) -> None:
        must_pause = bool(self._congested or self._pending or self._unsent)
        if must_pause == self._is_paused or self.transport.is_closing():
            return
        self._is_paused = must_pause
        if must_pause:
            self.transport.pause_reading()
        else:
            self.transport.resume_reading()

    def _send_more(self, chunks: Iterator[bytes]) -> None:
        if not self.transport.is_closing():
            self.deadline.set(self.frontend.limits.idle_seconds)
        while not self._congested and not self.transport.is_closing():
            if (chunk := next(chunks, None)) is None:
                self.transport.close()
            else:
                self.transport.write(chunk)

    def _expire(self) -> None:
        if self.failed:
            self.transport.abort()
        else:
            self.fail(Fault.TIMEOUT, "the peer was too slow")

"""Serve on bound sockets in one event loop, follow reloads, and finish the mail in flight."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

from postsift.config.schema import ListenerKind
from postsift.process.acceptor import Acceptor
from postsift.process.sockets import address_of
from postsift.protocols.admission import OpenConnection
from postsift.protocols.context import WorkerContext
from postsift.protocols.frontend import Frontend
from postsift.protocols.milter.connection import MilterConnection
from postsift.protocols.monitor import MonitorConnection
from postsift.protocols.smtp.proxy import LmtpProxy, SmtpProxy
from postsift.protocols.smtp.tls import Tls, load_tls
from postsift.protocols.spamd.connection import SpamdConnection

POLL_SECONDS = 0.02

_CONNECTIONS = {
    ListenerKind.MILTER: MilterConnection,
    ListenerKind.SPAMD: SpamdConnection,
    ListenerKind.METRICS: MonitorConnection,
}


def _factory(frontend: Frontend, tls: Tls) -> Callable[[], asyncio.BaseProtocol]:
    kind = frontend.listener.kind
    if frontend.listener.is_proxy:
        return partial(LmtpProxy if kind is ListenerKind.LMTP else SmtpProxy, frontend, tls)
    return partial(_CONNECTIONS[kind], frontend)


class Server:
    def __init__(self, context: WorkerContext) -> None:
        self._context = context
        # A front end is kept after its listener is removed, since it may have open connections.
        self._frontends: dict[str, Frontend] = {}
        self._acceptors: list[Acceptor] = []

    async def listen(self, sockets: Sequence[socket.socket], tls: Sequence[Tls]) -> None:
        """Accept on `sockets`, and own them. They and `tls` follow the order of the listeners.

        The sockets may be duplicates of those in use. Open and waiting connections are kept."""
        context, config = self._context, self._context.config
        self.stop_listening(*ListenerKind)
        for frontend in self._frontends.values():
            frontend.configure(frontend.listener)
        for listener, sock, listener_tls in zip(config.listeners, sockets, tls, strict=True):
            if listener.kind is ListenerKind.WEB:  # another process serves it
                sock.close()
                continue
            name = f"{listener.kind} {address_of(sock)}"
            frontend = self._frontends.setdefault(name, Frontend(listener, context, name))
            frontend.configure(listener)
            acceptor = Acceptor(frontend, sock, _factory(frontend, listener_tls))
            await acceptor.start()
            self._acceptors.append(acceptor)

    def stop_listening(self, *kinds: ListenerKind) -> None:
        for acceptor in self._acceptors:
            if acceptor.kind in kinds:
                acceptor.close()
        self._acceptors = [acceptor for acceptor in self._acceptors if acceptor.kind not in kinds]

    async def close(self, on_abandoned: Callable[[int], None] = lambda _: None) -> None:
        """Tell `on_abandoned` how many connections were cut off. Their senders will try again."""
        context = self._context
        context.stopping = True
        # The metrics listener closes last, so that /readyz can report the shutdown.
        mail: list[ListenerKind] = [kind for kind in ListenerKind if kind.takes_mail]
        on_abandoned(await self._drain(mail, context.config.limits.shutdown_seconds))
        await self._drain([*ListenerKind], 0)
        context.close()

    def _connections(self, kinds: list[ListenerKind]) -> list[OpenConnection]:
        frontends = [f for f in self._frontends.values() if f.listener.kind in kinds]
        return [
            connection for frontend in frontends for connection in frontend.admission.connections
        ]

    async def _drain(self, kinds: list[ListenerKind], timeout_seconds: float) -> int:
        loop = asyncio.get_running_loop()
        self.stop_listening(*kinds)
        await asyncio.sleep(POLL_SECONDS)  # connections just accepted have yet to be admitted
        for connection in self._connections(kinds):
            connection.begin_shutdown()
        end = loop.time() + timeout_seconds
        while (left := self._connections(kinds)) and loop.time() < end:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        for connection in left:
            connection.abort()
        return len(left)


@contextlib.asynccontextmanager
async def serving(context: WorkerContext, sockets: Sequence[socket.socket]) -> AsyncIterator[None]:
    """Serve without workers. `sockets` are those of `context.config.listeners`, in order."""
    server = Server(context)
    await server.listen(sockets, [*map(load_tls, context.config.listeners)])
    try:
        yield
    finally:
        await server.close()

"""Serve on bound sockets until told to stop, then finish the mail in flight."""

import asyncio
import contextlib
import socket
from collections.abc import AsyncIterator, Callable, Sequence
from functools import partial

from postsift.address import Address
from postsift.config.schema import Kind
from postsift.milter.connection import MilterConnection
from postsift.server.frontend import Frontend, Shared
from postsift.server.monitor import MonitorConnection
from postsift.server.sockets import BACKLOG
from postsift.smtp.proxy import proxy_factory
from postsift.spamd.connection import SpamdConnection

POLL_SECONDS = 0.02

_CONNECTIONS = {
    Kind.MILTER: MilterConnection,
    Kind.SPAMD: SpamdConnection,
    Kind.METRICS: MonitorConnection,
}


def _factory(frontend: Frontend) -> Callable[[], asyncio.BaseProtocol]:
    if frontend.listener.is_proxy:
        return proxy_factory(frontend)
    return partial(_CONNECTIONS[frontend.listener.kind], frontend)


@contextlib.asynccontextmanager
async def serving(shared: Shared, sockets: Sequence[socket.socket]) -> AsyncIterator[None]:
    """`sockets` are those of `shared.config.listeners`, in the same order."""
    loop = asyncio.get_running_loop()
    frontends = [Frontend(listener, shared) for listener in shared.config.listeners]
    factories = [_factory(frontend) for frontend in frontends]
    servers = {}
    for frontend, factory, sock in zip(frontends, factories, sockets, strict=True):
        listener = frontend.listener
        address = listener.listen if listener.listen.path else Address(*sock.getsockname()[:2])
        servers[frontend] = await loop.create_server(factory, sock=sock, backlog=BACKLOG)
        relay = listener.relay if listener.is_proxy else None
        shared.log("listening", frontend=listener.kind, address=address, relay=relay)
    shared.log("ready", model=shared.model.id, recipe=shared.model.recipe)
    try:
        yield
    finally:
        shared.stopping = True
        shared.log("stopping")
        # Monitoring stays up meanwhile, so that /readyz can say so.
        mail = {f: server for f, server in servers.items() if f.listener.kind is not Kind.METRICS}
        abandoned = await _close(mail, shared.config.limits.shutdown_seconds)
        await _close(servers, 0)
        shared.large_scans.shutdown(cancel_futures=True)
        shared.log("stopped", abandoned_connections=abandoned)


async def _close(servers: dict[Frontend, asyncio.Server], patience_seconds: float) -> int:
    """Return the number of connections that were cut off. Their senders will try again."""
    loop = asyncio.get_running_loop()
    for server in servers.values():
        server.close()
    await asyncio.sleep(POLL_SECONDS)  # connections just accepted have yet to reach their gate
    for guest in [guest for frontend in servers for guest in frontend.gate.guests]:
        guest.wind_down()
    end = loop.time() + patience_seconds
    while left := [guest for frontend in servers for guest in frontend.gate.guests]:
        if loop.time() >= end:
            break
        await asyncio.sleep(POLL_SECONDS)
    for guest in left:
        guest.abort()
    return len(left)

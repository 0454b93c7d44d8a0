"""Serve the console on bound sockets."""

import contextlib
import logging
import signal
import socket
import threading
import time
from collections.abc import Iterator, Sequence
from typing import Any

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import create_server

from postsift.address import parse_ip, within
from postsift.config.schema import Config, Listener
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters
from postsift.web import chores
from postsift.web.app import MAX_UPLOAD_BYTES, create_app
from postsift.web.installation import Installation
from postsift.web.proxies import behind_proxies, is_trusted

THREADS = 8  # for each listener
MAX_CONNECTIONS = 100
MAX_HEADER_BYTES = 32 * 1024
IDLE_SECONDS = 30
POLL_SECONDS = 0.1


def run(
    config: Config, sockets: Sequence[socket.socket], log: Log, counters: DaemonCounters | None
) -> None:
    """Serve on the sockets of `config.web_listeners` until SIGTERM."""
    signals: list[int] = []
    signal.signal(signal.SIGTERM, lambda number, _: signals.append(number))
    with serving(Installation(config, log, counters), sockets) as loop:
        while not signals and loop.is_alive():
            time.sleep(POLL_SECONDS)


@contextlib.contextmanager
def serving(site: Installation, sockets: Sequence[socket.socket]) -> Iterator[threading.Thread]:
    """Serve in threads. On leaving, finish the requests in flight, since one may be a release."""
    # waitress would log paths, and a path may be a user's link.
    logging.getLogger("waitress").setLevel(logging.CRITICAL)
    app, channels, stop = create_app(site), dict[int, Any](), threading.Event()
    servers = []
    for listener, sock in zip(site.config.web_listeners, sockets, strict=True):
        server: Any = create_server(
            behind_proxies(app, listener, site.config.web_url),
            channels,
            sockets=[sock],
            threads=THREADS,
            connection_limit=MAX_CONNECTIONS,
            channel_timeout=IDLE_SECONDS,
            cleanup_interval=IDLE_SECONDS // 6,
            max_request_header_size=MAX_HEADER_BYTES,
            max_request_body_size=MAX_UPLOAD_BYTES,
            clear_untrusted_proxy_headers=False,  # `behind_proxies` knows whom to trust
            ident="postsift",
        )
        server.channel_class = _Admitter(listener, site.config.limits.connections_per_client)
        servers.append(server)

    def poll() -> None:
        while not stop.is_set():
            wasyncore.loop(POLL_SECONDS, use_poll=True, map=channels, count=1)

    loop = threading.Thread(target=poll, name="console", daemon=True)
    worker = threading.Thread(target=chores.run, args=[site, stop], name="chores", daemon=True)
    loop.start()
    worker.start()
    try:
        yield loop
    finally:
        stop.set()
        loop.join()
        end = time.monotonic() + site.config.limits.shutdown_seconds
        for server in servers:
            server.task_dispatcher.shutdown(timeout=end - time.monotonic())
        worker.join(max(end - time.monotonic(), 0))
        wasyncore.close_all(channels)


class _Admitter:
    """Closes a connection before any of it is read, unless its peer may connect."""

    def __init__(self, listener: Listener, max_per_client: int) -> None:
        self._listener, self._max_per_client = listener, max_per_client

    def __call__(
        self, server: Any, sock: socket.socket, peer: Any, *rest: Any, **named: Any
    ) -> None:
        ip = parse_ip(peer[0])  # None on a Unix socket
        others = sum(channel.addr[0] == peer[0] for channel in [*server.active_channels.values()])
        is_greedy = others >= self._max_per_client and not is_trusted(ip, self._listener)
        if is_greedy or (ip and not within(ip, self._listener.peers)):
            sock.close()
        else:
            HTTPChannel(server, sock, peer, *rest, **named)

"""Serve the console on bound sockets."""

import socket
from collections.abc import Sequence

from postsift.config.schema import Config
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters


def run(
    config: Config, sockets: Sequence[socket.socket], log: Log, counters: DaemonCounters | None
) -> None:
    """Serve on the sockets of `config.web_listeners` until SIGTERM."""
    raise NotImplementedError

"""`postsift console`: serve the web console alone, for a site whose daemons share a database."""

import argparse
import contextlib
import signal
import sys

from postsift import config
from postsift.config import options
from postsift.errors import UsageError
from postsift.process import systemd
from postsift.process.listeners import ListeningSockets
from postsift.store import database
from postsift.telemetry.log import Log
from postsift.telemetry.log_writer import LogWriter
from postsift.web import server


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config.add_arguments(parser)
    options.add(parser, {key: options.SERVING[key] for key in ("web", "release_to", "log_format")})
    parser.epilog = "Give it the daemons' settings file. It reads that only as it starts."


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    database.required(settings.state)
    if not settings.web_listeners:
        raise UsageError("name the console's address, as in --web 127.0.0.1:9786")
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    log = Log(LogWriter(sys.stderr.fileno()), settings.log_format)
    with contextlib.closing(ListeningSockets(systemd.passed_sockets())) as listening:
        with listening.changing(settings.web_listeners):
            pass
        for entry in listening.open:
            entry.announce(log)
        log("ready")
        systemd.notify("READY=1")
        try:
            server.run(settings, listening.sockets, log, None)
        finally:
            log("stopped")
            log.flush()
    return 0

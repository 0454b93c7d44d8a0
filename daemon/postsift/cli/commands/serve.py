"""`postsift serve`: run the daemon."""

import argparse
import contextlib
import resource
import signal
import socket
import sys
from collections.abc import Sequence
from functools import partial
from typing import TextIO, cast

from postsift import config
from postsift.config import options, safety
from postsift.process import tmpdir
from postsift.process.supervisor import Supervisor
from postsift.telemetry.log import Log
from postsift.telemetry.log_writer import LogWriter
from postsift.telemetry.metrics import DaemonCounters


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config.add_arguments(parser)
    options.add(parser, options.SERVING)
    parser.epilog = (
        "ADDR is HOST:PORT or unix:PATH. With no listener named, SMTP is taken on 127.0.0.1:10025 "
        "and relayed to 127.0.0.1:10026, and metrics are on 127.0.0.1:9785. Each flag has a "
        "matching environment variable, such as POSTSIFT_REJECT_AT. "
        "Flags override variables, which override the file. "
        "SIGHUP reloads the settings, lists, certificates and model."
    )


def run(args: argparse.Namespace) -> int:
    _allow_more_open_files()
    tmpdir.pin()
    writer = LogWriter(sys.stderr.fileno())
    try:
        # Send Python's own warnings and tracebacks through the log writer, which never blocks.
        with contextlib.redirect_stderr(cast(TextIO, writer)):
            Supervisor(partial(read_settings, args), writer, _console_main).run()
    except Exception:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)  # printing the error may block for ever
        raise
    finally:
        writer.flush()
    return 0


def _console_main(
    settings: config.Config,
    sockets: Sequence[socket.socket],
    log: Log,
    counters: DaemonCounters | None,
) -> None:
    from postsift.web import server  # Only the console's own process needs the web framework.

    server.run(settings, sockets, log, counters)


def read_settings(args: argparse.Namespace) -> config.Config:
    settings = config.load(args)
    safety.check_flags(args, settings)
    safety.check(settings)
    return settings


def _allow_more_open_files() -> None:
    """Raise the soft limit, usually 1,024, since a connection uses up to three descriptors."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # some systems cap it below the hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

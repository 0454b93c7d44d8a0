"""`postsift serve`: run the daemon."""

import argparse
import asyncio
import contextlib
import resource
import signal
import socket
import sys

import uvloop

import filterlib
from postsift import config
from postsift.config import options, safety
from postsift.server.daemon import serving
from postsift.server.frontend import Shared
from postsift.server.log import Log
from postsift.server.sockets import bound


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config.add_arguments(parser)
    options.add(parser, options.SERVING)
    parser.epilog = (
        "ADDR is HOST:PORT or unix:PATH. With no listener named, SMTP is taken on 127.0.0.1:10025 "
        "and relayed to 127.0.0.1:10026, and metrics are on 127.0.0.1:9785. Each flag has a "
        "variable, such as POSTSIFT_REJECT_AT. Flags beat variables, which beat the file."
    )


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    safety.check_flags(args, settings)
    safety.check(settings)
    shared = Shared(settings, filterlib.load(settings.model), Log(sys.stderr))
    _allow_more_open_files()
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(bound(listener)) for listener in settings.listeners]
        uvloop.run(_serve(shared, sockets))
    return 0


def _allow_more_open_files() -> None:
    """A proxied connection takes up to three, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # some systems cap it below the hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


async def _serve(shared: Shared, sockets: list[socket.socket]) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with serving(shared, sockets):
        await stop.wait()

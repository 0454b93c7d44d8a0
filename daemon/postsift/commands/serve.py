"""`postsift serve`: run the daemon."""

import argparse
import contextlib
import io
import resource
import sys
from functools import partial

from postsift import config
from postsift.config import options, safety
from postsift.server.log import Log
from postsift.server.supervisor import Supervisor


def add_arguments(parser: argparse.ArgumentParser) -> None:
    config.add_arguments(parser)
    options.add(parser, options.SERVING)
    parser.epilog = (
        "ADDR is HOST:PORT or unix:PATH. With no listener named, SMTP is taken on 127.0.0.1:10025 "
        "and relayed to 127.0.0.1:10026, and metrics are on 127.0.0.1:9785. Each flag has a "
        "variable, such as POSTSIFT_REJECT_AT. Flags beat variables, which beat the file. "
        "SIGHUP reloads the settings, lists, certificates and model."
    )


def run(args: argparse.Namespace) -> int:
    _allow_more_open_files()
    # A buffer would keep what a full disk refused, and each fork would write it again.
    unbuffered = io.FileIO(sys.stderr.fileno(), "w", closefd=False)
    log = Log(io.TextIOWrapper(unbuffered, "utf-8", write_through=True))
    Supervisor(partial(read_settings, args), log).run()
    return 0


def read_settings(args: argparse.Namespace) -> config.Config:
    settings = config.load(args)
    safety.check_flags(args, settings)
    safety.check(settings)
    return settings


def _allow_more_open_files() -> None:
    """A proxied connection takes up to three, and the usual soft limit is 1,024."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError):  # some systems cap it below the hard limit
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))

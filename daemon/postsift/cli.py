"""Parse the command line and run one subcommand."""

import argparse
import importlib
import os
import signal
import sys
from collections.abc import Sequence
from typing import Any

from postsift.errors import UsageError
from postsift.terminal import printable

COMMANDS = {
    "demo": "send sample mail through the real proxy and show what arrives",
    "serve": "filter mail for a mail server",
    "check": "score messages, one line each",
    "explain": "show the evidence behind a score",
    "train": "train a model on labelled mail",
    "evaluate": "measure a model on labelled mail and advise thresholds",
    "paper": "reproduce the published method's two tables",
}


class _Version(argparse.Action):
    """Look the version up only when asked: `importlib.metadata` is slow to import."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("postsift", version("postsift"))
        parser.exit()


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    """Import only the command that is named, so that each starts as fast as it can."""
    parser = argparse.ArgumentParser(
        prog="postsift", description="A pretrained spam filter for mail servers."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if argv and argv[0] == name:
            module = importlib.import_module(f"postsift.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser.parse_args(argv or ["--help"])


def main(argv: Sequence[str] | None = None) -> int:
    # Nothing here multiplies large dense matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    args = _parse(sys.argv[1:] if argv is None else argv)
    from filterlib import InputError

    try:
        return int(args.run(args))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UsageError, InputError, OSError) as error:
        print(f"postsift: {printable(str(error))}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT

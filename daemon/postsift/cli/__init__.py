"""Parse the command line and run one subcommand."""

import argparse
import gc
import importlib
import os
import signal
import sys
from collections.abc import Container, Sequence
from typing import Any

from postsift.errors import UsageError
from postsift.terminal import printable

COMMANDS = {
    "demo": "send sample mail through the real proxy and show what arrives",
    "serve": "filter mail for a mail server",
    "doctor": "check an installation, and say how to fix it",
    "check": "score messages, one line each",
    "explain": "show the evidence behind a score",
    "learn": "correct this site's filter: learn messages as spam or ham",
    "corrections": "show, export, undo or publish this site's corrections",
    "why": "explain a past verdict",
    "summary": "sum up the last week of mail, or send that as a report",
    "quarantine": "list, release or delete held mail",
    "console": "serve the web console alone, without filtering mail",
    "account": "manage the console's accounts and tokens",
    "backup": "save the state folder in one private file",
    "restore": "put a backup back into the state folder",
    "train": "train a model on labelled mail",
    "evaluate": "measure a model on labelled mail and suggest thresholds",
    "paper": "reproduce the published method's two tables",
    "completion": "print a completion script for bash, zsh or fish",
}


class _Version(argparse.Action):
    """Look the version up only when asked: `importlib.metadata` is slow to import."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print("postsift", version("postsift"))
        parser.exit()


def make_parser(wanted: Container[str]) -> argparse.ArgumentParser:
    """Import only the commands in `wanted`, so that each command starts quickly."""
    parser = argparse.ArgumentParser(
        prog="postsift", description="A pretrained spam filter for mail servers."
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in wanted:
            module = importlib.import_module(f"postsift.cli.commands.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    return make_parser(argv[:1]).parse_args(argv or ["--help"])


def _parse_own_arguments() -> argparse.Namespace:
    """This imports the command. Its modules stay in use, so no collection need ever walk them."""
    gc.disable()
    try:
        return _parse(sys.argv[1:])
    finally:
        gc.freeze()
        gc.enable()


def main(argv: Sequence[str] | None = None) -> int:
    # Nothing here multiplies large dense matrices, and idle BLAS threads spin.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    args = _parse_own_arguments() if argv is None else _parse(argv)
    from filterlib import InputError

    try:
        return int(args.run(args))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (UsageError, InputError, OSError) as error:
        print(f"postsift: {printable(str(error))}", file=sys.stderr)
        return 2
    except ModuleNotFoundError as error:  # the container image has no training libraries
        print(f"postsift: this command needs {error.name}, which is not installed", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT

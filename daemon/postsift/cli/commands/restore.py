"""`postsift restore`: put a backup back into the state folder."""

import argparse
import contextlib
import sys
from pathlib import Path

from postsift import config
from postsift.errors import UsageError
from postsift.store import backup, database
from postsift.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="a backup, or - for standard input")
    parser.add_argument("--yes", action="store_true", help="replace what the state folder holds")
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    state = database.required(config.load(args).state)
    if not args.yes and (present := [db.name for db in backup.DATABASES if db.exists(state)]):
        raise UsageError(f"{state} holds {', '.join(present)}; confirm with --yes to replace them")
    with contextlib.ExitStack() as stack:
        piped = args.file == "-"
        source = sys.stdin.buffer if piped else stack.enter_context(Path(args.file).open("rb"))
        names, held = backup.restore(source, state)
    print(f"restored {', '.join(names) or 'nothing'} in {printable(str(state))}")
    if held:
        print(
            f"left the quarantine as it is, since it holds {held} message{'s' * (held != 1)}; to "
            "reach the backup's held mail, restore it into another folder and release it there"
        )
    return 0

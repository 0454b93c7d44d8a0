"""`postsift backup`: save the state folder in one private file."""

import argparse
import os
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from postsift import config
from postsift.cli import inputs
from postsift.errors import UsageError
from postsift.state import State
from postsift.store import backup, database
from postsift.store.errors import DamageError
from postsift.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the file to write, or - for standard output")
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    state = database.required(config.load(args).state)
    damaged: list[DamageError] = []
    if args.file == "-":
        if sys.stdout.isatty():
            raise UsageError("a backup is not text: name a file, or redirect standard output")
        backup.write(state, sys.stdout.buffer, damaged.append)
    else:
        _write_file(state, Path(args.file), damaged.append)
    for error in damaged:
        print(f"postsift: {printable(str(error))}; it is not in the backup", file=sys.stderr)
    return 2 if damaged else 0


def _write_file(state: State, path: Path, on_damage: Callable[[DamageError], None]) -> None:
    inputs.check_writable(path)
    if path.exists() and not path.is_file():
        raise UsageError(f"cannot write {path}: it is not a plain file; use - for standard output")
    files = [state / db.name for db in backup.DATABASES] if isinstance(state, Path) else []
    if path.resolve() in map(Path.resolve, files):
        raise UsageError(f"{path} is one of the databases; write the backup somewhere else")
    # The file holds text from mail, so it has mode 0600 from the start. An older backup stays
    # in place until the new one is whole.
    descriptor, partial = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            names = backup.write(state, file, on_damage)
            file.flush()
            os.fsync(descriptor)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
    print(f"saved {', '.join(names)} in {printable(str(path))}")

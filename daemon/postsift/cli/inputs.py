"""The arguments that name stored mail, and reading what they name."""

import argparse
import os
import pwd
import re
import sys
from collections.abc import Iterator, Sequence
from itertools import groupby
from pathlib import Path

from filterlib import CorpusError, corpus, mailboxes
from postsift.config import Config
from postsift.envelope import Envelope
from postsift.errors import UsageError
from postsift.terminal import printable

_REFERENCE = re.compile("[0-9A-Fa-f]{16}")


def add_paths(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="+",
        metavar="PATH",
        help="a file, a folder, a Maildir, an mbox, a kept message's id, or - for standard input",
    )


def envelope(settings: Config, user: str | None = None) -> Envelope:
    """The envelope for a saved message, with the highest `Trust` of any configured listener."""
    trust = max(listener.trust for listener in settings.listeners)
    return Envelope(recipients=[user] if user else (), trust=trust, has_own_received=True)


class ProblemReporter:
    """Reports on standard error each input that a command skips, and sets the exit status."""

    def __init__(self) -> None:
        self.problems: list[str] = []

    @property
    def exit_status(self) -> int:
        return 2 if self.problems else 0

    def report_problem(self, problem: object) -> None:
        print(f"postsift: {printable(str(problem))}", file=sys.stderr)
        self.problems.append(str(problem))


class SavedMail(ProblemReporter):
    """The messages at some paths. An unreadable message is reported and skipped."""

    def __init__(self, paths: Sequence[str], settings: Config) -> None:
        super().__init__()
        self._paths, self._settings = paths, settings
        self.kept: dict[str, Envelope] = {}  # of the messages that were named by their id

    def _from_store(self, reference: str) -> Iterator[mailboxes.Stored]:
        from postsift.quarantine.desk import Actor, Desk, NotKeptError  # slow to import

        desk = Desk(self._settings, Actor(own_name()))
        try:
            found = desk.get(reference).verdict.envelope
            self.kept[reference] = found._replace(
                trust=envelope(self._settings).trust, has_own_received=True
            )
            yield mailboxes.Stored(reference, desk.content(reference))
        except NotKeptError as error:
            self.report_problem(error)

    def __iter__(self) -> Iterator[mailboxes.Stored]:
        for path in self._paths:
            if self._settings.state and _REFERENCE.fullmatch(path) and not os.path.lexists(path):
                yield from self._from_store(path)
                continue
            found, problems = False, len(self.problems)
            for file in mailboxes.files(path, self.report_problem):
                try:
                    for message in mailboxes.messages(file):
                        found = True
                        yield message
                except CorpusError as error:
                    self.report_problem(error)
            if not found and problems == len(self.problems):
                self.report_problem(f"{path} holds no mail")


def add_corpus(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpora",
        nargs="*",
        type=Path,
        metavar="CORPUS",
        help="a folder with an index of 'ham|spam PATH' lines, or a folder of such folders",
    )
    for label in "ham", "spam":
        parser.add_argument(
            f"--{label}",
            action="append",
            default=[],
            metavar="PATH",
            help=f"a folder, Maildir, mbox or message that is all {label}; may be repeated",
        )


class LabelledMail(ProblemReporter):
    """The files that `add_corpus`'s arguments name. What is not mail is reported at once."""

    def __init__(self, args: argparse.Namespace) -> None:
        super().__init__()
        if not (args.corpora or args.ham or args.spam):
            raise UsageError("no mail given: name a CORPUS, or use --ham PATH and --spam PATH")
        entries = [
            *corpus.from_indexes(args.corpora),
            *corpus.from_folders(args.ham, args.spam, self.report_problem),
        ]
        ham = {corpus.location(entry.file) for entry in entries if not entry.spam}
        for entry in entries:
            if entry.spam and corpus.location(entry.file) in ham:
                raise UsageError(f"{entry.file} is given both as ham and as spam")
        self.files: list[corpus.LabelledFile] = []
        for name, group in groupby(entries, lambda entry: entry.set):
            problems = len(self.problems)
            usable = [entry for entry in group if self._holds_mail(entry.file)]
            if not usable and problems == len(self.problems):
                self.report_problem(f"{name} holds no mail")
            self.files += usable
        if not self.files:
            raise UsageError("found no mail to work on")

    def _holds_mail(self, file: str) -> bool:
        if _is_pipe(file):  # A pipe can be read only once.
            return True
        try:
            return any(mailboxes.messages(file))
        except CorpusError as error:
            self.report_problem(error)
            return False


def _is_pipe(file: str) -> bool:
    try:
        return file == "-" or Path(file).is_fifo()
    except OSError:  # Reading it will name the cause.
        return False


def own_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers run under ids that have no name
        return str(os.getuid())


def check_writable(path: Path) -> None:
    """Raise UsageError for an unusable output path. Call this before starting long work."""
    if path.is_dir():
        raise UsageError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise UsageError(f"cannot write {path}: {path.parent} is not a folder")

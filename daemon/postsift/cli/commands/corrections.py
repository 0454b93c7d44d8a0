"""`postsift corrections`: show, export, undo or publish a site's corrections."""

import argparse
import json
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import filterlib
from filterlib.learning import fit
from postsift import config
from postsift.cli import display, inputs, times
from postsift.cli.actions import action_adder
from postsift.config import Config, values
from postsift.config.table import read_value
from postsift.errors import UsageError
from postsift.process import models
from postsift.scan.scanner import Scanner
from postsift.state import State
from postsift.store import content, corrections, database
from postsift.store.corrections import Label
from postsift.terminal import printable

MAX_SUBJECT_CHARACTERS = 50
MAX_WORDS_EACH_SIDE = 20
WATCH_SECONDS = 0.5


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = action_adder(parser)
    for sub in (
        add("list", _list, "show the corrections in force, and who made them"),
        add("export", _export, "print the stored corrections, one JSON object per line"),
    ):
        sub.add_argument("--user", metavar="NAME", help="only this user's corrections")
    add("words", _words, "show the words that have gained the most weight")
    purge = add("purge", _purge, "erase all of one user's corrections")
    purge.add_argument("--user", metavar="NAME", required=True, help="the user, as `list` shows it")
    rollback = add(
        "rollback", _roll_back, "undo the latest changes, including relabelling and forgetting"
    )
    extent = rollback.add_mutually_exclusive_group(required=True)
    extent.add_argument("--since", type=times.parse_time, metavar="TIME", help=times.HELP)
    extent.add_argument("--last", metavar="N", help="undo the last N changes")
    reset = add("reset", _reset, "erase every correction")
    reset.add_argument("--yes", action="store_true", help="confirm: this cannot be undone")
    publish = add("publish", _publish, "write the adapted model as one file, for --model")
    publish.add_argument(
        "-o", "--output", type=Path, required=True, metavar="FILE", help="the file to write"
    )
    publish.add_argument("--watch", action="store_true", help="write it again after each change")


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    args.action(args, settings, database.required(settings.state))
    return 0


def _list(args: argparse.Namespace, settings: Config, state: State) -> None:
    model = filterlib.load(settings.model)
    entries = list(corrections.in_force(state, args.user))
    if not entries:
        print("no corrections")
        return
    over_allowance = corrections.past_allowance(model, entries, settings.policy)
    rows = [
        (
            times.shown(entry.time)[:16],
            printable(entry.user),
            "user" if entry.personal else "site",
            entry.label + "*" * (entry.number in over_allowance),
            printable(entry.message.sender.address),
            printable(entry.message.subject[:MAX_SUBJECT_CHARACTERS]),
        )
        for entry in entries
    ]
    console = display.console()
    console.print(display.table("", ("Time", "User", "For", "Label", "From", "Subject"), rows))
    labels = Counter((entry.user, entry.label) for entry in entries)
    unused = Counter(entry.user for entry in entries if entry.number in over_allowance)
    users = [
        (
            printable(user),
            *map(str, (labels[user, Label.SPAM], labels[user, Label.HAM], unused[user])),
        )
        for user, _ in Counter(entry.user for entry in entries).most_common()
    ]
    console.print(display.table("", ("User", ">Spam", ">Ham", ">* Past the allowance"), users))


def _words(_: argparse.Namespace, settings: Config, state: State) -> None:
    in_force = [entry.correction(settings.policy) for entry in corrections.in_force(state)]
    model = filterlib.adapt(filterlib.load(settings.model), in_force)
    words = fit.strongest(
        model, [correction.message for correction in in_force], MAX_WORDS_EACH_SIDE
    )
    rows = [
        (f"{weight:+.1f}", printable(name[:MAX_SUBJECT_CHARACTERS])) for name, weight, _ in words
    ]
    display.console().print(display.table("", (">Weight", "Term"), rows) if rows else "no words")


def _export(args: argparse.Namespace, _: Config, state: State) -> None:
    for entry in corrections.in_force(state, args.user):
        fields = {"time": times.shown(entry.time), "message": content.as_record(entry.message)}
        print(json.dumps(entry._asdict() | fields))


def _purge(args: argparse.Namespace, _: Config, state: State) -> None:
    if not (count := corrections.purge(state, args.user)):
        raise UsageError(f"{args.user} has taught nothing; `corrections list` shows who has")
    print(f"erased {count}")


def _roll_back(args: argparse.Namespace, _: Config, state: State) -> None:
    if args.last is None:
        count = corrections.roll_back_since(state, args.since)
    else:
        count = corrections.roll_back_last(state, read_value(values.count, args.last, "--last"))
    print(f"undid {count}")


def _reset(args: argparse.Namespace, _: Config, state: State) -> None:
    if not args.yes:
        raise UsageError("this erases every correction for good; confirm with --yes")
    count = corrections.reset(state)
    print("erased a damaged database" if count is None else f"erased {count}")


def _publish(args: argparse.Namespace, settings: Config, _: State) -> None:
    inputs.check_writable(args.output)
    if settings.model and settings.model.resolve() == args.output.resolve():
        raise UsageError(f"{args.output} is the model to be adapted; write to another file")
    stop = threading.Event()
    if args.watch:
        signal.signal(signal.SIGTERM, lambda *_: stop.set())
    published = _write(settings, args.output)
    last_error = ""
    while args.watch and not stop.wait(WATCH_SECONDS):
        try:
            if models.stamp(settings) != published:
                published, last_error = _write(settings, args.output), ""
        except (UsageError, filterlib.InputError) as error:
            if last_error != (last_error := printable(str(error))):
                print(f"postsift: {last_error}; trying again", file=sys.stderr)


def _write(settings: Config, output: Path) -> object:
    stamp = models.stamp(settings)
    filterlib.save(Scanner.load(settings).model, output)
    print(f"wrote {printable(str(output))}", flush=True)
    return stamp

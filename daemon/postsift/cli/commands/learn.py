"""`postsift learn`: store corrections for this site's filter."""

import argparse
from collections.abc import Iterator
from itertools import islice

import filterlib
from postsift import config
from postsift.cli import inputs
from postsift.errors import UsageError
from postsift.store import corrections, database
from postsift.store.corrections import Label, Reporter, Submission, fold_user
from postsift.store.reports import ReportReader

MAX_BATCH_MESSAGES = 200  # in one commit

_LABELS = {
    Label.SPAM: "these messages are spam",
    Label.HAM: "these messages are ham (wanted mail)",
    Label.FORGET: "remove the earlier corrections for these messages",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labels = parser.add_mutually_exclusive_group(required=True)
    for label, meaning in _LABELS.items():
        labels.add_argument(
            f"--{label}", dest="label", action="store_const", const=label, help=meaning
        )
    inputs.add_paths(parser)
    parser.add_argument(
        "--user", metavar="NAME", help="learn for this user's mail (default: for the whole site)"
    )
    parser.add_argument(
        "--as-is",
        action="store_true",
        help="learn a forwarding message itself, not the message inside it",
    )
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    state = database.required(settings.state)
    mail = inputs.SavedMail(args.paths, settings)
    model = filterlib.load(settings.model)
    if args.user is not None and not fold_user(args.user):
        raise UsageError("--user is empty: name the user, or leave it out to teach the whole site")
    reporter = Reporter(fold_user(args.user or inputs.own_name()), personal=bool(args.user))
    reader = ReportReader(model, settings.policy, args.label, reporter, args.as_is)
    # Kept mail is what the filter itself saw, and not somebody's forward of it.
    as_is = ReportReader(model, settings.policy, args.label, reporter, as_is=True)
    prepared = _prepared(mail, reader, as_is)
    seen = changed = dropped = 0
    try:
        while batch := list(islice(prepared, MAX_BATCH_MESSAGES)):
            result = corrections.learn(state, batch, args.label, reporter)
            seen += len(batch)
            changed += result.changed
            dropped += result.dropped
    finally:
        if seen:
            print(_summary(args.label, changed, seen - changed, dropped))
    if changed and args.label is not Label.FORGET:
        own = corrections.in_force(state, reporter.name)
        same_label = [entry for entry in own if entry.label is args.label]
        if over_allowance := corrections.past_allowance(model, same_label, settings.policy):
            print(
                f"{len(over_allowance)} of this user's {len(same_label)} "
                "are past the allowance and do not count"
            )
    return mail.exit_status


def _prepared(
    mail: inputs.SavedMail, reader: ReportReader, as_is: ReportReader
) -> Iterator[Submission]:
    for name, raw in mail:
        try:
            yield from (as_is if name in mail.kept else reader).read(raw)
        except filterlib.InputError as error:
            mail.report_problem(f"{name} cannot be learned: {error}")


def _summary(label: Label, changed: int, unchanged: int, dropped: int) -> str:
    forgetting = label is Label.FORGET
    parts = [f"forgot {changed}" if forgetting else f"learned {changed} as {label}"]
    if unchanged:
        parts.append(f"{unchanged} {'had not been learned' if forgetting else 'already known'}")
    if dropped:
        parts.append(f"{dropped} dropped because the store is at its size cap")
    return "; ".join(parts)

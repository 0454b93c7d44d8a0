"""`postsift learn`: teach this site's filter."""

import argparse
import os
import pwd
from collections.abc import Iterator
from itertools import islice

import filterlib
from postsift import config
from postsift.offline import inputs
from postsift.site import corrections, database, lessons
from postsift.site.corrections import Label

BATCH_MESSAGES = 200  # in one commit

_LABELS = {
    Label.SPAM: "these messages are spam",
    Label.HAM: "these messages are wanted",
    Label.FORGET: "take back what was said of these messages",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    labels = parser.add_mutually_exclusive_group(required=True)
    for label, meaning in _LABELS.items():
        labels.add_argument(
            f"--{label}", dest="label", action="store_const", const=label, help=meaning
        )
    inputs.add_paths(parser)
    parser.add_argument("--user", metavar="NAME", help="whose correction it is (default: yours)")
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    state = database.required(settings.state)
    mail = inputs.Mail(args.paths)
    model, user = filterlib.load(settings.model), args.user or _own_name()
    prepared = _prepared(mail, model, settings.policy.subject_prefix)
    seen = changed = dropped = 0
    try:
        while batch := list(islice(prepared, BATCH_MESSAGES)):
            taught = corrections.teach(state, batch, args.label, user)
            seen += len(batch)
            changed += taught.changed
            dropped += taught.dropped
    finally:
        if seen:
            print(_summary(args.label, changed, seen - changed, dropped))
    if changed and args.label is not Label.FORGET:
        alike = [entry for entry in corrections.in_force(state, user) if entry.label is args.label]
        if idle := corrections.past_allowance(model, alike, settings.policy):
            print(
                f"{len(idle)} of this user's {len(alike)} are past the allowance and do not count"
            )
    return mail.exit_status


def _prepared(mail: inputs.Mail, model: filterlib.Model, prefix: str) -> Iterator[lessons.Lesson]:
    for name, raw in mail:
        try:
            yield lessons.prepare(raw, model, prefix)
        except filterlib.InputError as error:
            mail.complain(f"{name} cannot be learned: {error}")


def _own_name() -> str:
    try:
        return pwd.getpwuid(os.getuid()).pw_name
    except KeyError:  # containers run under ids that have no name
        return str(os.getuid())


def _summary(label: Label, changed: int, unchanged: int, dropped: int) -> str:
    forgetting = label is Label.FORGET
    said = [f"forgot {changed}" if forgetting else f"learned {changed} as {label}"]
    if unchanged:
        said.append(f"{unchanged} {'had not been learned' if forgetting else 'already known'}")
    if dropped:
        said.append(f"{dropped} dropped because the store is at its size cap")
    return "; ".join(said)

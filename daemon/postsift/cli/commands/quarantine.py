"""`postsift quarantine`: list, show, release and delete held mail, and send digests."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

import filterlib
from postsift import config
from postsift.cli import display, inputs, times
from postsift.cli.actions import action_adder
from postsift.config import Config, options, values
from postsift.config.table import read_value
from postsift.errors import UsageError
from postsift.quarantine import digest, links
from postsift.quarantine.desk import Actor, Desk, NotKeptError, NotReleasableError
from postsift.quarantine.sending import Sending
from postsift.quarantine.views import held_record
from postsift.store import kept
from postsift.store.corrections import Label
from postsift.terminal import printable

MAX_SUBJECT_CHARACTERS = 50
PAGE_ROWS = 1000
MAX_TABLE_ROWS = 1000  # Laying a table out takes half a second for so many.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = action_adder(parser)
    listing = add("list", _list, "show the held mail, oldest first")
    listing.add_argument("--to", metavar="ADDRESS", help="an address or a domain")
    listing.add_argument("--text", default="", help="a part of the sender or the Subject")
    listing.add_argument("--since", type=times.parse_time, metavar="TIME", help=times.HELP)
    listing.add_argument("--most", metavar="N", help="show only the latest N")
    listing.add_argument("--json", action="store_true", help="one JSON object per line")
    add("show", _show, "print a kept message").add_argument("id", metavar="ID")
    release = add("release", _release, "deliver held mail, unflagged")
    delete = add("delete", _delete, "delete held mail")
    for sub, label in (release, "wanted"), (delete, "spam"):
        sub.add_argument("ids", nargs="+", metavar="ID")
        sub.add_argument(
            "--to", action="append", default=[], metavar="ADDRESS", help="only for this recipient"
        )
        sub.add_argument("--learn", action="store_true", help=f"also learn it as {label}")
    release.add_argument(
        "--again", action="store_true", help="also if an earlier release may have delivered it"
    )
    digests = add("digest", _digest, "send each user a list of their newly held mail, now")
    for sub in release, digests:
        options.add(sub, {"release_to": options.SERVING["release_to"]})
    link = add("link", _link, "print the link to one user's own page")
    link.add_argument("address", metavar="ADDRESS")


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    if isinstance(settings.state, Path) and not settings.state.is_dir():
        raise UsageError(f"there is no folder {settings.state}; is it the daemon's state folder?")
    return int(args.action(args, settings))


def _desk(settings: Config) -> Desk:
    return Desk(settings, Actor(inputs.own_name()))


def _list(args: argparse.Namespace, settings: Config) -> int:
    recipient = read_value(values.mailbox_or_domain, args.to, "--to") if args.to else ""
    search, desk = kept.HeldSearch(recipient, args.text, args.since or 0.0), _desk(settings)
    most = read_value(values.count, args.most, "--most") if args.most else sys.maxsize
    found: dict[str, kept.KeptMessage] = {}  # by id, since new mail shifts the pages
    for offset in range(0, most, PAGE_ROWS):
        page, _ = desk.held(search, min(PAGE_ROWS, most - offset), offset)
        found |= {message.id: message for message in page}
        if len(page) < PAGE_ROWS:
            break
    messages = [*reversed(found.values())]
    if args.json:
        for message in messages:
            print(json.dumps(held_record(message, settings)))
    elif not messages:
        print("no mail is held" if search == kept.HeldSearch() else "no such mail is held")
    else:
        _print_rows([*map(_row, messages)])
    return 0


def _print_rows(rows: list[list[str]]) -> None:
    """A long list gets one line for each message, with tabs between the fields."""
    headings = ["Id", "Time", ">Score", "From", "Held for", "Subject"]
    if len(rows) <= MAX_TABLE_ROWS:
        display.console().print(display.table("", headings, rows))
        return
    for row in [heading.lstrip(">") for heading in headings], *rows:
        print("\t".join(row).replace("\n", ", "))


def _row(message: kept.KeptMessage) -> list[str]:
    verdict = message.verdict
    waiting = [
        printable(one.address) + " (unsure)" * (one.status is kept.Fate.UNSURE)
        for one in message.addressees
        if one.status in kept.WAITING
    ]
    return [
        message.id,
        times.shown(verdict.time)[:16],
        f"{verdict.shown_score:.1f}",
        printable(verdict.author or message.sender),
        "\n".join(waiting),
        "[may be dangerous] " * message.staff_only
        + printable(verdict.subject[:MAX_SUBJECT_CHARACTERS]),
    ]


def _show(args: argparse.Namespace, settings: Config) -> int:
    raw = _desk(settings).content(args.id)
    if sys.stdout.isatty():
        for line in raw.decode(errors="replace").replace("\r\n", "\n").split("\n"):
            print(printable(line.expandtabs()))
    else:
        sys.stdout.buffer.write(raw)
    return 0


def _for_each(args: argparse.Namespace, step: Callable[[str, inputs.ProblemReporter], None]) -> int:
    problems = inputs.ProblemReporter()
    for reference in args.ids:
        try:
            step(reference, problems)
        except (NotKeptError, NotReleasableError, filterlib.InputError) as error:
            problems.report_problem(error)
    return problems.exit_status


def _release(args: argparse.Namespace, settings: Config) -> int:
    desk, model = _desk(settings), filterlib.load(settings.model) if args.learn else None

    def release(reference: str, problems: inputs.ProblemReporter) -> None:
        delivered, failed, unsure = desk.release(reference, args.to, args.again)
        for address, reason in failed.items():
            problems.report_problem(f"{reference} is still held for {address}: {reason}")
        for address, reason in unsure.items():
            problems.report_problem(f"{reference} may or may not have reached {address}: {reason}")
        if delivered:
            print(printable(f"released {reference} to {', '.join(delivered)}"), flush=True)
        if delivered and model:
            desk.learn(desk.content(reference), Label.HAM, model)
            print(f"learned {printable(reference)} as ham")

    return _for_each(args, release)


def _delete(args: argparse.Namespace, settings: Config) -> int:
    desk, model = _desk(settings), filterlib.load(settings.model) if args.learn else None

    def delete(reference: str, _: inputs.ProblemReporter) -> None:
        recipients = ", ".join(desk.delete(reference, args.to, model))
        print(printable(f"deleted {reference} for {recipients}"))
        if model:
            print(f"learned {printable(reference)} as spam")

    return _for_each(args, delete)


def _digest(_: argparse.Namespace, settings: Config) -> int:
    problems, count = inputs.ProblemReporter(), 0
    for mailbox, (result, reply) in digest.send_digests(settings, min_hours=0):
        if result is Sending.DONE:
            count += 1
        else:
            problems.report_problem(f"the digest for {mailbox} failed: {reply}")
    print(f"sent {count} digest{'s' * (count != 1)}")
    return problems.exit_status


def _link(args: argparse.Namespace, settings: Config) -> int:
    address = read_value(values.mailbox, args.address, "ADDRESS")
    print(links.link_for(settings, kept.mailbox_of(address)))
    return 0

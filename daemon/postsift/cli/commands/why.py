"""`postsift why`: explain a past verdict."""

import argparse
import json
import math
import sys
from itertools import islice

from rich.console import Console

from postsift import config
from postsift.address import format_ip
from postsift.cli import display, times
from postsift.config import values
from postsift.config.table import read_value
from postsift.errors import UsageError
from postsift.store import database, history
from postsift.store.history import Search
from postsift.symbols import Symbol
from postsift.terminal import printable
from postsift.verdict import NEVER, UNVERIFIED, Reason, Verdict
from postsift.wording.verdicts import OUTCOMES, rule


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", metavar="ID", help="a rejection's reference, an X-Spam-Id or a queue id"
    )
    parser.add_argument("--from", dest="sender", metavar="ADDRESS", help="an address or a domain")
    parser.add_argument("--to", dest="recipient", metavar="ADDRESS", help="an address or a domain")
    parser.add_argument("--subject", default="", metavar="TEXT", help="a part of the Subject")
    parser.add_argument(
        "--action",
        type=str.lower,
        choices=[*map(str, OUTCOMES)],
        metavar="ACTION",
        help=f"what became of it: {', '.join(OUTCOMES)}",
    )
    parser.add_argument("--login", default="", metavar="NAME", help="the user who sent it")
    parser.add_argument("--since", type=times.parse_time, metavar="TIME", help=times.HELP)
    parser.add_argument("--until", type=times.parse_time, metavar="TIME", help="as for --since")
    parser.add_argument("--most", default="20", metavar="N", help="show the latest N (default: 20)")
    parser.add_argument("--json", action="store_true", help="one JSON object per line")
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    state = database.required(settings.state)
    most = read_value(values.count, args.most, "--most")
    search = Search(
        (args.id or "").strip(" ():<>").removeprefix("id="),
        _address(args.sender, "--from"),
        _address(args.recipient, "--to"),
        args.since or 0.0,
        args.subject.strip(),
        args.action or "",
        args.login.strip(),
        math.inf if args.until is None else args.until,
    )
    if search == Search():
        raise UsageError(
            "name an ID, or use --from, --to, --subject, --action, --login, --since or --until"
        )
    if search.since >= search.until:
        raise UsageError("--since must be earlier than --until")
    history.required(state)
    # The history is asked too, since with --state alone the daemon's settings are not known.
    if search.subject and not settings.subject_days and not history.has_subjects(state):
        raise UsageError(
            "this site keeps no Subjects, so --subject can find nothing: subject_days is 0 unless "
            "it is set or there is a console"
        )
    found = list(islice(history.find(state, search), most + 1))
    console = display.console()
    for verdict in reversed(found[:most]):
        if args.json:
            print(json.dumps(_record(verdict)))
        else:
            _show(console, verdict)
    if len(found) > most:
        print(f"postsift: these are the latest {most}; --most shows more", file=sys.stderr)
    if not found:
        keys = "history_days, subject_days" if search.subject else "history_days"
        print(f"postsift: no such verdict; it may have expired ({keys})", file=sys.stderr)
    return 0 if found else 1


def _address(text: str | None, flag: str) -> str:
    return read_value(values.mailbox_or_domain, text, flag) if text else ""


def _parts(verdict: Verdict) -> dict[str, float]:
    """The points of each finding, if the score is their sum and not that of one rule."""
    parts: dict[str, float] = {}
    for finding in verdict.findings if verdict.reason is Reason.SCORE else ():
        if finding.name != UNVERIFIED:
            parts[finding.label] = parts.get(finding.label, 0.0) + finding.points
    return parts


def _record(verdict: Verdict) -> dict[str, object]:
    envelope = verdict.envelope
    return {
        "time": verdict.time,
        "id": verdict.id,
        "frontend": verdict.frontend,
        "queue_id": envelope.queue_id,
        "client": format_ip(envelope.client),
        "login": envelope.login,
        "sender": envelope.sender,
        "recipients": envelope.recipients,
        "outcome": verdict.outcome,
        "reply": verdict.delivery.reply,
        "reason": verdict.reason,
        "detail": verdict.detail,
        "author": verdict.author,
        "subject": verdict.subject,
        "action": verdict.action,
        "score": verdict.score,
        "tag_at": verdict.tag_at,
        "reject_at": None if verdict.reject_at == NEVER else verdict.reject_at,
        "model": verdict.model,
        "points": _parts(verdict),
        "credit": sum((f.points for f in verdict.findings if f.name == Symbol.REPLY.name), 0.0),
        "evidence": [(feature.name, feature.weight) for feature in verdict.evidence],
        "tests": verdict.tests.split(","),
        "unverified": verdict.unverified,
        "rule": rule(verdict).en,
    }


def _show(console: Console, verdict: Verdict) -> None:
    envelope, when = verdict.envelope, times.shown(verdict.time)
    console.print(f"{verdict.id}  {when}  {OUTCOMES[verdict.outcome].en}", style="bold")
    for name, value in (
        ("Rule", rule(verdict).en),
        ("Unverified", verdict.unverified),
        ("Sender", "" if envelope.sender is None else f"<{envelope.sender}>"),
        ("From", verdict.author),
        ("To", ", ".join(envelope.recipients)),
        ("Subject", verdict.subject),
        ("Client", format_ip(envelope.client)),
        ("Login", envelope.login),
        ("Queue id", envelope.queue_id),
        ("Next hop", verdict.delivery.reply),
        ("Seen by", f"{verdict.frontend}, model {verdict.model}"),
    ):
        if value:
            console.print(f"  {name + ':':12}{printable(value)}", soft_wrap=True)
    if (parts := _parts(verdict)) and verdict.score is not None:
        console.print(display.sum_table(parts, verdict.score))
    else:
        console.print()
    if verdict.evidence:
        rows = [(f"{feature.weight:+.2f}", printable(feature.name)) for feature in verdict.evidence]
        console.print(display.table("", (">Points", "Strongest evidence beside the words"), rows))

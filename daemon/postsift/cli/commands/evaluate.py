"""`postsift evaluate`: error rates on labelled mail, advice on thresholds, and a report."""

import argparse
import dataclasses
import json
import os
from collections.abc import Sequence
from pathlib import Path

import filterlib
from postsift import config
from postsift.cli import display, inputs
from postsift.envelope import Trust
from postsift.errors import UsageError
from postsift.evaluation import scoring, tables
from postsift.scan.scanner import Scanner
from postsift.terminal import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_corpus(parser)
    parser.add_argument(
        "--against", type=Path, metavar="MODEL", help="list the verdicts that MODEL gives otherwise"
    )
    parser.add_argument(
        "--report",
        type=Path,
        default=Path("postsift-report.html"),
        metavar="FILE",
        help="where to write the report (default: %(default)s)",
    )
    parser.add_argument(
        "--worst", type=int, default=10, metavar="N", help="mistakes to list of each kind"
    )
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from postsift.evaluation import report

    if args.worst < 0:
        raise UsageError("--worst must be 0 or more")
    settings = config.load(args)
    mail = inputs.LabelledMail(args)
    inputs.check_writable(args.report)
    # Replies get no credit here: credits expire, so the figures would change from day to day.
    scanner = Scanner.load(settings)._replace(sent_mail=None, dns=None)
    # DNS has changed since saved mail arrived, so use the results that were recorded in it then.
    if settings.resolver and not scanner.policy.verifier:
        policy = dataclasses.replace(scanner.policy, verifier=settings.hostname.lower())
        scanner = scanner._replace(policy=policy)
    envelope = inputs.envelope(settings)
    if settings.resolver or envelope.trust:  # Delivery has since put Received fields above them.
        envelope = envelope._replace(trust=Trust.TOPMOST)
    other = scanner._replace(model=filterlib.load(args.against)) if args.against else None
    files = display.track(mail.files, len(mail.files), "Scoring")
    results = scoring.score_all(files, scanner, other, envelope, mail.report_problem)
    if not results:
        raise UsageError("no message could be scored")
    model, rules = scanner.model, [rule.name for rule in scanner.policy.rules.rules]
    sections = list(tables.sections(results, args.worst, rules))
    ham, spam = scoring.scores(results, False), scoring.scores(results, True)
    about = f"Model {model.id} ({model.recipe}) on {len(ham):,} ham and {len(spam):,} spam."
    if mail.problems:
        about += f" Left out with an error: {len(mail.problems):,}."
    console = display.console()
    if args.json:
        print(
            json.dumps({"model": model.id} | _figures(results, rules) | {"left_out": mail.problems})
        )
    else:
        console.print(about + "\n")
        for title, headings, rows, note in sections:
            console.print(display.table(title, headings, rows))
            if note:
                console.print(note)
    # It quotes subjects, so it is for its owner alone.
    private = os.open(args.report, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(private, "w", encoding="utf-8") as file:
        file.write(report.render(about, sections, ham, spam, results[0].verdict.tag_at))
    if not args.json:
        console.print(f"\nReport with plots: {printable(str(args.report))}", soft_wrap=True)
    return mail.exit_status


def _figures(results: Sequence[scoring.Scored], rules: Sequence[str]) -> dict[str, object]:
    ham, spam = scoring.scores(results, False), scoring.scores(results, True)
    return {
        "sets": {
            name: {"ham_flagged": flagged._asdict(), "spam_missed": missed._asdict()}
            for name, (flagged, missed) in scoring.error_rates(results).items()
        },
        "trade_offs": [
            {"ham_share": share, "threshold": at, "spam_missed": missed._asdict()}
            for share, (at, missed) in scoring.trade_offs(ham, spam).items()
        ],
        "advice": {
            item.setting: {"threshold": item.threshold, "ham_bound": item.ham.upper_bound()}
            for item in scoring.advise(ham, spam)
        },
        "rules": {
            name: {
                "ham": len(hits.ham),
                "spam": len(hits.spam),
                "ham_flagged": hits.ham_flagged,
                "spam_caught": hits.spam_caught,
                "ham_messages": [result.name for result in hits.ham],
            }
            for name, hits in scoring.rule_hits(results, rules).items()
        },
        "changed": [result.name for result in results if result.changed],
    }

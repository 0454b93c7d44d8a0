"""`postsift check`: one line per message."""

import argparse
import json
import sys

from postsift import config
from postsift.cli import inputs
from postsift.scan.scanner import Scanner
from postsift.terminal import printable
from postsift.verdict import Verdict


def add_arguments(parser: argparse.ArgumentParser) -> None:
    inputs.add_paths(parser)
    parser.add_argument("--json", action="store_true", help="one JSON object per line")
    parser.add_argument(
        "--user", metavar="NAME", help="use this recipient's thresholds and corrections"
    )
    config.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    scanner, envelope = Scanner.load(settings), inputs.envelope(settings, args.user)
    mail = inputs.SavedMail(args.paths, settings)
    for name, raw in mail:
        verdict = scanner.scan_blocking(raw, mail.kept.get(name, envelope)).verdict
        line = json.dumps(record(name, verdict)) if args.json else summary(name, verdict)
        sys.stdout.write(line + "\n")
        if verdict.score is None:
            mail.report_problem(f"{name} could not be scanned: {verdict.detail}")
    return mail.exit_status


def record(name: str, verdict: Verdict) -> dict[str, object]:
    return {
        "path": name,
        "score": verdict.score,
        "spam": verdict.spam,
        "action": verdict.action,
        "reason": verdict.reason,
        "detail": verdict.detail,
        "tests": verdict.tests.split(","),
        "unverified": verdict.unverified,
    }


def summary(name: str, verdict: Verdict) -> str:
    label = "spam" if verdict.spam else "ham"
    scored = (
        f"{'-':4} {'-':>6}" if verdict.score is None else f"{label:4} {verdict.shown_score:6.1f}"
    )
    detail = f" ({verdict.detail})" if verdict.detail else ""
    return f"{scored}  {verdict.action:6}  {printable(name + detail)}"

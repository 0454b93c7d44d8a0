"""`postsift explain`: the evidence behind a score."""

import argparse
import json
from collections.abc import Sequence
from itertools import zip_longest

from rich.console import Console

import filterlib
from filterlib import Explanation, Feature, Part
from postsift import config
from postsift.cli import display, inputs
from postsift.cli.commands import check
from postsift.scan.scanner import Scan, Scanner
from postsift.terminal import printable
from postsift.wording import evidence, verdicts

NAME_CHARS = 60

# Each table's title, the parts in it, and how many features it shows on each side.
_TABLES = (
    ("Words of the text", (Part.TEXT,), 10),
    ("Sender, Subject, links, attachments and layout", (Part.FRAME, Part.LAYOUT), 7),
    ("Learned from this site's corrections", (Part.SITE,), 5),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    scanner, envelope = Scanner.load(settings), inputs.envelope(settings, args.user)
    console = display.console()
    mail = inputs.SavedMail(args.paths, settings)
    for name, raw in mail:
        scan = scanner.scan_blocking(raw, mail.kept.get(name, envelope))
        verdict = scan.verdict
        if verdict.score is None:
            mail.report_problem(f"{name} could not be scanned: {verdict.detail}")
            continue
        explanation, rule = _explain(scan, verdict.score), verdicts.rule(verdict).en
        sentences = _reasons(scan, explanation)
        if args.json:
            fields = {
                "reasons": sentences,
                "rule": rule,
                "subject": explanation.subject,
                "text": explanation.text,
                "parts": _subtotals(explanation),
                "features": [feature._asdict() for feature in explanation.features],
            }
            print(json.dumps(check.record(name, verdict) | fields))
        else:
            console.print(check.summary(name, verdict), style="bold", soft_wrap=True)
            for sentence in sentences:
                console.print(f"- {printable(sentence)}", soft_wrap=True)
            _show(console, explanation, rule, verdict.unverified)
    return mail.exit_status


def _explain(scan: Scan, score: float) -> Explanation:
    message = scan.message or filterlib.Message()
    text = message.text_with(scan.assessment.reading.view if scan.assessment else message)
    return Explanation(score, message.subject, text, scan.features())


def _reasons(scan: Scan, explanation: Explanation) -> list[str]:
    view = scan.assessment.reading.view if scan.assessment else filterlib.Message()
    itemised = evidence.Itemised(explanation.parts, view)
    return [reason.en for reason in evidence.reasons(scan.verdict, itemised)]


def _subtotals(explanation: Explanation) -> dict[str, float]:
    return {part: sum(f.weight for f in features) for part, features in explanation.parts.items()}


def _show(console: Console, explanation: Explanation, rule: str, unverified: str) -> None:
    if explanation.subject:
        console.print(f"Subject: {printable(explanation.subject)}", soft_wrap=True)
    console.print(f"Rule: {printable(rule)}", soft_wrap=True)
    if unverified:
        console.print(f"Not verified: {printable(unverified)}", soft_wrap=True)
    console.print(display.sum_table(_subtotals(explanation), explanation.score))
    for title, parts, most in _TABLES:
        features = [
            Feature(name.removeprefix("learned: ").removeprefix("structure: "), weight)
            for part in parts
            for name, weight, _ in explanation.parts.get(part, ())
        ]
        features.sort(key=lambda feature: -abs(feature.weight))
        spam = _side([feature for feature in features if feature.weight > 0], most)
        ham = _side([feature for feature in features if feature.weight < 0], most)
        if rows := [left + right for left, right in zip_longest(spam, ham, fillvalue=("", ""))]:
            console.print(display.table(title, (">Points", "For spam", ">Points", "For ham"), rows))


def _side(features: Sequence[Feature], most: int) -> list[tuple[str, str]]:
    shown, rest = [*features[:most]], features[most:]
    if rest:
        shown.append(
            Feature(f"{len(rest)} others together", sum(feature.weight for feature in rest))
        )
    return [(f"{weight:+.2f}", printable(name[:NAME_CHARS])) for name, weight, _ in shown]

"""`postsift explain`: the evidence behind a score."""

import argparse
import json
from itertools import zip_longest

from rich.console import Console

import filterlib
from filterlib import Explanation, Feature
from postsift import config
from postsift.commands import check
from postsift.offline import display, inputs
from postsift.terminal import printable
from postsift.verdict import Reason, Verdict, judge

SHOWN_EACH_SIDE = 12
NAME_CHARS = 60


def add_arguments(parser: argparse.ArgumentParser) -> None:
    check.add_arguments(parser)


def run(args: argparse.Namespace) -> int:
    settings = config.load(args)
    model = filterlib.load(settings.model)
    console = display.console()
    mail = inputs.Mail(args.paths)
    for name, raw in mail:
        verdict = judge(model, raw, settings.policy)
        if verdict.score is None:
            mail.complain(f"{name} could not be scanned: {verdict.detail}")
            continue
        explanation = _explain(model, raw, verdict, verdict.score)
        if args.json:
            features = [feature._asdict() for feature in explanation.features]
            fields = explanation._asdict() | {"features": features}
            print(json.dumps(check.record(name, verdict) | fields))
        else:
            console.print(check.summary(name, verdict), style="bold", soft_wrap=True)
            _show(console, explanation)
    return mail.exit_status


def _explain(model: filterlib.Model, raw: bytes, verdict: Verdict, score: float) -> Explanation:
    if verdict.reason in (Reason.SCORE, Reason.GTUBE):
        return model.explain(raw)
    return Explanation(score, "", "", [Feature(f"{verdict.reason}: {verdict.detail}", score)])


def _show(console: Console, explanation: Explanation) -> None:
    console.print(f"Subject: {printable(explanation.subject)}", soft_wrap=True)
    spam = _side([feature for feature in explanation.features if feature.weight > 0])
    ham = _side([feature for feature in explanation.features if feature.weight < 0])
    rows = [left + right for left, right in zip_longest(spam, ham, fillvalue=("", ""))]
    console.print(display.table("", (">Points", "For spam", ">Points", "For ham"), rows))


def _side(features: list[Feature]) -> list[tuple[str, str]]:
    shown, rest = features[:SHOWN_EACH_SIDE], features[SHOWN_EACH_SIDE:]
    if rest:
        shown.append(Feature(f"({len(rest)} weaker)", sum(feature.weight for feature in rest)))
    return [(f"{weight:+.2f}", printable(name[:NAME_CHARS])) for name, weight in shown]

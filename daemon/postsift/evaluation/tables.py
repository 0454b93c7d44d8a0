"""Build the tables of an evaluation, which the terminal and the HTML report share."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from postsift.evaluation import scoring
from postsift.evaluation.scoring import Advice, Scored
from postsift.terminal import printable

MAX_SUBJECT_CHARACTERS = 60


class Section(NamedTuple):
    title: str
    headings: tuple[str, ...]  # As `display.table` takes them.
    rows: Sequence[tuple[str, ...]]
    note: str = ""


def sections(
    results: Sequence[Scored], max_mistakes: int, rules: Sequence[str] = ()
) -> Iterator[Section]:
    ham, spam = scoring.scores(results, False), scoring.scores(results, True)
    yield Section(
        f"Errors at score {results[0].verdict.tag_at}, with 95% confidence intervals",
        ("Set", ">Ham flagged", ">Spam missed"),
        [
            (printable(name), str(flagged), str(missed))
            for name, (flagged, missed) in scoring.error_rates(results).items()
        ],
    )
    if trade_offs := scoring.trade_offs(ham, spam):
        yield Section(
            "Spam missed for a share of ham flagged",
            (">Ham flagged", ">From score", ">Spam missed"),
            [(f"{share:.1%}", f"{at:.2f}", str(rate)) for share, (at, rate) in trade_offs.items()],
        )
    for is_spam, title in (False, "Highest-scoring ham"), (True, "Lowest-scoring spam"):
        if mistakes := scoring.worst(results, is_spam, max_mistakes):
            rows = [(f"{result.score:.1f}", *_identify(result)) for result in mistakes]
            yield Section(title, (">Score", "Message", "Subject"), rows)
    yield from _rules(results, rules, max_mistakes)
    if results[0].other:
        yield _changes(results)
    if advice := scoring.advise(ham, spam):
        yield _advice(advice)


def _identify(result: Scored) -> tuple[str, str]:
    return printable(result.name), printable(result.subject[:MAX_SUBJECT_CHARACTERS])


def _rules(results: Sequence[Scored], rules: Sequence[str], max_listed: int) -> Iterator[Section]:
    if not (hits := scoring.rule_hits(results, rules)):
        return
    yield Section(
        "What each rule and check matches",
        ("Name", ">Ham", ">Spam", ">Ham flagged by it", ">Spam caught by it"),
        [
            (name, *map(str, (len(ham), len(spam), flagged, caught)))
            for name, (ham, spam, flagged, caught) in hits.items()
        ],
    )
    if rows := [(name, *_identify(one)) for name in rules for one in hits[name].ham[:max_listed]]:
        yield Section("Ham that your rules match", ("Rule", "Message", "Subject"), rows)


def _changes(results: Sequence[Scored]) -> Section:
    rows = [
        (
            "spam" if result.entry.spam else "ham",
            f"{result.other.action} {result.other.shown_score:.1f}",
            f"{result.verdict.action} {result.verdict.shown_score:.1f}",
            *_identify(result),
        )
        for result in sorted(results, key=lambda result: result.entry.spam)
        if result.other and result.changed
    ]
    headings = ("Label", "--against", "This model", "Message", "Subject")
    return Section(f"Verdicts that differ between the models: {len(rows)}", headings, rows)


def _advice(advice: Sequence[Advice]) -> Section:
    rows = [
        (
            f"{item.setting} = {item.threshold}",
            f"{item.ham.errors}/{item.ham.total}",
            f"{item.ham.upper_bound():.3%}",
            f"{item.aim:.2%}",
            f"{1 - item.spam.errors / item.spam.total:.1%}" if item.spam.total else "-",
        )
        for item in advice
    ]
    notes = [
        f"Confirming the aim for {item.setting} takes at least "
        f"{math.ceil(math.log(0.05) / math.log1p(-item.aim)):,} ham with none at or over it."
        for item in advice
        if item.ham.upper_bound() > item.aim
    ]
    notes.append("The bounds hold for mail like this, and only if the model did not train on it.")
    headings = ("Setting", ">Ham hit", ">At most (95%)", ">Aim", ">Spam caught")
    return Section("Advised thresholds", headings, rows, " ".join(notes))

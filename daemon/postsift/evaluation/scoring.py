"""Score labelled mail, and work out what `evaluate` reports."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

import filterlib
from filterlib import mailboxes, rates
from filterlib.corpus import LabelledFile
from filterlib.features.recipe import Floats
from filterlib.rates import Rate
from postsift.envelope import Envelope
from postsift.scan.scanner import Scanner
from postsift.symbols import Symbol
from postsift.verdict import Verdict

HAM_SHARES = (0.001, 0.01)
TAG_AIM = 0.001
REJECT_AIM = 0.0001
MIN_REJECT_SCORE = 10.0
# Rejection is advised this far above the worst ham seen.
REJECT_HEADROOM = 1.0


class Scored(NamedTuple):
    name: str
    entry: LabelledFile
    subject: str
    score: float
    verdict: Verdict
    other: Verdict | None  # the verdict of the `--against` model

    @property
    def mistaken(self) -> bool:
        return self.verdict.spam != self.entry.spam

    @property
    def changed(self) -> bool:
        return self.other is not None and self.other.action != self.verdict.action


class Advice(NamedTuple):
    setting: str
    threshold: float
    ham: Rate
    spam: Rate
    aim: float


def score_all(
    files: Iterable[LabelledFile],
    scanner: Scanner,
    other: Scanner | None,
    envelope: Envelope,
    on_error: Callable[[str], None],
) -> list[Scored]:
    """What cannot be read or scanned is reported to `on_error`, and counts in no rate."""
    results = []
    for entry in files:
        for name, raw in _messages(entry.file, on_error):
            scan = scanner.scan_blocking(raw, envelope)
            if (verdict := scan.verdict).score is None:
                on_error(f"{name} could not be scanned: {verdict.detail}")
                continue
            second = other.scan_blocking(raw, envelope).verdict if other else None
            subject = scan.message.subject if scan.message else ""
            results.append(Scored(name, entry, subject, verdict.score, verdict, second))
    return results


def _messages(file: str, on_error: Callable[[str], None]) -> Iterator[mailboxes.Stored]:
    try:
        yield from mailboxes.messages(file)
    except filterlib.CorpusError as error:
        on_error(str(error))


def scores(results: Sequence[Scored], spam: bool) -> Floats:
    return np.array([result.score for result in results if result.entry.spam == spam])


def error_rates(results: Sequence[Scored]) -> dict[str, tuple[Rate, Rate]]:
    """Ham flagged and spam missed, for each set and then for "all"."""

    def rate(group: Sequence[Scored], spam: bool) -> Rate:
        mistakes = [result.mistaken for result in group if result.entry.spam == spam]
        return Rate(sum(mistakes), len(mistakes))

    groups: dict[str, list[Scored]] = {}
    for result in results:
        groups.setdefault(result.entry.set, []).append(result)
    groups["all sets" if "all" in groups else "all"] = list(results)
    return {name: (rate(group, False), rate(group, True)) for name, group in groups.items()}


def trade_offs(ham: Floats, spam: Floats) -> dict[float, tuple[float, Rate]]:
    """For each share of ham flagged: the threshold, and the spam that it misses."""
    if not len(ham) or not len(spam):
        return {}
    thresholds = {share: rates.threshold_for(ham, share) for share in HAM_SHARES}
    return {share: (at, rates.missed(spam, at)) for share, at in thresholds.items()}


def advise(ham: Floats, spam: Floats) -> list[Advice]:
    """Suggest `tag_at` and `reject_at`.

    `tag_at` goes below its default only if there is enough ham to show that this is safe."""
    if not len(ham):
        return []
    tag_at = max(_round_up(rates.threshold_for(ham, TAG_AIM)), filterlib.TAG_SCORE)
    while tag_at > 0 and rates.flagged(ham, tag_at - 0.1).upper_bound() <= TAG_AIM:
        tag_at = round(tag_at - 0.1, 1)
    reject_at = max(_round_up(ham.max() + REJECT_HEADROOM), MIN_REJECT_SCORE)
    return [
        Advice(setting, at, rates.flagged(ham, at), rates.missed(spam, at), aim)
        for setting, at, aim in (("tag_at", tag_at, TAG_AIM), ("reject_at", reject_at, REJECT_AIM))
    ]


class RuleHits(NamedTuple):
    ham: list[Scored]
    spam: list[Scored]
    # Of those, the messages that would not be tagged without this rule's points.
    ham_flagged: int
    spam_caught: int


def rule_hits(results: Sequence[Scored], rules: Sequence[str]) -> dict[str, RuleHits]:
    """What each of the site's rules matched, then each built-in check that matched anything."""
    matched: dict[str, list[tuple[Scored, float]]] = {name: [] for name in rules}
    for result in results:
        for name, points, *_ in result.verdict.findings:
            if name in matched or name in Symbol.__members__:
                matched.setdefault(name, []).append((result, points))

    def count(pairs: list[tuple[Scored, float]]) -> RuleHits:
        decided = [
            r.entry.spam for r, points in pairs if r.score >= r.verdict.tag_at > r.score - points
        ]
        ham, spam = ([r for r, _ in pairs if r.entry.spam == label] for label in (False, True))
        return RuleHits(ham, spam, decided.count(False), decided.count(True))

    return {name: count(pairs) for name, pairs in matched.items()}


def worst(results: Sequence[Scored], spam: bool, most: int) -> list[Scored]:
    mistakes = [result for result in results if result.mistaken and result.entry.spam == spam]
    return sorted(mistakes, key=lambda result: result.score, reverse=not spam)[:most]


def _round_up(score: float) -> float:
    return math.floor(score * 10 + 1) / 10

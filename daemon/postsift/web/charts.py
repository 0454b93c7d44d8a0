"""Lay out bar charts. Places are percentages, so that an SVG fits any width with legible text."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from postsift.store.statistics import MAX_SCORE, MIN_SCORE
from postsift.verdict import Action
from postsift.web.jobs.overview import Overview
from postsift.web.labels import time_text

MAX_LABELS = 7
BAR_SHARE = 0.72  # of its column
SERIES = Action.ACCEPT, Action.TAG, Action.HOLD, Action.REJECT, "other"


class Bar(NamedTuple):
    series: str
    messages: int
    y: float
    height: float


class Column(NamedTuple):
    title: str
    label: str  # on the axis; most columns have none
    x: float
    bars: list[Bar]


class Chart(NamedTuple):
    columns: list[Column]
    bar_width: float
    ticks: list[tuple[int, float]]  # each value, and its y


def _chart(columns: Sequence[tuple[str, str, Mapping[str, int]]]) -> Chart:
    highest = max([1, *(sum(counts.values()) for *_, counts in columns)])
    power = 10 ** math.floor(math.log10(max(highest / 4, 1)))
    step = next(power * one for one in (1, 2, 5, 10) if 4 * power * one >= highest)
    top, width = step * math.ceil(highest / step), 100 / max(len(columns), 1)
    laid_out = []
    for place, (title, label, counts) in enumerate(columns):
        y, bars = 100.0, []
        for series, count in counts.items():
            y -= (height := 100 * count / top)
            bars += [Bar(series, count, round(y, 2), round(height, 2))] * bool(count)
        laid_out.append(Column(title, label, round((place + (1 - BAR_SHARE) / 2) * width, 2), bars))
    ticks = [(value, round(100 - 100 * value / top, 2)) for value in range(0, top + 1, step)]
    return Chart(laid_out, round(BAR_SHARE * width, 2), ticks)


def by_series(outcomes: Mapping[str, int]) -> dict[str, int]:
    counts = Counter[str]()
    for outcome, count in outcomes.items():
        counts[outcome if outcome in SERIES else "other"] += count
    return {series: counts[series] for series in SERIES}


def volume(page: Overview) -> Chart:
    every = math.ceil(len(page.steps) / MAX_LABELS)
    form = "%H:%M" if len(page.steps) * page.step_seconds <= 2 * 86_400 else "%m-%d"
    return _chart(
        [
            (
                time_text(step.start),
                "" if place % every else time_text(step.start, form),
                by_series(step.outcomes),
            )
            for place, step in enumerate(page.steps)
        ]
    )


def scores(page: Overview) -> Chart:
    """The first and the last column also hold all scores beyond them."""
    names = {MIN_SCORE: f"< {MIN_SCORE + 1}", MAX_SCORE: f"≥ {MAX_SCORE}"}
    return _chart(
        [
            (
                names.get(score, f"{score} … {score + 1}"),
                "" if score % 5 else str(score),
                {Action.TAG if score >= page.tag_at else Action.ACCEPT: page.scores.get(score, 0)},
            )
            for score in range(MIN_SCORE, MAX_SCORE + 1)
        ]
    )

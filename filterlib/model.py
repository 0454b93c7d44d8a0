"""Score a message with a trained linear model, and say why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import chain
from operator import attrgetter, mul, sub
from typing import Any, NamedTuple

import numpy as np

from filterlib.features import structure
from filterlib.features.recipe import Features, Floats, Indices, Recipe, Term, Weights, Window
from filterlib.hashtable import HashTable, hash_table
from filterlib.learning.site import Adjustment, Site, Vector, sender_pull
from filterlib.reading.message import Message
from filterlib.reading.reader import read
from filterlib.vocabulary import Vocabulary
from filterlib.weighing import Terms

TAG_SCORE = 5.0
GTUBE_SCORE = 1000.0

_NO_ADJUSTMENT = Adjustment()


class Feature(NamedTuple):
    name: str
    weight: float  # In points of score. Above zero speaks for spam.
    quotes_message: bool = True  # False if the name is a phrase of ours, with no word of the mail.


class Part(StrEnum):
    """The kinds of evidence."""

    TEXT = "text"
    FRAME = "sender, Subject, links and attachments"
    LAYOUT = "layout"
    BASELINE = "baseline"
    SITE = "site learning"


class Explanation(NamedTuple):
    score: float
    subject: str
    text: str
    parts: Mapping[str, Sequence[Feature]]

    @property
    def features(self) -> list[Feature]:
        """Those of every part, strongest first. They sum to the score."""
        return strongest_first(self.parts)


def strongest_first(parts: Mapping[str, Sequence[Feature]]) -> list[Feature]:
    return sorted(chain(*parts.values()), key=lambda feature: -abs(feature.weight))


class Reading(NamedTuple):
    """One view of a message, weighed."""

    view: Message
    features: Features
    terms: Terms
    window: Window | None  # The window that outweighed the opening, if one did.
    points: tuple[float, float, float, float]  # Of each `Part` but the site's.
    score: float  # Their sum.


class Assessment(NamedTuple):
    """A score with its subtotals. `Model.itemise` breaks them down further."""

    points: tuple[float, ...]  # For each `Part`, in order.
    reading: Reading  # The view that scored highest.
    adjustment: Adjustment

    @property
    def score(self) -> float:
        return sum(self.points)

    @property
    def learned(self) -> float:
        """The part of the score that a site's corrections gave."""
        return self.points[-1]


@dataclass(frozen=True, eq=False)
class Model:
    """The SVM's margin, moved to SpamAssassin's scale. Scoring changes nothing."""

    features: Recipe
    vocabulary: Vocabulary
    idf: Weights
    coefficients: Weights
    structure_mean: Floats
    structure_coefficients: Floats
    intercept: float
    window_blocks: int = 0  # The longest window that is scored. See `Features`.
    # Points taken off a window's score, since the worst of many windows is often bad by chance.
    window_handicap: float = 0.0
    # The points of score that one point of learning is worth. The nearer a model's ham lies to the
    # threshold, the more gently it must learn.
    learning_unit: float = 1.0
    id: str = ""  # A digest of the file that it was loaded from.
    training: dict[str, Any] = field(default_factory=dict)  # Counts of what it learned from.
    site: Site | None = None  # What corrections have added.

    @property
    def recipe(self) -> str:
        return self.features.name

    def with_site(self, site: Site) -> "Model":
        adapted = replace(self, site=site)
        # The table is slow to build, and does not depend on the site.
        vars(adapted)["_table"] = self._table
        return adapted

    def read(self, raw: bytes) -> Message:
        """Read as much of a message as this model scores. May raise `LimitError`."""
        return read(raw, self.features.text_chars)

    def classify(self, raw: bytes, users: Sequence[str] = ()) -> float:
        """Return a message's score: `TAG_SCORE` or more is spam. May raise `LimitError`.

        `users` are those whom the message goes to, for their personal corrections."""
        message = self.read(raw)
        return GTUBE_SCORE if message.gtube else self.assess(message, users).score

    def explain(self, raw: bytes, users: Sequence[str] = ()) -> Explanation:
        """Return the same score as `classify`, with all its parts."""
        message = self.read(raw)
        if message.gtube:
            gtube = {"test": [Feature("GTUBE test string", GTUBE_SCORE, quotes_message=False)]}
            return Explanation(GTUBE_SCORE, message.subject, message.text, gtube)
        assessment = self.assess(message, users)
        text = message.text_with(assessment.reading.view)
        return Explanation(assessment.score, message.subject, text, self.itemise(assessment))

    def assess(self, message: Message, users: Sequence[str] = ()) -> Assessment:
        """Score the message's worst view, so that innocent text in one cannot excuse another."""
        if not message.passages:
            return self._assess_view(message, users)
        return max([self._assess_view(v, users) for v in message.views()], key=attrgetter("score"))

    def _assess_view(self, view: Message, users: Sequence[str]) -> Assessment:
        reading, adjustment = self.weigh(view), _NO_ADJUSTMENT
        if self.site:
            vector = Vector.of(reading.terms, view.sender)
            adjustment = self.site.adjust(vector, reading.score, users, self.learning_unit)
        return Assessment((*reading.points, adjustment.points), reading, adjustment)

    def itemise(self, assessment: Assessment) -> dict[str, Sequence[Feature]]:
        """Name the features of each `Part`. This costs as much as many assessments."""
        _, reading, (learned, layers) = assessment
        described = self.features.describe(reading.view)
        columns, weights = self._term_points(reading.features, reading.window)
        terms = [described[key] for key in self.vocabulary.keys.take(columns).tolist()]
        split = self.vocabulary.in_text(columns)
        measures = [Term(f"structure: {name}", quotes_message=False) for name in structure.NAMES]
        baseline = [Feature("baseline", self.intercept, quotes_message=False)]
        if reading.window:
            name = "only a part of the text was scored"
            baseline.append(Feature(name, -self.window_handicap, quotes_message=False))
        parts: dict[str, Sequence[Feature]] = {
            Part.TEXT: _features(terms[:split], weights[:split]),
            Part.FRAME: _features(terms[split:], weights[split:]),
            Part.LAYOUT: _features(measures, np.array(self._structure_points(reading.features))),
            Part.BASELINE: baseline,
        }
        if learned:
            keys, values, sender, _ = self.learning_vector(reading)
            pulls = values * sum(layer.weights_of(keys) for layer in layers)
            pulls = np.append(pulls, sender_pull(layers, sender))
            terms = [described[key] for key in keys.tolist()]
            terms.append(Term(f"From {reading.view.sender.address}"))
            terms = [term._replace(name=f"learned: {term.name}") for term in terms]
            parts[Part.SITE] = _features(terms, pulls * (learned / pulls.sum()))
        return parts

    def weigh(self, view: Message) -> Reading:
        """Score one view, leaving the site out."""
        recipe, window, baseline = self.features, None, self.intercept
        features = recipe.extract(view)
        keys, _, opening, bounds = features
        terms, prior = Terms(self._table, keys.data, bounds, opening), recipe.length_prior
        if recipe.counts_repeats:
            text, frame = float(self._term_points(features, None)[1].sum()), 0.0
        else:
            text = terms.opening_weight(prior)
            frame = terms.frame_weight(prior) * recipe.frame_length
            heaviest, start, end = terms.heaviest_window(prior, self.window_blocks)
            if heaviest - self.window_handicap > text:
                text, window, baseline = heaviest, (start, end), baseline - self.window_handicap
        points = text, frame, sum(self._structure_points(features)), baseline
        return Reading(view, features, terms, window, points, sum(points))

    @cached_property
    def _table(self) -> HashTable:
        return hash_table(self.vocabulary.keys, self.idf, self.coefficients)

    def __getstate__(self) -> dict[str, Any]:
        """The table goes along, so that processes can share it."""
        return vars(self) | {"_table": self._table}

    def _term_points(self, features: Features, window: Window | None) -> tuple[Indices, Floats]:
        """The columns of the known terms, and the points of each."""
        columns, counts = self.vocabulary.count(features.select(window))
        vector = self.vocabulary.weigh(self.features, self.idf, columns, counts)
        return columns, vector * self.coefficients.take(columns)

    def _structure_points(self, features: Features) -> list[float]:
        mean, coefficients = self._structure_weights
        return [*map(mul, map(sub, features.structure, mean), coefficients)]

    @cached_property
    def _structure_weights(self) -> tuple[list[float], list[float]]:
        """For so few numbers, lists are faster than NumPy."""
        return self.structure_mean.tolist(), self.structure_coefficients.tolist()

    def learning_vector(self, reading: Reading) -> Vector:
        """What a correction is learned from. Its keys are in order."""
        vector = Vector.of(reading.terms, reading.view.sender)
        order = vector.keys.argsort()
        return vector._replace(keys=vector.keys[order], values=vector.values[order])


def _features(terms: Sequence[Term], weights: Floats) -> list[Feature]:
    """Strongest first, without those that weigh nothing."""
    found = [
        Feature(term.name, weight, term.quotes_message)
        for term, weight in zip(terms, weights.tolist(), strict=True)
        if weight
    ]
    return sorted(found, key=lambda feature: -abs(feature.weight))

"""Score a message with a trained linear model, and say why."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from filterlib.features import structure
from filterlib.features.recipe import Floats, Indices, Recipe
from filterlib.reading.message import Message, read
from filterlib.vocabulary import Vocabulary

TAG_SCORE = 5.0
GTUBE_SCORE = 1000.0


class Feature(NamedTuple):
    name: str  # May hold text from the message.
    weight: float  # In points of score. Above zero speaks for spam.


class Explanation(NamedTuple):
    score: float
    subject: str
    text: str
    features: list[Feature]  # Strongest first. They sum to the score.


class _Parts(NamedTuple):
    score: float
    view: Message
    columns: Indices
    terms: Floats
    structure: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """The SVM's margin, moved to SpamAssassin's scale. Scoring changes nothing."""

    features: Recipe
    vocabulary: Vocabulary
    idf: Floats
    coefficients: Floats
    structure_mean: Floats
    structure_coefficients: Floats
    intercept: float
    id: str = ""  # A digest of the file that it was loaded from.
    training: dict[str, Any] = field(default_factory=dict)  # Counts of what it learned from.

    @property
    def recipe(self) -> str:
        return self.features.name

    def classify(self, raw: bytes) -> float:
        """Return a message's score: `TAG_SCORE` or more is spam. May raise `LimitError`."""
        message = read(raw, self.features.text_chars)
        return GTUBE_SCORE if message.gtube else self._worst_view(message).score

    def explain(self, raw: bytes) -> Explanation:
        """Return the same score as `classify`, with all its parts."""
        message = read(raw, self.features.text_chars)
        if message.gtube:
            features = [Feature("GTUBE test string", GTUBE_SCORE)]
            return Explanation(GTUBE_SCORE, message.subject, message.text, features)
        parts = self._worst_view(message)
        names = self.features.describe(parts.view)
        keys = self.vocabulary.keys.take(parts.columns).tolist()
        labels = [names[key] for key in keys] + [f"structure: {n}" for n in structure.NAMES]
        features = list(map(Feature, labels, parts.terms.tolist() + parts.structure.tolist()))
        features.append(Feature("baseline", self.intercept))
        features.sort(key=lambda feature: -abs(feature.weight))
        text = message.text if parts.view is message else f"{message.text}\n\n{parts.view.text}"
        return Explanation(parts.score, message.subject, text, features)

    def _worst_view(self, message: Message) -> _Parts:
        """Innocent text in one alternative must not excuse the other."""
        return max(map(self._parts, message.views()), key=lambda parts: parts.score)

    def _parts(self, view: Message) -> _Parts:
        keys, measures = self.features.extract(view)
        columns, counts = self.vocabulary.count(keys)
        vector = self.vocabulary.weigh(self.features, self.idf, columns, counts)
        terms = vector * self.coefficients.take(columns)
        shape = (measures - self.structure_mean) * self.structure_coefficients
        score = float(terms.sum() + shape.sum()) + self.intercept
        return _Parts(score, view, columns, terms, shape)

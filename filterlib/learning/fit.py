"""Fit a site's weights to its corrections.

The weights depend on the corrections alone: they are the smallest that carry each corrected
message well past the threshold. So forgetting a correction leaves no trace, and a new model needs
only a new fit. Each layer is an SVM on what the model got wrong, solved by dual coordinate
descent."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from filterlib.features.recipe import Keys
from filterlib.learning import site
from filterlib.learning.rarity import rarities
from filterlib.learning.site import NO_LAYER, Layer, Site, Vector
from filterlib.model import TAG_SCORE, Feature, Model
from filterlib.reading.message import Message

# A corrected message is aimed this far past the threshold, so that similar mail crosses it too.
MARGIN_POINTS = 14.0
# The SVM's C, which limits how hard one correction can pull against all the others.
MAX_MULTIPLIER = 40.0
# What one user may spend; see `_cost`. The model flags far less ham than it misses spam.
SPAM_ALLOWANCE, HAM_ALLOWANCE = 5000, 1500
# A term that is in more corrections than this moves less with each of them. Otherwise many reports
# would pile weight on the terms that all mail shares, which look rare because a model omits them.
COMMON_FROM = 6
SWEEPS = 12

_SURE_POINTS = 6.0


class Correction(NamedTuple):
    """Someone's word that a message is spam or ham.

    A personal correction counts for mail to `user`. Other users' mail is affected only if it
    repeats the wording of reported spam from another domain.
    A correction that is not personal counts for all mail."""

    message: Message
    spam: bool
    user: str = ""
    tag_at: float = TAG_SCORE  # The threshold that the user's mail is judged by.
    personal: bool = False


class Example(NamedTuple):
    """A correction as one model sees it."""

    spam: bool
    user: str
    personal: bool
    score: float  # The model's own.
    error: float  # How far that score is on the wrong side of the threshold, in learning units.
    vector: Vector
    sender_terms: Keys | None  # Of personal spam: the terms of a message with only its From field.

    @property
    def wanted(self) -> float:
        """The pull that would satisfy it. Below zero, the model has room to spare."""
        # Spam that was caught only has to stay caught. Pushing it further would flag similar ham.
        if self.spam and self.error <= 0:
            return self.error
        return min(self.error + MARGIN_POINTS, site.MAX_RISE if self.spam else site.MAX_FALL)

    def without_sender(self) -> "Example":
        """A From field is not verified, so it may name an innocent person."""
        keys, values, _, origin = self.vector
        kept = np.ones(len(keys), bool)
        if self.sender_terms is not None:
            places = keys.searchsorted(self.sender_terms)
            is_present = places < keys.searchsorted(self.sender_terms, side="right")
            kept[places[is_present]] = False
        return self._replace(vector=Vector(keys[kept], values[kept], None, origin))


def adapt(model: Model, corrections: Iterable[Correction]) -> Model:
    """Return the model with these corrections, which are given oldest first."""
    return fit(model, [e for correction in corrections for e in examples(model, correction)])


def examples(model: Model, correction: Correction) -> list[Example]:
    """A message is scored by its worst view. So ham must pass in all, and spam fail in one."""
    message, spam, user, tag_at, personal = correction
    readings = [*map(model.weigh, message.views())]
    if spam:
        readings = [max(readings, key=lambda reading: reading.score)]
    found = []
    for reading in readings:
        score, sender_terms = reading.score, None
        error = min(tag_at, site.CEILING_SCORE) - score if spam else score - tag_at
        error /= model.learning_unit
        if spam and personal:
            sender_terms = model.features.extract(Message(sender=message.sender)).select()
        vector = model.learning_vector(reading)
        found.append(Example(spam, user, personal, score, error, vector, sender_terms))
    return found


def within_allowance(given: Sequence[Example]) -> list[bool]:
    """Say which examples count. They are given oldest first.

    A user's allowance is spent on the model's mistakes first, and among those on the newest."""
    spent: Counter[tuple[str, bool]] = Counter()
    counts = [False] * len(given)
    for at in sorted(range(len(given)), key=lambda at: (given[at].error < 0, -at)):
        example = given[at]
        allowance = SPAM_ALLOWANCE if example.spam else HAM_ALLOWANCE
        if spent[example.user, example.spam] + (cost := _cost(example)) <= allowance:
            spent[example.user, example.spam] += cost
            counts[at] = True
    return counts


def _cost(example: Example) -> int:
    """A near miss is cheap. Contradicting a confident model is usually wrong, and costs more."""
    error = min(max(example.error, 0.0), site.MAX_RISE)
    # It costs still more where a wrong report would flag good mail.
    surcharge = max(error / _SURE_POINTS, 1.0) if example.spam else 1.0
    return math.ceil(max(example.wanted, 0.0) + surcharge * error**2)


def fit(model: Model, given: Sequence[Example]) -> Model:
    """Add these examples, given oldest first, to whatever the model has learned already."""
    used = [e for e, counts in zip(given, within_allowance(given), strict=True) if counts]
    if not (model.site or any(example.wanted > 0 for example in used)):
        return model
    # The order in which corrections arrived must not change the result.
    used.sort(key=lambda e: (e.score, e.spam, e.vector.sender or 0))
    before = model.site or Site()
    shared = _extended(before.shared, [e for e in used if not e.personal])
    spam_reports = [e.without_sender() for e in used if e.personal and e.spam]
    origins: dict[int | None, float] = {e.vector.origin: 0.0 for e in spam_reports}
    reported = _extended(before.reported, spam_reports).plus(Layer(senders=origins))
    by_user = defaultdict(list)
    for example in used:
        if example.personal:
            by_user[site.user_key(example.user)].append(example)
    personal = dict(before.personal)
    for user, own in by_user.items():
        personal[user] = _extended(personal.get(user, NO_LAYER), own, shared)
    return model.with_site(Site(shared, reported, personal))


def _extended(layer: Layer, used: Sequence[Example], beneath: Layer = NO_LAYER) -> Layer:
    """Add to `layer` what these examples still need, given the pull of it and of `beneath`."""
    # Mail that the model had right needs no weights, unless earlier learning has moved it.
    has_learned = len(layer.keys) or len(beneath.keys)
    if not any(has_learned or example.wanted > 0 for example in used):
        return layer
    vectors = [example.vector for example in used]
    keys, places = np.unique(np.concatenate([v.keys for v in vectors]), return_inverse=True)
    bounds = pairwise(accumulate((len(vector.keys) for vector in vectors), initial=0))
    columns = [places[start:end] for start, end in bounds]
    holding = np.zeros(len(keys))
    for example, held in zip(used, columns, strict=True):
        holding[held] += example.wanted > 0
    damping = COMMON_FROM / np.maximum(holding, COMMON_FROM)
    moves = [v.values * damping.take(held) for v, held in zip(vectors, columns, strict=True)]

    first_weights = (layer.weights_of(keys) + beneath.weights_of(keys)).astype(np.float64)
    first_senders = {v.sender: site.sender_pull((layer, beneath), v.sender) for v in vectors}
    weights, senders = first_weights.copy(), first_senders.copy()
    multipliers = [0.0] * len(used)
    for _ in range(SWEEPS):
        for at, example in enumerate(used):
            _, values, sender, _ = example.vector
            sign = 1.0 if example.spam else -1.0
            share = 0.0 if sender is None else site.SENDER_SHARE
            pull = weights.take(columns[at]).dot(values) + site.capped_sender(senders[sender])
            short = example.wanted + site.NOISE_POINTS - sign * pull
            length = values.dot(moves[at]) + share or 1.0
            step = min(max(multipliers[at] + short / length, 0.0), MAX_MULTIPLIER) - multipliers[at]
            if step:
                multipliers[at] += step
                weights[columns[at]] += sign * step * moves[at]
                senders[sender] += sign * step * share

    gains = weights - first_weights
    moved = np.abs(gains) > 1e-9
    sender_gains = {
        sender: gain
        for sender, weight in senders.items()
        if (gain := site.capped_sender(weight) - first_senders[sender])
    }
    return layer.plus(Layer(keys[moved], gains[moved].astype(np.float32), sender_gains))


def strongest(model: Model, messages: Iterable[Message], each_side: int) -> list[Feature]:
    """The terms that weigh most for spam and for ham in any layer, as `messages` spell them."""
    if not model.site:
        return []
    layers = [model.site.shared, model.site.reported, *model.site.personal.values()]
    keys = np.concatenate([layer.keys for layer in layers])
    idf = np.zeros(len(keys), np.float32)
    columns, known = model.vocabulary.find(keys)
    idf[known] = model.idf.take(columns)
    weights = np.concatenate([layer.weights for layer in layers]) * rarities(idf.data)
    wanted: dict[int, float] = {}
    for sign in 1, -1:
        side: dict[int, float] = {}
        for at in np.argsort(-sign * weights, kind="stable"):
            if len(side) == each_side or sign * weights[at] <= 0:
                break
            side.setdefault(int(keys[at]), float(weights[at]))
        wanted |= side
    names: dict[int, str] = {}
    for view in (view for message in messages for view in message.views()):
        described = model.features.describe(view)
        names |= {key: described[key].name for key in wanted.keys() & described}
    found = [Feature(names[key], weight) for key, weight in wanted.items() if key in names]
    return sorted(found, key=lambda feature: -feature.weight)

"""Fit a site's weights to its corrections.

The weights are a function of the corrections alone: the smallest that carry each corrected
message well past the threshold. So forgetting one leaves no trace, and a new model needs only a
new fit. This is an SVM on what the model got wrong, solved by dual coordinate descent."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from filterlib.features.recipe import FRAME_BIT, Floats, Keys
from filterlib.learning import site
from filterlib.model import TAG_SCORE, Feature, Model
from filterlib.reading.message import Message
from filterlib.vocabulary import Vocabulary, distinct

# How far past the threshold a corrected message is aimed, so that its like crosses too.
MARGIN_POINTS = 14.0
# The SVM's C: the most that one correction can pull against all others.
MOST_PULL = 40.0
# What one user may spend; see `_cost`. The model flags far less ham than it misses spam.
SPAM_ALLOWANCE, HAM_ALLOWANCE = 5000, 1500
# The most that an address alone can pull, since one may be shared or forged.
SENDER_RISE, SENDER_FALL = 4.0, 10.0
# A term in more corrections than this moves that much less with each. Without it, a crowd of
# reports piles weight on what all mail shares: a model leaves such terms out, so they look rare.
COMMON_FROM = 6
SWEEPS = 12

_SURE_POINTS = 6.0


class Correction(NamedTuple):
    message: Message
    spam: bool
    user: str = ""
    tag_at: float = TAG_SCORE  # The threshold that the user's mail is judged by.


class Example(NamedTuple):
    """A correction as one model sees it."""

    spam: bool
    user: str
    score: float  # The model's own.
    error: float  # How far on the wrong side of the threshold that is.
    keys: Keys
    values: Floats
    sender: int | None

    @property
    def wanted(self) -> float:
        """The pull that would satisfy it. Below zero, the model has room to spare."""
        # Spam that was caught need only stay so. Pushing all of it further flags its look-alikes.
        if self.spam and self.error <= 0:
            return self.error
        return min(self.error + MARGIN_POINTS, site.MOST_RISE if self.spam else site.MOST_FALL)


def adapt(model: Model, corrections: Iterable[Correction]) -> Model:
    """Return the model as these corrections, oldest first, leave it."""
    return fit(model, [e for correction in corrections for e in examples(model, correction)])


def examples(model: Model, correction: Correction) -> list[Example]:
    """A message is scored by its worst view. So ham must pass in each, and spam fail in one."""
    _, spam, user, tag_at = correction
    found = []
    for view in correction.message.views():
        reading = model.weigh(view)
        keys = reading.keys
        values = np.full(len(keys), site.UNKNOWN_RARITY)
        known = keys.searchsorted(model.vocabulary.keys.take(reading.columns))
        values[known] = site.rarity(model.idf.take(reading.columns))
        split = keys.searchsorted(np.uint64(FRAME_BIT))
        text, frame = values[:split], values[split:]
        scale = site.scales(text.dot(text), frame.dot(frame))
        text *= scale.text
        frame *= scale.frame
        sender = site.sender_key(view.sender)
        score = reading.score
        error = min(tag_at, site.CEILING_SCORE) - score if spam else score - tag_at
        found.append(Example(spam, user, score, error, keys, values, sender))
    return [max(found, key=lambda example: example.score)] if spam else found


def within_allowance(given: Sequence[Example]) -> list[bool]:
    """Which of these, oldest first, count. A user's allowance goes to mistakes, newest first."""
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
    """A near miss is cheap. Contradicting a model that was sure is dear, being usually wrong."""
    error = min(max(example.error, 0.0), site.MOST_RISE)
    # Dearer still where being wrong would flag good mail.
    surcharge = max(error / _SURE_POINTS, 1.0) if example.spam else 1.0
    return math.ceil(max(example.wanted, 0.0) + surcharge * error**2)


def fit(model: Model, given: Sequence[Example]) -> Model:
    """Replace whatever site the model had with the one that these examples, oldest first, give."""
    used = [e for e, counts in zip(given, within_allowance(given), strict=True) if counts]
    if not any(example.wanted > 0 for example in used):
        return model
    used.sort(key=lambda e: (e.score, e.spam, e.sender or 0))  # The order of arrival is no input.
    keys, places = np.unique(np.concatenate([e.keys for e in used]), return_inverse=True)
    bounds = pairwise(accumulate((len(example.keys) for example in used), initial=0))
    columns = [places[start:end] for start, end in bounds]
    holding = np.zeros(len(keys))
    for example, held in zip(used, columns, strict=True):
        holding[held] += example.wanted > 0
    damping = COMMON_FROM / np.maximum(holding, COMMON_FROM)
    moves = [e.values * damping.take(held) for e, held in zip(used, columns, strict=True)]
    weights = np.zeros(len(keys))
    senders: dict[int | None, float] = {example.sender: 0.0 for example in used}
    pulls = [0.0] * len(used)
    for _ in range(SWEEPS):
        for at, example in enumerate(used):
            sign = 1.0 if example.spam else -1.0
            share = 0.0 if example.sender is None else site.SENDER_SHARE
            has = weights.take(columns[at]).dot(example.values) + _capped(senders[example.sender])
            short = example.wanted + site.NOISE_POINTS - sign * has
            length = example.values.dot(moves[at]) + share or 1.0
            step = min(max(pulls[at] + short / length, 0.0), MOST_PULL) - pulls[at]
            if step:
                pulls[at] += step
                weights[columns[at]] += sign * step * moves[at]
                senders[example.sender] += sign * step * share
    moved = np.abs(weights) > 1e-9
    named = {key: _capped(weight) for key, weight in senders.items() if key is not None and weight}
    return _with_site(model, keys[moved], weights[moved], named)


def _capped(sender_weight: float) -> float:
    return float(min(max(sender_weight, -SENDER_FALL), SENDER_RISE))


def _with_site(model: Model, keys: Keys, weights: Floats, senders: dict[int, float]) -> Model:
    """New terms join the vocabulary, so a scan still looks each term up once. With an idf of
    zero they leave the model's own score as it was."""
    merged, _ = distinct(np.concatenate([model.vocabulary.keys, keys]))
    own, taught = merged.searchsorted(model.vocabulary.keys), merged.searchsorted(keys)
    idf, coefficients, site_weights = np.zeros((3, len(merged)))
    idf[own], coefficients[own] = model.idf, model.coefficients
    site_weights[taught] = weights * site.rarity(idf.take(taught))
    return replace(
        model,
        vocabulary=Vocabulary(merged),
        idf=idf,
        coefficients=coefficients,
        site=site.Site(idf, site_weights, senders),
    )


def strongest(model: Model, messages: Iterable[Message], each_side: int) -> list[Feature]:
    """The terms that the site weighs most for spam and for ham, as `messages` spell them."""
    if not model.site:
        return []
    weights = model.site.weights
    order = np.argsort(-weights, kind="stable")
    spam, ham = order[:each_side], order[-each_side:]
    columns = np.concatenate([spam[weights[spam] > 0], ham[weights[ham] < 0]])
    wanted = dict(zip(model.vocabulary.keys[columns].tolist(), weights[columns], strict=True))
    names: dict[int, str] = {}
    for view in (view for message in messages for view in message.views()):
        described = model.features.describe(view)
        names |= {key: described[key] for key in wanted.keys() & described}
    return [Feature(names[key], float(weight)) for key, weight in wanted.items() if key in names]

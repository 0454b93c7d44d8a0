"""What a site has taught a model, and how far that moves one score.

The site sees a message as three vectors of fixed length: its text, its frame and its From
address. Rare terms make up nearly all of the first two, so a correction reaches the mail that
shares its wording, and little else."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from filterlib.features.recipe import FRAME_BIT, Floats, Indices, Keys, key_of
from filterlib.reading.headers import Address

# The three vectors' squared lengths.
TEXT_SHARE, FRAME_SHARE, SENDER_SHARE = 3 / 7, 2 / 7, 2 / 7
# A term that the model never saw counts as much as a rare one that it did.
UNKNOWN_RARITY = 6.0
# Added to a squared length, so that a few common words make a short vector.
LENGTH_PRIOR = 50.0

# Any two messages have something in common. This many points of it move nothing.
NOISE_POINTS = 1.0
MOST_RISE, MOST_FALL = 20.0, 30.0
# Short of 10.0, from which a mail server that only sees the number may refuse mail.
CEILING_SCORE = 9.0

_FRAME_BIT = np.uint64(FRAME_BIT)


class Scales(NamedTuple):
    """What brings the rarities of one message's terms to their vector's length."""

    text: float
    frame: float


def rarity(idf: Floats) -> Floats:
    """An idf of zero marks a term that the model never saw."""
    return np.where(idf > 0, idf**3, UNKNOWN_RARITY)


def scales(text_squares: float, frame_squares: float) -> Scales:
    return Scales(
        math.sqrt(TEXT_SHARE / (text_squares + LENGTH_PRIOR)),
        math.sqrt(FRAME_SHARE / (frame_squares + LENGTH_PRIOR)),
    )


def sender_key(sender: Address) -> int | None:
    return key_of(f"From: {sender.local}@{sender.domain}") if sender.domain else None


def shift(pull: float, score: float) -> float:
    """The points that a pull adds to the model's own score."""
    if pull < 0:
        return max(min(pull + NOISE_POINTS, 0.0), -MOST_FALL)
    return max(min(pull - NOISE_POINTS, MOST_RISE, CEILING_SCORE - score), 0.0)


class Site:
    """A weight for each of a model's terms, and one for each sender that was corrected."""

    def __init__(self, idf: Floats, weights: Floats, senders: Mapping[int, float]) -> None:
        # A scan sums two numbers for each term. As one complex number they take one pass.
        self._table = np.empty(len(idf), np.complex64)
        self._table.real = weights
        self._table.imag = rarity(idf) ** 2 - UNKNOWN_RARITY**2
        self.senders: Mapping[int | None, float] = dict(senders.items())

    @property
    def weights(self) -> Floats:
        return self._table.real.astype(np.float64)

    def pull(
        self, keys: Keys, columns: Indices, split: int, sender: Address
    ) -> tuple[float, Scales]:
        """`keys` are a message's distinct terms, in order. `columns` are those of them that are
        in the vocabulary, the first `split` of which belong to the text."""
        rows = self._table.take(columns)
        text, frame = complex(np.add.reduce(rows[:split])), complex(np.add.reduce(rows[split:]))
        in_text = int(keys.searchsorted(_FRAME_BIT))
        scale = scales(
            text.imag + in_text * UNKNOWN_RARITY**2,
            frame.imag + (len(keys) - in_text) * UNKNOWN_RARITY**2,
        )
        return text.real * scale.text + frame.real * scale.frame + self.of_sender(sender), scale

    def of_sender(self, sender: Address) -> float:
        return self.senders.get(sender_key(sender), 0.0)

    def of_terms(self, columns: Indices, split: int, scale: Scales) -> Floats:
        """Each term's part in `pull`."""
        parts = self._table.take(columns).real.astype(np.float64)
        parts[:split] *= scale.text
        parts[split:] *= scale.frame
        return parts

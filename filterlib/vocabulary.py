"""Look terms up, and weight them by tf-idf."""

import math

import numpy as np

from filterlib.features.recipe import FRAME_BIT, Floats, Indices, Keys, Recipe, Weights


def distinct(keys: Keys) -> tuple[Keys, Indices]:
    """Return the keys in order, each once, and how often each occurs."""
    keys = keys.copy()
    keys.sort()
    is_first = np.empty(len(keys) + 1, bool)
    is_first[0] = is_first[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:-1])
    firsts = is_first.nonzero()[0]
    return keys.take(firsts[:-1]), firsts[1:] - firsts[:-1]


class Vocabulary:
    """Sorted keys. A term's column is its place among them."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys
        self._first_of_frame = int(keys.searchsorted(np.uint64(FRAME_BIT)))

    def count(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and how often each occurs."""
        keys, counts = distinct(keys)
        columns, known = self.find(keys)
        return columns, counts.take(known)

    def find(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and their places in `keys`."""
        columns = self.keys.searchsorted(keys)
        known = (self.keys.take(columns, mode="clip") == keys).nonzero()[0]
        return columns.take(known), known

    def in_text(self, columns: Indices) -> int:
        """How many of these columns, which are in order, belong to the text and not the frame."""
        return int(columns.searchsorted(self._first_of_frame))

    def weigh(self, recipe: Recipe, idf: Weights, columns: Indices, counts: Indices) -> Floats:
        """One message's vector: tf times idf, its text scaled to length 1.

        `weighing.Terms` gives this vector's product with the coefficients, without building it."""
        values = idf.take(columns).astype(np.float64)
        if recipe.counts_repeats:
            values *= counts
        split = self.in_text(columns)
        for part, length in (values[:split], 1.0), (values[split:], recipe.frame_length):
            part *= length / (math.sqrt(part.dot(part) + recipe.length_prior) or 1.0)
        return values

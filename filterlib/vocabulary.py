"""Look terms up, and weight them by tf-idf."""

import math

import numpy as np

from filterlib.features.recipe import Floats, Indices, Keys, Recipe


class Vocabulary:
    """Sorted keys. A term's column is its place among them."""

    def __init__(self, keys: Keys) -> None:
        self.keys = keys

    def count(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and how often each occurs."""
        keys = np.sort(keys)
        is_first = np.ones(len(keys) + 1, bool)
        np.not_equal(keys[1:], keys[:-1], out=is_first[1:-1])
        firsts = is_first.nonzero()[0]
        keys = keys.take(firsts[:-1])
        columns = self.keys.searchsorted(keys)
        known = (self.keys.take(columns, mode="clip") == keys).nonzero()[0]
        return columns.take(known), (firsts[1:] - firsts[:-1]).take(known)


def weigh(recipe: Recipe, counts: Indices, idf: Floats) -> Floats:
    """One message's vector: tf times idf, scaled to length 1."""
    values = counts * idf if recipe.counts_repeats else idf
    return values / (math.sqrt(values.dot(values) + recipe.length_prior) or 1.0)

"""Look terms up, and weight them by tf-idf."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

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
        self.keys, self._shift = keys, np.uint64(64 - len(keys).bit_length())
        self._first_of_frame = int(keys.searchsorted(np.uint64(FRAME_BIT)))

    @cached_property
    def _first_with_top(self) -> NDArray[np.int32]:
        """Keys are spread evenly, so their top bits lead to within a step or two of their place."""
        tops = (self.keys >> self._shift).astype(np.int32)
        gaps = np.diff(tops, prepend=-1, append=(1 << len(self.keys).bit_length()) - 1)
        return np.repeat(np.arange(len(self.keys) + 1, dtype=np.int32), gaps)

    def count(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and how often each occurs."""
        keys, counts = distinct(keys)
        columns, known = self.find(keys)
        return columns, counts.take(known)

    def find(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and their places in `keys`."""
        if not len(self.keys):
            return np.empty(0, np.intp), np.empty(0, np.intp)
        columns = self._first_with_top.take((keys >> self._shift).view(np.intp)).astype(np.intp)
        reachable = np.minimum(keys, self.keys[-1])
        while np.count_nonzero(short := self.keys.take(columns, mode="clip") < reachable):
            columns += short
        known = (self.keys.take(columns, mode="clip") == keys).nonzero()[0]
        return columns.take(known), known

    def in_text(self, columns: Indices) -> int:
        """How many of these columns, which are in order, belong to the text and not the frame."""
        return int(columns.searchsorted(self._first_of_frame))

    def weigh(
        self,
        recipe: Recipe,
        idf: Weights,
        columns: Indices,
        counts: Indices,
        rows: Indices | int = 0,
    ) -> Floats:
        """A message's vector: tf times idf, its text scaled to length 1.

        To weigh many messages at once, let `rows` say which of them each column belongs to.
        `weighing.Terms` gives a vector's product with the coefficients, without building it."""
        values = idf.take(columns).astype(np.float64, copy=False)
        if recipe.counts_repeats:
            values *= counts
        parts = 2 * rows + (columns >= self._first_of_frame)  # A text, then its frame.
        lengths = np.sqrt(np.bincount(parts, values * values) + recipe.length_prior)
        factors = 1 / np.where(lengths > 0, lengths, 1.0)
        factors[1::2] *= recipe.frame_length
        values *= factors.take(parts)
        return values

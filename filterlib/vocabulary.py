"""Look terms up, and weight them by tf-idf."""

import math
from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filterlib.features.recipe import FRAME_BIT, Floats, Indices, Keys, Recipe, Weights

_ONE_COLUMN = array("i", [0])


def distinct(keys: Keys) -> tuple[Keys, Indices]:
    """Return the keys in order, each once, and how often each occurs."""
    keys = keys.copy()
    keys.sort()
    is_first = np.empty(len(keys) + 1, bool)
    is_first[0] = is_first[-1] = True
    np.not_equal(keys[1:], keys[:-1], out=is_first[1:-1])
    firsts = is_first.nonzero()[0]
    return keys.take(firsts[:-1]), firsts[1:] - firsts[:-1]


def _index(keys: Keys) -> tuple[Keys, NDArray[np.int32]]:
    """The keys with a greatest one after them, and the first column for each value of top bits."""
    bits = max(len(keys).bit_length(), 1)
    tops = (keys >> np.uint64(64 - bits)).astype(np.int32)
    gaps = np.diff(tops, prepend=-1, append=(1 << bits) - 1)
    first_with_top = np.repeat(np.arange(len(keys) + 1, dtype=np.int32), gaps)
    return np.append(keys, np.uint64(2**64 - 1)), first_with_top


class Vocabulary:
    """Sorted keys. A term's column is its place among them."""

    def __init__(self, keys: Keys) -> None:
        self.__setstate__(_index(keys))

    def __reduce__(self) -> tuple[Any, ...]:
        """The index goes along, so that processes can share it."""
        return Vocabulary, (self.keys[:0],), self._arrays

    def __setstate__(self, arrays: tuple[Keys, NDArray[np.int32]]) -> None:
        self._arrays, self.keys = arrays, arrays[0][:-1]
        self._keys_and_end: Any = arrays[0].data
        self._first_with_top: Any = arrays[1].data
        self._shift = 65 - len(arrays[1]).bit_length()
        self._first_of_frame = int(self.keys.searchsorted(np.uint64(FRAME_BIT)))

    def locate(self, wanted: memoryview) -> "array[int]":
        """The column of each key, or -1 if it is not known.

        Keys are spread evenly, so their top bits lead to within a step or two of their place. The
        first two loops have no branch, so the processor waits for many reads of memory at once."""
        keys, first_with_top, shift = self._keys_and_end, self._first_with_top, self._shift
        count, end = len(wanted), len(keys) - 1
        result = columns = _ONE_COLUMN * count
        for at in range(count):
            columns[at] = first_with_top[wanted[at] >> shift]
        for at in range(count):
            columns[at] += keys[columns[at]] < wanted[at]
        for at in range(count):
            column, key = columns[at], wanted[at]
            column += keys[column] < key
            while keys[column] < key:
                column += 1
            columns[at] = (column + 1) * ((keys[column] == key) & (column < end)) - 1
        return result

    def count(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and how often each occurs."""
        keys, counts = distinct(keys)
        columns, known = self.find(keys)
        return columns, counts.take(known)

    def find(self, keys: Keys) -> tuple[Indices, Indices]:
        """Return the columns of the known terms among `keys`, and their places in `keys`."""
        columns = np.frombuffer(self.locate(np.ascontiguousarray(keys).data), np.int32)
        known = (columns >= 0).nonzero()[0]
        return columns.take(known).astype(np.intp), known

    def in_text(self, columns: Indices) -> int:
        """How many of these columns, which are in order, belong to the text and not the frame."""
        return int(columns.searchsorted(self._first_of_frame))

    def weigh(self, recipe: Recipe, idf: Weights, columns: Indices, counts: Indices) -> Floats:
        """One message's vector: tf times idf, its text scaled to length 1.

        `Weigher` gives this vector's product with the coefficients, without building it."""
        values = idf.take(columns).astype(np.float64)
        if recipe.counts_repeats:
            values *= counts
        split = self.in_text(columns)
        for part, length in (values[:split], 1.0), (values[split:], recipe.frame_length):
            part *= length / (math.sqrt(part.dot(part) + recipe.length_prior) or 1.0)
        return values

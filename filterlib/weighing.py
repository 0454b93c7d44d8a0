"""Look a message's terms up and weigh them, for its opening and all its windows at once.

A text's weight is the dot product of the model's coefficients with the idf of each distinct term,
divided by the length of that vector. A window is a run of consecutive blocks. A term counts in
those windows that hold this occurrence of it but not the one before, so one pass serves them all.

The build compiles this file with the C types in `weighing.pxd`. It also runs as it is.
"""

import random
from array import array
from collections.abc import Sequence
from math import inf
from typing import Any

from filterlib.features.recipe import FRAME_BIT
from filterlib.hashtable import HashTable

_NONE, _ONE_KEY, _ONE_FLOAT = array("i", [-1]), array("Q", [0]), array("d", [0.0])
_NEVER = 0x3FFFFFFF  # As the number of blocks since a term last occurred.
_FRAME_BIT, _MASK = FRAME_BIT, 0xFFFFFFFFFFFFFFFF
# A sender who knew it could choose words whose keys all fall in one slot.
_SECRET_MULTIPLIER = random.SystemRandom().getrandbits(64) | 1


class Terms:
    """A message's distinct terms, in the order in which they first occur.

    Those of the frame come first and end at `frame_end`. The Subject's words end at `subject_end`,
    and the opening's at `opening_end`. `weights` holds the idf and the coefficient of each."""

    def __init__(self, table: HashTable, keys: Any, bounds: Sequence[int], opening: int) -> None:
        """`keys`, `bounds` and `opening` are as in `Features`, but `keys` is a memoryview."""
        self._collect(keys, bounds, opening)
        self.weights = table.look_up(self.keys)

    def _collect(self, keys: Any, bounds: Sequence[int], opening: int) -> None:
        size, bits = len(keys), 1
        while size >> bits:
            bits += 1
        result = distinct = _ONE_KEY * size
        # A hash table of the terms' numbers, and for each term the last block that had it.
        numbers, last_block, mask = _NONE * (1 << bits), _NONE * size, (1 << bits) - 1
        # For each block's distinct terms: the number, then how many blocks back it last occurred.
        self._occurrences = _NONE * (2 * size)
        self._ends = _NONE * len(bounds)  # The number of those pairs up to each block's end.
        occurrences, multiplier = self._occurrences, _SECRET_MULTIPLIER
        count = listed = start = frame_end = opening_end = 0
        for block in range(len(bounds)):
            end = bounds[block]
            for at in range(start, end):
                key = keys[at]
                if not key:
                    continue
                slot = (key * multiplier & _MASK) >> (64 - bits)
                number = numbers[slot]
                while number >= 0 and distinct[number] != key:
                    slot = slot + 1 & mask
                    number = numbers[slot]
                if number < 0:
                    numbers[slot] = number = count
                    distinct[count], gap = key, _NEVER
                    count += 1
                    frame_end += key >= _FRAME_BIT
                    opening_end += at < opening
                else:
                    gap = block - last_block[number]
                # The Subject's words are in every window, so no block repeats them.
                last_block[number] = block if block and gap >= 0 else _NEVER
                occurrences[2 * listed], occurrences[2 * listed + 1] = number, gap
                listed += gap > 0
            if not block:
                self.subject_end, listed = count, 0
            self._ends[block], start = listed, end
        self.keys, self.frame_end, self.opening_end = result[:count], frame_end, opening_end

    def frame_weight(self, prior: float) -> float:
        return self._weight(0, self.frame_end, prior)

    def opening_weight(self, prior: float) -> float:
        return self._weight(self.frame_end, self.opening_end, prior)

    def _weight(self, start: int, end: int, prior: float) -> float:
        dot, square = self._sums(start, end)
        return float(dot / (square + prior) ** 0.5)

    def _sums(self, start: int, end: int) -> tuple[float, float]:
        """The dot product and the squared length for these terms."""
        weights, dot, square = self.weights, 0.0, 0.0
        for number in range(start, end):
            idf = weights[2 * number]
            dot += idf * weights[2 * number + 1]
            square += idf * idf
        return dot, square

    def heaviest_window(self, prior: float, max_blocks: int) -> tuple[float, int, int]:
        """Its weight, and the indices in `bounds` of its start and end."""
        weights, occurrences, ends = self.weights, self._occurrences, self._ends
        subject_dot, subject_square = self._sums(self.frame_end, self.subject_end)
        # Sums of products and of squares. `new_` holds the current block's, by how many blocks
        # back the term last occurred. `window_` holds each window's, by its first block.
        new_dots, new_squares = _ONE_FLOAT * (max_blocks + 1), _ONE_FLOAT * (max_blocks + 1)
        blocks = len(ends)
        window_dots, window_squares = _ONE_FLOAT * blocks, _ONE_FLOAT * blocks
        best, best_start, best_end = -inf, 0, 0
        for block in range(1, blocks):
            reach = min(max_blocks, block)
            start, end = ends[block - 1], ends[block]
            for at in range(start, end):
                number, gap = occurrences[2 * at], occurrences[2 * at + 1]
                gap = min(gap, reach)
                idf = weights[2 * number]
                new_dots[gap] += idf * weights[2 * number + 1]
                new_squares[gap] += idf * idf
            dot = square = 0.0
            for first in range(block + 1 - reach, block + 1):
                gap = block + 1 - first
                dot += new_dots[gap]
                square += new_squares[gap]
                new_dots[gap] = new_squares[gap] = 0.0
                window_dots[first] = value = window_dots[first] + dot
                window_squares[first] = length = window_squares[first] + square
                # Signed squares rank the windows alike, and save a root for each.
                value += subject_dot
                value *= abs(value) / (length + subject_square + prior)
                if value > best:
                    best, best_start, best_end = value, first - 1, block
        return best**0.5 if best > 0 else -((-best) ** 0.5), best_start, best_end

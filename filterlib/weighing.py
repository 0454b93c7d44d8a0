"""Weigh a message's terms, for its opening and all its windows at once.

A text's weight is the dot product of the model's coefficients with the idf of each distinct term,
divided by the length of that vector. A window is a run of consecutive blocks. A term counts in
those windows that hold this occurrence of it but not the one before, so one pass serves them all.

The build compiles this file with the C types in `weighing.pxd`. It also runs as it is.
"""

from array import array
from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np

from filterlib.features.recipe import FRAME_BIT, Weights
from filterlib.vocabulary import Vocabulary

_NONE, _ONE_FLOAT = array("i", [-1]), array("d", [0.0])
_ONE_WEIGHT = array("f", [0.0])
_EVERY_BLOCK = 0x7FFFFFFF
_FRAME_BIT = FRAME_BIT


class Weigher:
    def __init__(self, vocabulary: Vocabulary, idf: Weights, coefficients: Weights) -> None:
        self.vocabulary = vocabulary
        self.idf: Any = np.ascontiguousarray(idf, np.float32).data
        self.coefficients: Any = np.ascontiguousarray(coefficients, np.float32).data

    def weigh(
        self, terms: memoryview, bounds: Sequence[int], opening: int, prior: float, max_blocks: int
    ) -> tuple[float, float, float, int, int]:
        """`terms`, `bounds` and `opening` are as in `Features`.

        Return the weight of the frame, of the opening, and of the heaviest window, followed by the
        indices in `bounds` of that window's start and end."""
        idf, coefficients = self.idf, self.coefficients
        columns = self.vocabulary.locate(terms)
        # As in `locate`, a loop without a branch does the reads that miss the processor's caches.
        weights, known = _ONE_WEIGHT * (2 * len(terms)), 0
        for at in range(len(terms)):
            column = columns[at]
            known += column >= 0
            column += column < 0
            weights[2 * at], weights[2 * at + 1] = idf[column], coefficients[column]
        # A hash table of the columns found so far, and the last block that had each.
        mask = 1
        while mask < 2 * known:
            mask = 2 * mask + 1
        seen, last_block = _NONE * (mask + 1), _NONE * (mask + 1)
        # Sums of products and of squares. `new_` holds the current block's, by how many blocks
        # back the term last occurred. `window_` holds each window's, by its first block.
        new_dots, new_squares = _ONE_FLOAT * (max_blocks + 1), _ONE_FLOAT * (max_blocks + 1)
        window_dots, window_squares = _ONE_FLOAT * len(bounds), _ONE_FLOAT * len(bounds)
        frame_dot = frame_square = opening_dot = opening_square = 0.0
        shared_dot = shared_square = 0.0
        best, best_start, best_end, start = -inf, 0, 0, 0
        for block in range(len(bounds)):
            end, reach = bounds[block], min(max_blocks, block)
            for at in range(start, end):
                column = columns[at]
                if column < 0:
                    continue
                slot = column & mask
                other = seen[slot]
                while other != column and other >= 0:
                    slot = slot + 1 & mask
                    other = seen[slot]
                if other < 0:
                    seen[slot], gap = column, _EVERY_BLOCK
                elif (gap := block - last_block[slot]) <= 0:
                    continue
                last_block[slot] = block if block else _EVERY_BLOCK
                value = weights[2 * at]
                dot, square = value * weights[2 * at + 1], value * value
                if terms[at] >= _FRAME_BIT:
                    frame_dot += dot
                    frame_square += square
                    continue
                if gap == _EVERY_BLOCK and at < opening:
                    opening_dot += dot
                    opening_square += square
                if gap > reach:
                    gap = reach
                new_dots[gap] += dot
                new_squares[gap] += square
            start = end
            if not block:  # The Subject's words are in every window.
                shared_dot, shared_square = opening_dot, opening_square
            dot = square = 0.0
            for gap in range(reach, 0, -1):
                dot += new_dots[gap]
                square += new_squares[gap]
                new_dots[gap] = new_squares[gap] = 0.0
                first = block + 1 - gap
                window_dots[first] = value = window_dots[first] + dot
                window_squares[first] = length = window_squares[first] + square
                # Signed squares rank the windows alike, and save a root for each.
                value += shared_dot
                value *= abs(value) / (length + shared_square + prior)
                if value > best:
                    best, best_start, best_end = value, first - 1, block
        frame = frame_dot / (frame_square + prior) ** 0.5
        best = best**0.5 if best > 0 else -((-best) ** 0.5)
        return frame, opening_dot / (opening_square + prior) ** 0.5, best, best_start, best_end

"""Weigh a message's terms for learning, so that the rare ones dominate."""

from array import array
from typing import Any

# A term that the model never saw counts as much as a rare one that it did see.
UNKNOWN_RARITY = 6.0
# This is added to the squared length before normalising, so that a message of a few common words
# gets a short vector.
LENGTH_PRIOR = 50.0

_ONE_FLOAT = array("d", [0.0])


def rarities(idf: Any) -> "array[float]":
    """`idf` is a memoryview of 32-bit floats. Zero marks a term that the model never saw."""
    result = values = _ONE_FLOAT * len(idf)
    for at in range(len(idf)):
        one = idf[at]
        values[at] = one * one * one + (one <= 0) * UNKNOWN_RARITY
    return result


def normalise(values: "array[float]", start: int, end: int, squared_length: float) -> None:
    total = LENGTH_PRIOR
    for at in range(start, end):
        total += values[at] * values[at]
    factor = (squared_length / total) ** 0.5
    for at in range(start, end):
        values[at] *= factor

"""Cut text into tokens and hash them all at once.

Each character is folded to its plain form through a table. A token is a run of letters and
digits, a run of symbols, or one Han character. Its key is a polynomial hash, summed
for all tokens in one call, so no Python code runs per token.
"""

from importlib import resources
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterlib.features.kinds import CODE_POINTS, Kind
from filterlib.features.recipe import Indices, Keys

MOST_CHARS = 8_192  # Above the sum of the default recipe's fields.
_BASE = 0x9E3779B97F4A7C15


def _load_folding() -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
    with (resources.files(__package__) / "folding.npz").open("rb") as file, np.load(file) as data:
        return (data["shift"] + np.arange(CODE_POINTS)).astype(np.uint32), data["kind"]


def _powers(base: int) -> Keys:
    return np.full(MOST_CHARS + 1, base, np.uint64).cumprod(dtype=np.uint64)


_FOLDED, _KINDS = _load_folding()
_POWERS = _powers(_BASE)
_INVERSE_POWERS = _powers(pow(_BASE, -1, 2**64)) * np.uint64(_BASE)  # Spreads one-letter tokens.
# Plain ints: numpy compares with these several times faster than with enum members.
UNSEEN, SPACE, SYMBOL, HAN, SYLLABLE, DIGIT, LOWER, UPPER = map(int, Kind)


class Characters(NamedTuple):
    """Folded text, less the characters that are drawn as nothing."""

    written: NDArray[np.uint32]
    codes: NDArray[np.uint32]
    kinds: NDArray[np.uint8]
    positions: Indices  # Where each one stood in the text.

    def text(self, which: Indices | slice) -> str:
        return self.codes[which].tobytes().decode("utf-32-le")


def fold(text: str) -> Characters:
    written = np.frombuffer(text.encode("utf-32-le"), np.uint32)
    kinds = _KINDS.take(written, mode="clip")
    positions = kinds.nonzero()[0]
    if len(positions) < len(written):
        written, kinds = written.take(positions), kinds.take(positions)
    return Characters(written, _FOLDED.take(written, mode="clip"), kinds, positions)


def edges(kinds: NDArray[np.uint8]) -> Indices:
    """Where each token or run of spaces starts, and then where the last one ends."""
    runs = np.minimum(kinds, DIGIT)
    is_edge = np.ones(len(kinds) + 1, bool)
    np.not_equal(runs[1:], runs[:-1], out=is_edge[1:-1])
    is_edge[:-1] |= (kinds - HAN) <= (SYLLABLE - HAN)  # Unsigned, so lower kinds wrap.
    return is_edge.nonzero()[0]


def hash_runs(codes: NDArray[np.uint32] | NDArray[np.uint8], edges: Indices) -> Keys:
    """Hash each of `codes[edges[i]:edges[i + 1]]`. The last edge is the end of `codes`."""
    starts = edges[:-1]
    sums: Keys = np.add.reduceat(codes * _POWERS[: len(codes)], starts)
    sums *= _INVERSE_POWERS.take(starts)
    return sums

"""What a recipe is: a way to turn a message into terms and structural measures."""

import functools
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import NDArray

from filterlib.features.domains import NO_DOMAINS, Domains
from filterlib.reading.message import Message

Keys = NDArray[np.uint64]
Floats = NDArray[np.float64]
Weights = NDArray[np.floating[Any]]  # A model that was loaded has them in single precision.
Indices = NDArray[np.intp]
Window = tuple[int, int]  # Its start and end, as indices into `Features.bounds`.

# Set in the key of a term about a message's frame (sender, Subject, links, attachments), clear
# in that of a word of its text. The two are scaled apart, so a long text cannot drown the frame.
FRAME_BIT = 1 << 63


class Features(NamedTuple):
    """A message as a model sees it. A term is known only by a 64-bit key.

    The opening of the text is scored as a whole. So that innocent text cannot dilute spam, each
    window is scored too: a window is a run of consecutive blocks, of a few lines each."""

    keys: Keys  # One for each occurrence: the frame's, the Subject's, then the text's. 0 is none.
    structure: Sequence[float]  # In the order of `structure.NAMES`.
    opening: int  # Where in `keys` the opening ends.
    # Where the Subject's keys end, and then each block's. With no blocks, this is only the end.
    bounds: Sequence[int]

    def select(self, window: Window | None = None) -> Keys:
        """The keys of the frame and the Subject, with those of a window or else of the opening."""
        keys, bounds = self.keys, self.bounds
        if window is None:
            chosen = keys[: self.opening]
        else:
            chosen = np.concatenate(
                [keys[: bounds[0]], keys[bounds[window[0]] : bounds[window[1]]]]
            )
        return chosen.compress(chosen != 0)


class Term(NamedTuple):
    """A term as people are shown it."""

    name: str
    quotes_message: bool = True  # False if the name is a phrase of ours, with no word of the mail.


class Recipe(ABC):
    """A recipe's features only ever grow, so that a model from any release loads and scores alike.

    A term's key never changes, and a new structural measure goes after the old ones. An older model
    has no weights for the new features, and so ignores them."""

    name: ClassVar[str]
    # Raised whenever features are added, so that an older postsift refuses the newer model.
    newest_version: ClassVar[int]
    segmenter: ClassVar[str]
    text_chars: ClassVar[int]  # How much of a message's text is read.

    # Whether tf counts occurrences, or is 1 for a term that is present.
    counts_repeats: ClassVar[bool]
    # For each version: what is added to the squared length of each vector before it is scaled to
    # 1, so that a message with few known terms stays near the intercept.
    length_priors: ClassVar[tuple[float, ...]]
    # The length that the frame's terms are scaled to.
    frame_length: ClassVar[float]

    def __init__(self, version: int | None = None, domains: Domains = NO_DOMAINS) -> None:
        """A model passes the `version` that it was trained with, and its own `domains`."""
        self.version, self.domains = version or self.newest_version, domains
        self.length_prior = self.length_priors[: self.version][-1]

    @abstractmethod
    def extract(self, message: Message) -> Features:
        """The one feature function, for training and serving."""

    @abstractmethod
    def describe(self, message: Message) -> dict[int, Term]:
        """Name each key of `extract(message)` in the message's own words."""


@functools.lru_cache(maxsize=8192)
def key_of(term: str) -> int:
    """A key with `FRAME_BIT` clear."""
    return int.from_bytes(hashlib.blake2b(term.encode(), digest_size=8).digest(), "little") >> 1


def keys_of(terms: Iterable[str]) -> Keys:
    return np.fromiter(map(key_of, terms), np.uint64)

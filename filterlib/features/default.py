"""The default recipe: words, their pairs and shapes, and the evidence around them."""

import re
from collections.abc import Callable, Iterator
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import rjieba
from numpy.typing import NDArray

from filterlib.features import disguise, evidence, structure, tokens
from filterlib.features.recipe import Features, Recipe, key_of, keys_of
from filterlib.features.tokens import DIGIT, HAN, SPACE, SYMBOL
from filterlib.reading.message import Message

BODY_CHARS = 6_000
SEGMENTED_CHARS = 500

_PAIR_MULTIPLIER = np.uint64(0xD6E8FEB86659FD93)
# Brings the three ratios to the range of the counts before the logarithm.
_STRUCTURE_SCALE = np.array([1, 1, 1, 1, 1, 20, 5, 50])
_URL_TAIL = re.compile(r"://[!-~]++")
_ADDRESS_DOMAIN = re.compile(r"@[\w-]++(?:\.[\w-]++)++", re.ASCII)
_LOCAL_PART = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-="
_SHAPE_LETTERS = "  ?字あ0xX"

Array = NDArray[Any]


class DefaultRecipe(Recipe):
    name = "default"
    version = 1
    segmenter = "rjieba 0.2"
    counts_repeats = False
    length_prior = 10.0

    def extract(self, message: Message) -> Features:
        text = _Text(message)
        words = tokens.hash_runs(text.characters.codes, text.edges)
        shapes = tokens.hash_runs(text.characters.kinds, text.edges)
        keys = [
            terms ^ np.uint64(key_of(label)) if label else terms
            for label, terms in text.terms(words, shapes, _pair_keys)
        ]
        keys.append(keys_of(text.phrases()))
        measures = structure.measure(text.body)
        return Features(np.concatenate(keys), np.log1p(measures * _STRUCTURE_SCALE))

    def describe(self, message: Message) -> dict[int, str]:
        """Runs the steps of `extract` on the tokens' spellings in place of their hashes."""
        text = _Text(message)
        written = text.characters.written.tobytes().decode("utf-32-le")
        shape = "".join(_SHAPE_LETTERS[kind] for kind in text.characters.kinds)
        spans = list(pairwise(text.edges))
        words, shapes = (np.array([s[a:b] for a, b in spans], object) for s in (written, shape))
        names = [
            f"{label}: {term}" if label else term
            for label, terms in text.terms(words, shapes, _pair_names)
            for term in terms
        ]
        names += text.phrases()
        keys = self.extract(message).keys.tolist()
        return dict(zip(reversed(keys), reversed(names), strict=True))  # The first spelling wins.


class _Text:
    """A message's fields, tokenised in one pass."""

    def __init__(self, message: Message) -> None:
        self.message = message
        self.body = _without_addresses(message.text[: 2 * BODY_CHARS])[:BODY_CHARS]
        fields = (
            _without_addresses(message.sender.name[:100]),
            " ".join([attachment.name for attachment in message.attachments])[:300],
            evidence.link_words(message),
            _without_addresses(message.subject),
            self.body,
        )
        self.written = "\n".join(fields)
        self.characters = tokens.fold(self.written)
        self.edges = tokens.edges(self.characters.kinds)
        self.kinds = self.characters.kinds.take(self.edges[:-1])
        self.printed = (self.kinds > SPACE).nonzero()[0]
        # Where each field but the last ends: in the text, after folding, then among tokens.
        ends = np.array(list(accumulate([len(field) + 1 for field in fields[:-1]])))
        folded_ends = self.characters.positions.searchsorted(ends)
        self.subject_start = folded_ends[-2]
        self.field_ends = self.edges.take(self.printed).searchsorted(folded_ends).tolist()

    def terms(
        self, words: Array, shapes: Array, pair: Callable[[Array], Array]
    ) -> Iterator[tuple[str, Array]]:
        """Yield each family of terms under its label, given one value per token."""
        name_end, files_end, links_end, subject_end = self.field_ends
        words, kinds = words.take(self.printed), self.kinds.take(self.printed)
        is_symbol = kinds == SYMBOL
        shapes = np.where(is_symbol, words, shapes.take(self.printed))
        pairs, shape_pairs = pair(words), pair(shapes)

        yield "", words[links_end:]
        yield "", pairs[links_end:][is_symbol[links_end:-1] | is_symbol[links_end + 1 :]]
        # These step over spaces and symbols, so that none put between characters breaks a pair.
        yield "", pair(words[links_end:][~is_symbol[links_end:]])
        yield "shape", shapes[links_end:][kinds[links_end:] >= DIGIT]
        yield "shape", shape_pairs[links_end:]

        subject_pairs = slice(links_end, max(subject_end - 1, links_end))
        yield "Subject", words[links_end:subject_end]
        yield "Subject", pairs[subject_pairs]
        yield "Subject shape", shapes[links_end:subject_end]
        yield "Subject shape", shape_pairs[subject_pairs]
        if name_end:
            yield "From name", words[:name_end]
            yield "From name shape", shapes[:name_end]
            yield "From name shape", shape_pairs[: name_end - 1]
        if files_end > name_end:
            yield "file name", words[name_end:files_end]
        if links_end > files_end:
            yield "in a link", words[files_end:links_end]

    def phrases(self) -> list[str]:
        """The terms that are not made of tokens."""
        message, characters = self.message, self.characters
        prose = slice(self.subject_start, None)
        found = [
            *evidence.of_sender(message),
            *evidence.of_links(message),
            *evidence.of_attachments(message),
            *evidence.of_layout(message),
            *disguise.signs(self.written, self.kinds),
        ]
        found += evidence.of_handles(characters.text(prose))
        if not self.written.isascii():
            han = (characters.kinds[prose] == HAN).nonzero()[0][:SEGMENTED_CHARS]
            # A word of one or two characters is among the tokens or their pairs already.
            cut = rjieba.cut(characters.text(han + self.subject_start), hmm=False)
            found += [word for word in cut if len(word) > 2]
        return found


def _without_addresses(text: str) -> str:
    """Cut each URL down to its scheme and each mail address to "@", so no model holds one."""
    text = _URL_TAIL.sub("://", text)
    if "@" not in text:
        return text
    *before, last = _ADDRESS_DOMAIN.split(text)
    return "@".join([*(piece.rstrip(_LOCAL_PART) for piece in before), last])


def _pair_keys(keys: Array) -> Array:
    return keys[:-1] * _PAIR_MULTIPLIER + keys[1:]


def _pair_names(names: Array) -> Array:
    def join(first: str, second: str) -> str:
        unspaced = min(first[-1], second[0]) >= "\u2e80"
        return first + second if unspaced else f"{first} {second}"

    return np.array([join(*two) for two in pairwise(names)], object)

"""Name the keys that `Tokens` gives, in the message's own spelling, for explanations."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from filterlib.features.kinds import CharacterKind
from filterlib.features.tokens import Tokens, kind_of

_SHAPE_LETTERS = "  ?字あ0xX"  # For each `CharacterKind`.


class Spelled(NamedTuple):
    word: str = ""
    shape: str = ""
    is_symbol: bool = False


def spell(text: str, tokens: Tokens) -> list[Spelled]:
    found = []
    for start, end in pairwise(tokens.starts[: tokens.count + 1]):
        word = "".join([c for c in text[start:end] if kind_of(c) > CharacterKind.UNSEEN])
        is_symbol = kind_of(word[0]) == CharacterKind.SYMBOL
        shape = word if is_symbol else "".join([_SHAPE_LETTERS[kind_of(c)] for c in word])
        found.append(Spelled(word, shape, is_symbol))
    return found


def text_names(tokens: Sequence[Spelled]) -> Iterator[str]:
    """A name for each of the keys of `Tokens.put_text_keys`."""
    word_before = ""
    for before, token in pairwise([Spelled(), *tokens]):
        yield token.word
        yield _pair(before.word, token.word)
        yield _pair(word_before, token.word)
        yield f"shape: {_pair(before.shape, token.shape)}"
        word_before = word_before if token.is_symbol else token.word


def field_names(label: str, tokens: Sequence[Spelled]) -> Iterator[str]:
    """A name for each of the keys of `Tokens.put_field_keys`."""
    for before, token in pairwise([Spelled(), *tokens]):
        yield f"{label}: {token.word}"
        yield f"{label} shape: {token.shape}"
        yield ""
        yield f"{label} shape: {_pair(before.shape, token.shape)}"


def _pair(first: str, second: str) -> str:
    is_unspaced = min(first[-1:], second[0]) >= "\u2e80"
    return first + second if is_unspaced else f"{first} {second}"

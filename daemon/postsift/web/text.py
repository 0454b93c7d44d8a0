"""Make text from mail harmless to show, and mark its telling words."""

import re
from collections.abc import Sequence
from itertools import groupby

import rjieba
from msgspec import Struct

from filterlib import Feature
from postsift.terminal import printable

MAX_MARKED_TERMS = 16  # on the side that the words take as a whole
MAX_CONTRARY_TERMS = 4
MIN_MARKED_POINTS = 0.02

# Newsletters are full of these, which are drawn as nothing and move nothing.
_INVISIBLE = re.compile("[\u00ad\u034f\u200b-\u200d\u2060-\u2064\ufeff]")
_SPACE = re.compile("[\t\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
_HAN = "\u2e80-\ud7ff"
_LETTER = rf"[^\W{_HAN}]"
_ADDRESSES = re.compile(r"://[!-~]++|@[\w.-]++")  # The model does not read these as words.


class Span(Struct):
    """A piece of text. Its points are above 0 if it speaks for spam, and below 0 for good mail."""

    text: str
    points: float = 0.0


def harmless(line: str) -> str:
    """Show control characters and direction marks as escapes, such as \\u202e."""
    return printable(_SPACE.sub(" ", line))


def harmless_lines(text: str) -> str:
    return "\n".join(map(harmless, _INVISIBLE.sub("", text).replace("\r\n", "\n").split("\n")))


def marked(text: str, words: Sequence[Feature]) -> list[Span]:
    """Cut text that is already harmless into spans. `words` come strongest first."""
    terms = [
        word
        for word in words
        if abs(word.weight) >= MIN_MARKED_POINTS
        and not word.name.startswith("shape: ")
        and all(part.isalnum() for part in word.name.split(" "))
    ]
    searched = _ADDRESSES.sub(lambda found: "\0" * len(found[0]), text)
    points = [0.0] * len(text)
    side = 1 if sum(word.weight for word in words) > 0 else -1
    for sign, most in (side, MAX_MARKED_TERMS), (-side, MAX_CONTRARY_TERMS):
        for term in [term for term in terms if sign * term.weight > 0][:most]:
            for found in _pattern(term.name).finditer(searched):
                for at in range(*found.span()):
                    points[at] += term.weight
    _spread_over_words(text, points)
    spans = []
    for _, run in groupby(range(len(text)), lambda at: (points[at] > 0) - (points[at] < 0)):
        places = [*run]
        strongest = max((points[at] for at in places), key=abs)
        piece = text[places[0] : places[-1] + 1]
        spans.append(Span(piece, 0.0 if piece.isspace() else round(strongest, 2)))
    return spans


def _spread_over_words(text: str, points: list[float]) -> None:
    """The model reads Chinese by pairs of characters, but people read it by words."""
    for run in re.finditer(f"[{_HAN}]+", text):
        start = run.start()
        for word in rjieba.cut(run[0]) if any(points[start : run.end()]) else ():
            end = start + len(word)
            points[start:end] = [sum(points[start:end]) / len(word)] * len(word)
            start = end


def _pattern(term: str) -> re.Pattern[str]:
    """A term is a word or a pair of words. Chinese has no spaces, so it matches anywhere."""
    start = f"(?<!{_LETTER})" if re.match(_LETTER, term[0]) else ""
    end = f"(?!{_LETTER})" if re.match(_LETTER, term[-1]) else ""
    words = r"[^\w\0]{0,4}".join(map(re.escape, term.split(" ")))
    return re.compile(start + words + end, re.IGNORECASE)

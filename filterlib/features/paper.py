"""The published recipe: the body's words, less function words and stop words."""

import functools
import re
import warnings
from collections.abc import Iterator
from typing import Any

from filterlib.features import structure
from filterlib.features.recipe import Features, Recipe, Term, key_of, keys_of
from filterlib.memo import memoised
from filterlib.reading.message import Message
from filterlib.reading.reader import TEXT_CHARS

# First letters of jieba's tags for conjunctions, interjections, onomatopoeia, prepositions,
# particles, punctuation and modal particles. "eng" marks a Latin word, not an interjection.
FUNCTION_TAGS = "ceopuwxy"
STOP_WORDS = frozenset(
    "我 你 他 她 它 我们 你们 他们 她们 自己 这 那 这个 那个 这些 那些 这样 那样 "
    "这里 那里 什么 怎么 是 有 不 没 没有 也 都 就 还 又 很 才 再 会 能 要 说 "
    "个 一 一个 一些 上 下 中 里 来 去 到 a an and are as at be "
    "but by for from had has have he i if in is it "
    "its of on or she so that the their they this "
    "to was we were will with you".split()
)
# jieba cuts at these marks itself. The bound is ours: it is superlinear on an unbroken run.
_CLAUSE = re.compile(r"[^\s，。！？；：、]{1,200}")
# Tagging is slow, and training reads each message twice. A thousand messages have half this many.
REMEMBERED_CLAUSES = 100_000


@functools.cache
def _tagger() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Its source has invalid escapes and old imports.
        import jieba.posseg
    # Left to itself, jieba would unmarshal a cache from the shared temporary folder.
    cutter = jieba.dt
    cutter.FREQ, cutter.total = cutter.gen_pfdict(cutter.get_dict_file())
    cutter.initialized = True
    return jieba.posseg.dt


@memoised(REMEMBERED_CLAUSES)
def _spaced_words(clause: str) -> str:
    """The words that count, with spaces between them. One string takes less memory than a list."""
    return " ".join(
        word.lower()
        for word, tag in _tagger().cut(clause)
        if (tag == "eng" or tag[0] not in FUNCTION_TAGS) and word.lower() not in STOP_WORDS
    )


def words(text: str) -> Iterator[str]:
    for clause in _CLAUSE.findall(text):
        yield from _spaced_words(clause).split()


class PaperRecipe(Recipe):
    name = "paper"
    newest_version = 1
    segmenter = "jieba 0.42"
    text_chars = TEXT_CHARS
    counts_repeats = True
    length_priors = (0.0,)
    frame_length = 0.0  # It has no such terms.

    def extract(self, message: Message) -> Features:
        keys = keys_of(words(message.text))
        return Features(keys, structure.measure(message.text), len(keys), [len(keys)])

    def describe(self, message: Message) -> dict[int, Term]:
        return {key_of(word): Term(word) for word in words(message.text)}

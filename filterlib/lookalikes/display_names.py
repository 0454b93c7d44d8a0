"""Cut a display name into the runs of words that could each be a person's whole name."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import groupby

from filterlib.features.kinds import CharacterKind
from filterlib.features.tokens import kind_of
from filterlib.lookalikes.folding import plain

# How much of a display name is read, with and without its invisible characters.
RAW_CHARS, VISIBLE_CHARS = 1000, 160

Words = tuple[str, ...]

_TITLES = frozenset(
    "mr mrs ms miss mx dr prof professor sir herr frau dipl ing mme sra phd md mba cpa esq "
    "ceo cfo coo cto cio vp svp evp gm chairman chairwoman chair president vice director "
    "managing general manager chief executive financial operating technology officer founder "
    "owner boss finance sales hr geschäftsführer geschäftsführerin geschaeftsfuehrer vorstand "
    "директор генеральный".split()
)
# Chinese is written without spaces, so these are found inside a run of characters. The name of a
# firm or department counts only before the person's: 陈明公司 is a firm.
_HAN_TITLE = re.compile(
    "(?:副|执行|常务|财务|销售|技术|人事|行政|市场|运营|采购)*"
    "(?:董事长|总经理|总裁|总监|经理|董事|主席|主任|主管|首席执行官|首席财务官|创始人|老板|厂长|"
    "部长|处长|局长|院长|校长|社长|书记|先生|女士|小姐|博士|教授|老师|律师)"
    "|(?<=..)总$|(?:公司|集团|(?<=..)部)(?=..)"
)
_RIGHT_TO_LEFT_OVERRIDE = re.compile("\u202e([^\u202c]*)")
_BRACKETED = re.compile(r"[(\[{<【「《][^)\]}>】」》]*[)\]}>】」》]")
_SEPARATOR = re.compile(r"[()\[\]{}<>【】「」《》|/\\:;@–—•]|\s[-·~]+\s")
# Mailing lists and document services send under their users' names, and say so.
_RELAYED = re.compile(r"\S\s+[(\[]?via\s+\w", re.IGNORECASE)
_SYMBOL_AS_LETTER = re.compile(r"(?<=[A-Za-z])[!$](?=[A-Za-z])")


def is_han(word: str) -> bool:
    return kind_of(word[0]) == CharacterKind.HAN


def is_initial(word: str) -> bool:
    return len(word) == 1 and word.lower() != word.upper()


def own_name(typed: str) -> list[Words]:
    """The name that a postmaster typed, less titles and additions: once for each script in it."""
    first = _SEPARATOR.split(_BRACKETED.sub(" ", _visible(typed)))[0]
    words = _words(first)
    if "," in first and words and is_initial(words[-1]):  # "Smith, John Q."
        family, _, given = first.partition(",")
        words = _words(f"{given} {family}")
    return [min(_without_titles(run), key=len) for run in _by_script(words)]


def candidates(display_name: str) -> set[Words]:
    """Words that a title, a separator or a change of script sets apart from the rest.

    Any other word beside a name makes it someone else's: Chen Ming Hui is not Chen Ming."""
    text = _visible(display_name)
    if _RELAYED.search(text):
        return set()
    found: set[Words] = set()
    for field in {*_SEPARATOR.split(text), _BRACKETED.sub(" ", text)}:
        parts = [_words(part) for part in field.split(",")]
        # What follows a comma may be a firm. What precedes it may be a family name, so it stays.
        for words in {parts[0], sum(parts[:2], ()), sum(parts, ())}:
            for run in {words, *_by_script(words), *_han_names(words)}:
                found.update(_without_titles(run))
        if len(parts) > 1:  # "Smith, John Q."
            found.add(parts[1] + parts[0])
    return found - {()}


def _visible(text: str) -> str:
    text = _RIGHT_TO_LEFT_OVERRIDE.sub(lambda run: run[1][::-1], text[:RAW_CHARS])
    text = unicodedata.normalize("NFKC", text)[:RAW_CHARS]
    text = "".join(one for one in text if kind_of(one) != CharacterKind.UNSEEN)
    text = " ".join(text.split())[:VISIBLE_CHARS]
    return _SYMBOL_AS_LETTER.sub(lambda symbol: "i" if symbol[0] == "!" else "s", text)


def _words(text: str) -> Words:
    """Runs of letters and digits. Han is folded, and each of its titles becomes the word "mr"."""
    words: list[str] = []
    for kind, characters in groupby(text, lambda one: min(kind_of(one), CharacterKind.SYLLABLE)):
        if kind == CharacterKind.HAN:
            words += _HAN_TITLE.sub(" mr ", plain("".join(characters))).split()
        elif kind == CharacterKind.SYLLABLE:  # Or any later kind: a digit or a letter.
            words.append("".join(characters))
    return tuple(words)


def _by_script(words: Words) -> list[Words]:
    return [tuple(run) for _, run in groupby(words, is_han)]


def _han_names(words: Words) -> Iterator[Words]:
    """Each word in Han, unless a single character beside it may belong to it, as in "陈明 辉"."""
    for run in _by_script(words):
        if is_han(run[0]) and min(map(len, run)) > 1:
            yield from ((word,) for word in run)


def _without_titles(words: Words) -> set[Words]:
    """The words with and without the titles at each end, since a title can also be a name."""
    kept = [at for at, word in enumerate(words) if not (word.lower() in _TITLES or word.isdigit())]
    if not kept:
        return {()}
    return {words[start:end] for start in (0, kept[0]) for end in (kept[-1] + 1, len(words))}

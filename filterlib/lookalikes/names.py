"""Find the protected people whom a display name claims to be, in any spelling or script.

Configured names and display names are reduced to spellings in the same way, and a claim is a
spelling that both have. No edit distance is allowed, because Chen Min is not Chen Ming.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from anyascii import anyascii

from filterlib.lookalikes import han
from filterlib.lookalikes.display_names import Words, candidates, is_han, is_initial, own_name
from filterlib.lookalikes.folding import plain, skeleton

NAME_CHARS = 60
# A shorter name written as one word may be another's given name: Lina is not Li Na.
JOINED_LETTERS = 7

_UMLAUTS = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue", "ø": "oe", "å": "aa"})
# Not at a word's end, nor where pinyin has "ue": Joe is not Jo, and Yueming is not Yuming.
_SPELT_UMLAUT = re.compile(r"(?:(?<=[ao])|(?<=[^jlnqxy]u))e(?=..)|(?<=u)e(?=[^aeiou][^aeiouh])")
_PINYIN_U = re.compile(r"^([ln])(?:v|yu)")  # Lü is also written Lv, Lyu and Lu.
_CAPITAL_IN_WORD = re.compile(r"(?<=[a-z])(?=[A-Z])")
_CYRILLIC = re.compile("[\u0400-\u04ff]")
# Applied in order, these remove what the systems for romanising Cyrillic disagree on.
_ROMANISATIONS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        ("x", "ks"),
        ("w|ff$", "v"),
        ("shch|sch", "sh"),
        ("tsh|tch", "ch"),
        ("kh", "h"),
        ("t[sz]", "c"),
        ("[yj]", "i"),
        ("i+[eo]", "e"),
        ("der$", "dr"),
        (r"(.)\1+", r"\1"),
    ]
]


class _Source(Enum):
    """What a spelling was made from."""

    LETTERS = auto()
    HAN = auto()
    HAN_AS_PINYIN = auto()
    # These two are reduced by `_ROMANISATIONS`.
    CYRILLIC = auto()
    PERHAPS_ROMANISED = auto()


# Homophones in Han are different names, and so are near spellings that are both in Latin letters.
_COMPARABLE = [
    {_Source.LETTERS},
    {_Source.HAN},
    {_Source.LETTERS, _Source.HAN_AS_PINYIN},
    {_Source.CYRILLIC},
    {_Source.CYRILLIC, _Source.PERHAPS_ROMANISED},
]


class _Spelling(NamedTuple):
    source: _Source
    words: Words
    initials: str = ""  # The middle initials, which are left out of `words`.

    @property
    def key(self) -> str:
        return "".join(self.words)

    def agrees_with(self, other: "_Spelling") -> bool:
        """Whether two spellings with the same key are one name.

        Spaces may be added or dropped, but not moved: Lin An is not Li Nan."""
        mine, theirs = (set(accumulate(map(len, one.words))) for one in (self, other))
        return (
            {self.source, other.source} in _COMPARABLE
            and (mine <= theirs or theirs <= mine)
            and (self.initials == other.initials or not (self.initials and other.initials))
        )


class ProtectedNames:
    def __init__(self, names: Mapping[str, Collection[str]]) -> None:
        """`names` maps each name, as typed, to that person's addresses.

        Raise ValueError for a name that is too short to protect, or too long to be one."""
        self._names = list(names)
        self._spellings: dict[str, list[tuple[str, _Spelling]]] = {}
        for name in names:
            for spelling in _protected_spellings(name):
                self._spellings.setdefault(spelling.key, []).append((name, spelling))
        self._known_in_han = self._find_known_in_han(names)

    def claimed(self, display_name: str) -> list[str]:
        """The names that `display_name` claims, as typed and in the order of configuration."""
        claims: dict[_Source, set[str]] = {source: set() for source in _Source}
        homophones: set[str] = set()
        for words in candidates(display_name):
            for spelling in _shown_spellings(words):
                for name, own in self._spellings.get(spelling.key, ()):
                    if spelling.source is _Source.HAN_AS_PINYIN and name in self._known_in_han:
                        homophones.add(name)
                    elif spelling.agrees_with(own):
                        claims[spelling.source].add(name)
        # 陈铭 is someone other than 陈明, even with "Chen Ming" written beside it.
        found = claims[_Source.HAN] | (set().union(*claims.values()) - homophones)
        return [name for name in self._names if name in found]

    def _find_known_in_han(self, names: Mapping[str, Collection[str]]) -> set[str]:
        """The names in Han, and those that are the same person's in pinyin."""
        addresses = {name: {address.lower() for address in names[name]} for name in names}
        known: set[str] = set()
        for entries in self._spellings.values():
            for name, spelling in entries:
                if spelling.source in (_Source.HAN, _Source.HAN_AS_PINYIN):
                    own = addresses[name]
                    known.update(
                        other
                        for other, _ in entries
                        if own == addresses[other] or own & addresses[other]
                    )
        return known


def _protected_spellings(name: str) -> set[_Spelling]:
    spellings: set[_Spelling] = set()
    for words in own_name(name):
        if len("".join(words)) > NAME_CHARS:
            raise ValueError(f"{name!r} is too long for a name: over {NAME_CHARS} letters")
        if words and is_han(words[0]):
            family, given = words if len(words) == 2 else han.split_name("".join(words))
            if given:
                spellings.add(_Spelling(_Source.HAN, (family, given)))
                for reading in han.readings(family, given):
                    for order in reading, (*reading[1:], reading[0]):
                        spellings.add(_pinyin_spelling(order))
            continue
        words = _split_at_capitals(words)
        if sum(not is_initial(word) for word in words) >= 2:
            for source, parts, initials in _letter_spellings(words):
                # The family name may have been typed first or last, and may be several words.
                for at in range(len(parts)):
                    spellings.add(_Spelling(source, parts[at:] + parts[:at], initials))
    if not spellings:
        raise ValueError(
            f"{name!r} is too short to protect, because too many people share it: "
            "write both the family name and the given name, in full"
        )
    return spellings


def _shown_spellings(words: Words) -> Iterator[_Spelling]:
    joined = "".join(words)
    if len(joined) > NAME_CHARS:
        return
    if all(map(is_han, words)):
        yield from _han_spellings(words)
    elif any(map(is_han, words)):  # "陈 Ming"
        if len(words) == 2:
            yield from _letter_spellings(tuple(anyascii(word) for word in words))
    elif len(words := _split_at_capitals(words)) > 1 or len(joined) >= JOINED_LETTERS:
        yield from _letter_spellings(words)


def _han_spellings(words: Words) -> Iterator[_Spelling]:
    orders = [han.split_name("".join(words))]
    if len(words) == 2:  # Some mail programs write the given name, a space, then the family name.
        orders.append((words[1], words[0]))
    for family, given in orders:
        yield _Spelling(_Source.HAN, (family + given,))
        if given and han.is_family(family):
            yield from map(_pinyin_spelling, han.readings(family, given))


def _pinyin_spelling(syllables: Words) -> _Spelling:
    return _Spelling(_Source.HAN_AS_PINYIN, tuple(map(skeleton, syllables)))


def _split_at_capitals(words: Words) -> Words:
    """Split a lone word such as "LiNa". Hangul is romanised with a capital for each syllable."""
    if len(words) != 1:
        return words
    parts = _CAPITAL_IN_WORD.split(anyascii(words[0]))
    # Leave the word whole if romanising loses its look, as when Cyrillic stands in for Latin.
    return (
        tuple(parts)
        if len(parts) > 1 and plain("".join(parts)) == _ascii(plain(words[0]))
        else words
    )


def _letter_spellings(words: Words) -> Iterator[_Spelling]:
    """Spell the words as they look and as they sound, with and without middle initials."""
    middle = [word for word in words[1:-1] if is_initial(word)]
    forms = {(words, "")}
    if middle and len(words) - len(middle) >= 2 and not is_initial(words[0]):
        rest = (words[0], *(word for word in words[1:-1] if not is_initial(word)), words[-1])
        forms.add((rest, _ascii(plain("".join(middle)))))
    is_cyrillic = all(map(_CYRILLIC.match, words))
    for form, initials in forms:
        by_sound = [_ascii(word) for word in form]
        by_look = [_ascii(plain(word)) for word in form]
        with_e = [_ascii(word.lower().translate(_UMLAUTS)) for word in form]
        without_e = [_SPELT_UMLAUT.sub("", word) for word in by_look]
        for variant in by_sound, by_look, with_e, without_e:
            parts = tuple(skeleton(_PINYIN_U.sub(r"\1u", word)) for word in variant)
            yield _Spelling(_Source.LETTERS, parts, initials)
        source = _Source.CYRILLIC if is_cyrillic else _Source.PERHAPS_ROMANISED
        yield _Spelling(source, tuple(map(_reduce_romanised, by_sound)), initials)


def _ascii(word: str) -> str:
    return "".join(filter(str.isalnum, anyascii(word))).lower()


def _reduce_romanised(word: str) -> str:
    for pattern, replacement in _ROMANISATIONS:
        word = pattern.sub(replacement, word)
    return word

"""Fold text to how it looks, so that spellings which a reader would confuse become equal."""

import unicodedata

from filterlib.features.tokens import Tokens

_DIGITS_AS_LETTERS = str.maketrans("01345789", "oleastbg")
# Small letters that pass for Latin ones. The tokeniser folds most of these as their capitals.
_MORE_TWINS = str.maketrans("пηπμωεχшь", "nnnuwexwb")
_STROKES = str.maketrans({"l": "i", "m": "rn", "w": "vv"})


def plain(text: str) -> str:
    """Lower case without accents or invisible characters, with Han simplified, and with Latin
    letters in place of the digits and the letters of other scripts that pass for them."""
    text = text.translate(_DIGITS_AS_LETTERS)
    if text.isascii():
        return text.lower()
    folded = Tokens(text.translate(_MORE_TWINS), 0).folded()
    return "".join(map(_without_stroke, folded))


def _without_stroke(letter: str) -> str:
    """Unicode does not decompose letters such as "ø" and "ł", but their names give the base."""
    base, found, _ = unicodedata.name(letter, "").partition(" WITH ")
    return base[-1].lower() if found and base[:-1] == "LATIN SMALL LETTER " else letter


def skeleton(plain_text: str) -> str:
    """Make "l" equal to "i", "m" to "rn" and "w" to "vv".

    As in Unicode Technical Standard 39, the result is for comparing and not for showing."""
    return plain_text.translate(_STROKES)

"""Notice the disguises that folding undoes: hiding a word is evidence in itself."""

from filterlib.features.kinds import CharacterKind
from filterlib.reading.plain import is_zero_width

MIN_SPACED_OUT = 8  # Han characters in a row, each followed by spaces or by symbols.

_HAN, _SPACE, _SYMBOL = (
    CharacterKind.HAN.value,
    CharacterKind.SPACE.value,
    CharacterKind.SYMBOL.value,
)

# The sorts of character that a disguise is made of. From `_LATIN` on they are ordinary letters.
_OTHER, _ZERO_WIDTH, _GREEK_OR_CYRILLIC, _STYLED, _LATIN, _CHINESE = range(6)


def signs(text: str, kinds: bytearray) -> list[str]:
    if text.isascii():
        return []
    found: dict[str, None] = {}
    for at, character in enumerate(text):
        sort = _OTHER if character < "\u0391" else _sort(character)
        if sort == _OTHER or sort >= _LATIN:
            continue
        before = _sort(text[at - 1]) if at else _OTHER
        if before == sort:
            if sort == _STYLED:
                found["disguise: mathematical or circled letters"] = None
        elif sort == _ZERO_WIDTH and before >= _LATIN and _sort_after(text, at) >= _LATIN:
            found["disguise: invisible characters inside words"] = None
        elif sort == _GREEK_OR_CYRILLIC and before == _LATIN and _sort_after(text, at) == _LATIN:
            found["disguise: look-alike letters inside words"] = None
    if _HAN in kinds and _is_spaced_out(kinds):
        found["disguise: Han characters set apart"] = None
    return [*found]


def _sort(character: str) -> int:
    if "\u4e00" <= character <= "\u9fff":
        return _CHINESE
    if "a" <= character <= "z" or "A" <= character <= "Z":
        return _LATIN
    if "\u0391" <= character <= "\u04ff":
        return _GREEK_OR_CYRILLIC
    if is_zero_width(character):
        return _ZERO_WIDTH
    is_styled = "\U0001d400" <= character <= "\U0001d7ff" or "\u24b6" <= character <= "\u24e9"
    return _STYLED if is_styled else _OTHER


def _sort_after(text: str, start: int) -> int:
    """The sort of the first character after the run of like ones that begins at `start`."""
    run = _sort(text[start])
    for at in range(start + 1, len(text)):
        if (sort := _sort(text[at])) != run:
            return sort
    return _OTHER


def _is_spaced_out(kinds: bytearray) -> bool:
    count, before = 0, _SPACE
    for at in range(len(kinds)):
        kind = kinds[at]
        if kind == _HAN:
            count = 0 if before == _HAN else count
        elif before == _HAN and kind in (_SPACE, _SYMBOL):
            count += 1
            if count == MIN_SPACED_OUT:
                return True
        elif kind != before:
            count = 0
        before = kind
    return False

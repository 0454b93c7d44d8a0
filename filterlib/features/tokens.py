"""Cut text into tokens and hash them, in one pass.

Each character is folded to its plain form through a table. A token is a run of letters and
digits, a run of symbols, or one Han character. Its key is a polynomial hash.

The build compiles this file with the C types in `tokens.pxd`. It also runs as it is, so every
result is cut to 64 bits by hand, and the loops call no functions.
"""

from array import array
from importlib import resources

import numpy as np

from filterlib.features.kinds import CODE_POINTS, CharacterKind
from filterlib.reading.plain import from_codes

# A block of text ends with the first line that brings it to the smaller number of tokens.
MIN_BLOCK_TOKENS, MAX_BLOCK_TOKENS = 12, 40
# Each token has this many keys. A key of 0 stands for none.
KEYS_PER_TOKEN = 4

_BASE = 0x9E3779B97F4A7C15
_PAIR_MULTIPLIER = 0xD6E8FEB86659FD93
_MASK = 0xFFFFFFFFFFFFFFFF
_SPACE, _UNSEEN, _SYMBOL = (
    CharacterKind.SPACE.value,
    CharacterKind.UNSEEN.value,
    CharacterKind.SYMBOL.value,
)
_HAN, _DIGIT = CharacterKind.HAN.value, CharacterKind.DIGIT.value
_LAST_CODE = CODE_POINTS - 1
_ONE_KEY, _ONE_CODE = array("Q", [0]), array("I", [0])


def _load_folding() -> memoryview:
    """For each character, its plain form times 8, plus its kind."""
    with (resources.files("filterlib.features") / "folding.npz").open("rb") as file:
        data = np.load(file)
        folded = data["shift"] + np.arange(CODE_POINTS)
        return memoryview((folded * 8 + data["kind"]).astype(np.uint32))


_FOLDING = _load_folding()


def kind_of(character: str) -> int:
    return _FOLDING[min(ord(character), _LAST_CODE)] & 7


class Tokens:
    """The tokens of a text, and the text as folded, less what is drawn as nothing."""

    def __init__(self, text: str, body_start: int) -> None:
        """The first block begins at the character `body_start`."""
        self._cut(text, body_start)

    def _cut(self, text: str, body_start: int) -> None:
        size = len(text)
        # For each token: the hash of its characters, the hash of their kinds, and where it starts
        # in `text`. A run of symbols has no shape but itself, which is how it is recognised.
        self.words = _ONE_KEY * (size + 1)
        self.shapes = _ONE_KEY * (size + 1)
        self.starts = _ONE_CODE * (size + 1)
        words, shapes, starts = self.words, self.shapes, self.starts
        self.codes = codes = _ONE_CODE * (size + 1)  # For each character. A space is 0.
        self.kinds = kinds = bytearray(size + 1)
        self.block_starts = block_starts = [0]  # In tokens.

        folding, word, shape, power = _FOLDING, 0, 0, 0
        count = length = in_block = 0
        least, most = MIN_BLOCK_TOKENS, MAX_BLOCK_TOKENS
        run, new_line = _SPACE, False  # `run` is the kind of the token that is open.
        padded = text + " "  # The space ends the last token.
        for at, letter in enumerate(padded):
            character = ord(letter)
            entry = folding[character if character < _LAST_CODE else _LAST_CODE]
            kind = entry & 7
            if kind == _UNSEEN:
                continue
            codes[length] = code = entry >> 3
            kinds[length] = kind
            length += 1
            if (run == _DIGIT and kind >= _DIGIT) or (run == _SYMBOL and kind == _SYMBOL):
                power = power * _BASE & _MASK
                word += code * power
                shape += kind * power
                continue
            if run:
                words[count] = word = word & _MASK
                shapes[count] = word if run == _SYMBOL else shape & _MASK
                count += 1
                in_block += 1
            run = kind if kind < _DIGIT else _DIGIT
            if run:
                if at < body_start:
                    block_starts[0], in_block = count + 1, -1
                elif in_block >= (least if new_line else most):
                    block_starts.append(count)
                    in_block = 0
                starts[count] = at
                word, shape, power, new_line = code * _BASE, kind * _BASE, _BASE, False
            elif character == 10:
                new_line = True
        starts[count] = size
        self.count, self.length = count, length - 1

    def folded(self) -> str:
        return from_codes(self.codes, self.length)

    def first_at(self, character: int) -> int:
        """The number of the first token that starts at this character of the text, or after it."""
        starts, low, high = self.starts, 0, self.count
        while low < high:
            middle = (low + high) // 2
            if starts[middle] < character:
                low = middle + 1
            else:
                high = middle
        return low

    def before_numbers(self, digits: int, most: int) -> list[str]:
        """For each run of this many digits, up to `most` characters before it, folded."""
        codes, found, end = self.codes, [], digits - 1
        while end < self.length:  # No run fits between two of the places that are looked at.
            start = end
            while codes[end] == ord("0"):  # A space follows the last character.
                end += 1
            while start < end and start and codes[start - 1] == ord("0"):
                start -= 1
            if end - start >= digits:
                before = self.codes[max(start - most, 0) : start]
                found.append(from_codes(before, len(before)))
            end += digits
        return found

    def first_han(self, end: int, most: int) -> str:
        """Up to `most` Han characters, folded, from among the first `end`."""
        if _HAN not in self.kinds:
            return ""
        result = found = _ONE_CODE * most
        codes, kinds, count = self.codes, self.kinds, 0
        for at in range(min(end, self.length)):
            if kinds[at] == _HAN:
                found[count] = codes[at]
                count += 1
                if count == most:
                    break
        return from_codes(result, count)

    def put_text_keys(self, keys: "array[int]", slot: int, gap: int, shape_salt: int) -> None:
        """Write from `keys[slot]` on, and leave `gap` slots free before the first block.

        For each token: its word; its pair with the token before, if either is a symbol; its pair
        with the word before, if it is a word; and the pair of shapes."""
        first_of_block = self.block_starts[0]
        words, shapes = self.words, self.shapes
        before = shape_before = word_before = 0
        for at in range(self.count):
            if at == first_of_block:
                slot += gap
            word, shape = words[at], shapes[at]
            keys[slot] = word >> 1
            if at:
                if word == shape or before == shape_before:
                    keys[slot + 1] = (before * _PAIR_MULTIPLIER + word & _MASK) >> 1
                keys[slot + 3] = (shape_before * _PAIR_MULTIPLIER + shape & _MASK) >> 1 ^ shape_salt
            # These step over symbols, so that none put between characters breaks a pair.
            if word != shape:
                if word_before:
                    keys[slot + 2] = (word_before * _PAIR_MULTIPLIER + word & _MASK) >> 1
                word_before = word
            before, shape_before = word, shape
            slot += 4

    def put_field_keys(
        self, keys: "array[int]", slot: int, start: int, end: int, word_salt: int, shape_salt: int
    ) -> None:
        """The same layout for a field such as the Subject, with each token's own shape second.

        With no `shape_salt`, only the words."""
        words, shapes = self.words, self.shapes
        for at in range(start, end):
            keys[slot] = words[at] >> 1 ^ word_salt
            if shape_salt:
                keys[slot + 1] = shapes[at] >> 1 ^ shape_salt
                if at > start:
                    pair = shapes[at - 1] * _PAIR_MULTIPLIER + shapes[at] & _MASK
                    keys[slot + 3] = pair >> 1 ^ shape_salt
            slot += 4

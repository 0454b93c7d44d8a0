"""Tidy text for scoring, so that filler cannot push the real text past what is read."""

import codecs
import re
import sys
from array import array

# A run of blanks and symbols that is this long becomes one line end.
FILLER_CHARS = 160
# A line is data if this share of it is digits and symbols.
MAX_DATA_SHARE, MIN_DATA_LINES, MAX_DATA_LINES = 0.2, 20, 500

# What Mailman 2 and 3 append to ham and spam alike: the list's words, not the sender's. Only
# these exact forms are dropped, since they leave no room for a message.
_LIST_FOOTER = re.compile(
    "_" * 47 + r"\n\S{1,60} mailing list(?:"
    r"\n\S{1,100}(?: at \S{1,60})?\nhttps?://\S{1,100}/listinfo\S{0,80}"
    r"| -- \S{1,100}\nTo unsubscribe send an email to \S{1,100})\Z"
)
RIGHT_TO_LEFT = "\u202e"  # Makes the rest of its line, or all up to U+202C, run backwards.
_REVERSED = re.compile(f"{RIGHT_TO_LEFT}([^\n\u202c]*+)")
_LETTERS = re.compile(r"(?:[^\W\d_]|\s)+")
_SOFT_BREAK = re.compile(r" (?<!\n-- )\r?\n>*+ ?")
_decode_utf_32 = codecs.utf_32_le_decode if sys.byteorder == "little" else codecs.utf_32_be_decode


def is_zero_width(character: str) -> bool:
    """Whether it is a zero-width space, joiner or operator, or a mark of direction."""
    return (
        "\u200b" <= character <= "\u200f"
        or "\u2060" <= character <= "\u2064"
        or character == "\ufeff"
    )


def printed_length(text: str) -> int:
    """Count the characters that put ink on the screen."""
    count = 0
    for character in text:
        is_blank = character.isspace() or character in "\0\u00ad\u034f\u2800\u3164"
        count += not (is_blank or is_zero_width(character))
    return count


def from_codes(codes: "array[int]", length: int) -> str:
    """The text of the first `length` code points in an array of type "I"."""
    return _decode_utf_32(codes[:length], "surrogatepass")[0]


def unflow(text: str) -> str:
    """Join the lines of `format=flowed; delsp=yes` (RFC 3676 section 4.2)."""
    return _SOFT_BREAK.sub("", text)


def as_drawn(text: str) -> str:
    return _REVERSED.sub(lambda run: run[1][::-1], text)


def without_data(text: str) -> str:
    """If the text is mostly data, as a log or a table is, keep only its lines of prose."""
    lines = [line for line in text.split("\n", MAX_DATA_LINES) if line.strip()]
    prose = [line for line in lines if len(_LETTERS.sub("", line)) < MAX_DATA_SHARE * len(line)]
    is_data = len(lines) >= MIN_DATA_LINES and 2 * len(prose) < len(lines)
    return "\n".join(prose) if is_data else text


def without_undecodable(text: str) -> str:
    """A character that we failed to decode says nothing about the sender."""
    return text.replace("\ufffd", "") if "\ufffd" in text else text


def _is_word(character: str) -> bool:
    """Unicode counts four blanks as letters."""
    return character.isalnum() and character not in "\u115f\u1160\u3164\uffa0"


def _without_filler(text: str) -> str:
    """Only one character in `FILLER_CHARS` need be looked at, since no run fits between two."""
    kept, kept_from, end = [], 0, FILLER_CHARS - 1
    while end < len(text):
        start = end
        while end < len(text) and not _is_word(text[end]):
            end += 1
        while start < end and start and not _is_word(text[start - 1]):
            start -= 1
        if end - start >= FILLER_CHARS:
            kept.append(text[kept_from:start])
            kept_from = end
        end += FILLER_CHARS
    return "\n".join([*kept, text[kept_from:]]) if kept else text


def tidy(text: str) -> str:
    """Make line ends uniform, and drop filler and a list's footer."""
    if not (text := without_undecodable(text)):
        return text
    text = _without_filler(text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    text = text.rstrip()
    ending = max(len(text) - 720, 0)
    if text.find("_", ending) >= 0 and (footer := _LIST_FOOTER.search(text, ending)):
        text = text[: footer.start()].rstrip()
    return text.lstrip("\n")

"""Take uuencoded files out of plain text (POSIX `uuencode`, with and without -m).

A `begin` line opens a block only if encoded data follows it, so prose is left alone.
"""

import binascii
import re
from collections.abc import Iterator
from typing import NamedTuple

from filterlib.reading.containers import Contents, File
from filterlib.reading.encodings import from_base64

# Full lines are decoded in runs and cost one step. A block has about four other lines.
MAX_STEPS = 3000
MIN_UNCLOSED_BASE64_CHARS = 60  # In the first line. A shorter one may be a word.

_BEGIN = re.compile(r"\nbegin(-base64)? {1,8}+[0-7]{3,6}+ ([^\r\n]{1,998}+)\r{0,2}+\n")
_FULL_LINES = re.compile(r"(?:M[ -`]{60}\r?\n)++")
_LINE = re.compile(r"(?:(end)[ \t]*+|((?:[ -`][ -`]{0,90}+[a-z]?)?))\r{0,2}+(?:\n|\Z)")
_BASE64_LINES = re.compile(r"([A-Za-z0-9+/\r\n]*+)(?:={1,2}+[\r\n]++)?(====\r?(?:\n|\Z))?")


class _Block(NamedTuple):
    content: bytes
    end: int
    closed: bool


def _historical_block(text: str, position: int, steps: Iterator[int]) -> _Block | None:
    """Decode lines up to `end`. If that is missing, keep only the unbroken run of full lines."""
    chunks: list[bytes] = []
    unclosed = None
    confirmed = False  # Whether a line has been seen that prose would not have.
    while position < len(text) and next(steps, 0):
        if run := _FULL_LINES.match(text, position):
            chunks.append(b"".join(map(binascii.a2b_uu, run[0].splitlines())))
            position, confirmed = run.end(), True
            unclosed = unclosed or _Block(chunks[-1], position, closed=False)
            continue
        line = _LINE.match(text, position)
        if not line:
            break
        position = line.end()
        if line[1]:
            return _Block(b"".join(chunks), position, closed=True) if confirmed else None
        if encoded := line[2]:
            # Transport may strip trailing spaces, and some encoders append a check character.
            size = (ord(encoded[0]) - 32) % 64
            length = 1 + (size + 2) // 3 * 4
            if len(encoded.rstrip()) > length + 2:
                break
            try:
                chunks.append(binascii.a2b_uu(encoded[: 1 + (size * 4 + 2) // 3]))
            except binascii.Error:
                break
            confirmed |= len(encoded) >= length
    return unclosed


def _base64_block(text: str, position: int) -> _Block | None:
    lines = _BASE64_LINES.match(text, position)
    assert lines  # Every part of the pattern is optional.
    encoded, end, closed = lines[1], lines.end(), bool(lines[2])
    if not closed:
        if encoded.find("\n") < MIN_UNCLOSED_BASE64_CHARS:
            return None
        if end == lines.end(1):  # The match may have run on into a line of prose.
            encoded = encoded[: encoded.rfind("\n") + 1]
            end = position + len(encoded)
    return _Block(from_base64(encoded.encode()), end, closed)


def has_block(text: str) -> bool:
    return bool(_BEGIN.search("\n" + text))


def read(text: str) -> Contents:
    """Return the text without its encoded blocks, and the blocks as files."""
    text = "\n" + text  # A pattern that starts with fixed text is found far faster.
    steps = iter(range(MAX_STEPS, 0, -1))
    kept, files = [], []
    kept_from = 1
    position = 0
    complete = True
    while (begin := _BEGIN.search(text, position)) and next(steps, 0):
        position = begin.end()
        block = (
            _base64_block(text, position) if begin[1] else _historical_block(text, position, steps)
        )
        if block:
            kept.append(text[kept_from : begin.start() + 1])
            files.append(File(begin[2].strip(), block.content))
            kept_from = position = block.end
            complete &= block.closed
        position -= 1  # The next `begin` line shares this line end.
    kept.append(text[kept_from:])
    is_cut = not any(steps)
    return Contents(
        "".join(kept), files=tuple(files), complete=complete and not is_cut, missed_files=is_cut
    )

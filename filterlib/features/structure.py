"""The paper's eight structural features."""

import re

import numpy as np

from filterlib.features.recipe import Floats

NAMES = (
    "characters",
    "paragraphs",
    "sentences",
    "characters per sentence",
    "characters per paragraph",
    "spaces per character",
    "blank lines per line",
    "indent spaces per character",
)

# Text is measured as a string of classes: a space, a line end, a stop, or "x" for the rest.
_CLASSES = np.full(0x10001, ord("x"), np.uint8)
_CLASSES[[ord(c) for c in " \t\u00a0\u3000"]] = ord(" ")
_CLASSES[[ord(c) for c in "。！？.!?"]] = ord(".")
_CLASSES[ord("\n")] = ord("\n")
_SENTENCE_END = bytes.maketrans(b"\n", b".")
_INDENT = re.compile(rb"\n( ++)[x.]")


def measure(text: str) -> Floats:
    """A paragraph is a line that is not blank. A sentence ends at a stop or with its paragraph.

    Line ends are LF, and are not counted as characters.
    """
    codes = np.frombuffer(f"\n{text}\n".encode("utf-32-le"), np.uint32)
    classes = _CLASSES.take(codes, mode="clip").tobytes()
    unspaced = classes.translate(None, b" ")
    all_lines = unspaced.split(b"\n")
    lines = len(all_lines) - 2
    characters = len(text) - lines + 1
    if not characters:
        return np.zeros(len(NAMES))
    paragraphs = len(all_lines) - all_lines.count(b"")
    sentences = unspaced.translate(_SENTENCE_END).count(b"x.")
    spaces = len(classes) - len(unspaced)
    indent = len(b"".join(_INDENT.findall(classes)))
    return np.array(
        [
            characters,
            paragraphs,
            sentences,
            characters / max(sentences, 1),
            characters / max(paragraphs, 1),
            spaces / characters,
            1 - paragraphs / lines,
            indent / characters,
        ]
    )

"""The paper's eight structural features."""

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

_SPACES = " \t\u00a0\u3000"
_SPACE, _STOP, _CONTENT = 0, 1, 2
_CLASSES = np.full(0x10001, _CONTENT, np.uint8)
_CLASSES[[ord(c) for c in _SPACES]] = _SPACE
_CLASSES[[ord(c) for c in "。！？.!?\n"]] = _STOP


def measure(text: str) -> Floats:
    """A paragraph is a line that is not blank. A sentence ends at a stop or with its paragraph.

    Line ends are LF, and are not counted as characters.
    """
    lines = text.split("\n")
    characters = len(text) - len(lines) + 1
    if not characters:
        return np.zeros(len(NAMES))
    paragraphs = indent = 0
    for line in lines:
        if content := line.lstrip(_SPACES):
            paragraphs += 1
            indent += len(line) - len(content)
    codes = np.frombuffer((text + "\n").encode("utf-32-le"), np.uint32)
    classes = _CLASSES.take(codes, mode="clip").tobytes().translate(None, bytes([_SPACE]))
    sentences = classes.count(bytes([_CONTENT, _STOP]))
    spaces = len(codes) - len(classes)
    return np.array(
        [
            characters,
            paragraphs,
            sentences,
            characters / max(sentences, 1),
            characters / max(paragraphs, 1),
            spaces / characters,
            1 - paragraphs / len(lines),
            indent / characters,
        ]
    )

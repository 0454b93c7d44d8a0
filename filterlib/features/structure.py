"""The paper's eight structural features."""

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


def measure(text: str) -> list[float]:
    """A paragraph is a line that is not blank. A sentence ends at a stop or with its paragraph.

    Line ends are LF, and are not counted as characters.
    """
    lines = paragraphs = sentences = spaces = indent = 0
    spaces_before_line, in_paragraph, in_sentence = 0, False, False
    for character in text + "\n":
        if character == "\n":
            lines += 1
            sentences += in_sentence
            spaces_before_line, in_paragraph, in_sentence = spaces, False, False
            continue
        # Words and spaces alternate at random, so a branch between them would be slow.
        is_space = (character == " ") | (character == "\t")
        is_stop = (character == ".") | (character == "!") | (character == "?")
        if character >= "\xa0":
            is_space, is_stop = character in "\xa0\u3000", character in "。！？"
        spaces += is_space
        sentences += is_stop & in_sentence
        in_sentence = (in_sentence | (not is_space)) & (not is_stop)
        if not (in_paragraph or is_space):
            in_paragraph = True
            paragraphs += 1
            indent += spaces - spaces_before_line
    characters = len(text) - lines + 1
    if not characters:
        return [0.0] * len(NAMES)
    return [
        characters,
        paragraphs,
        sentences,
        characters / max(sentences, 1),
        characters / max(paragraphs, 1),
        spaces / characters,
        1 - paragraphs / lines,
        indent / characters,
    ]

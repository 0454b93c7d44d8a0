"""Reduce a list of CSS declarations, or HTML's styling attributes, to its effects on visibility."""

import re

from filterlib.memo import memoised
from filterlib.reading.html import properties
from filterlib.reading.html.markup import Attributes
from filterlib.reading.html.properties import Effects
from filterlib.reading.html.values import BASE_FONT_PX

# The attributes that `add_presentation` reads.
PRESENTATION = ("hidden", "popover", "bgcolor", "background", "color", "text", "size")

_PROPERTIES = frozenset(properties.READERS)
_ESCAPE = re.compile(r"\\(?:([0-9a-f]{1,6})\s?|([g-z-]))")


class Style:
    def __init__(self) -> None:
        self.normal: Effects = {}
        self.important: Effects = {}


def without_comments(css: str) -> str:
    """Also lower the case, and undo the escapes that spell letters."""
    css = css.lower()
    if "*" in css:
        kept, end = [], 0
        while (start := css.find("/*", end)) >= 0:
            kept.append(css[end:start])
            closing = css.find("*/", start + 2)
            end = len(css) if closing < 0 else closing + 2
        css = "".join(kept) + css[end:]
    return _ESCAPE.sub(_unescape, css) if "\\" in css else css


def _unescape(escape: re.Match[str]) -> str:
    return escape[2] or chr(min(int(escape[1], 16), 0xD7FF)).lower()


def cost(declarations: str) -> int:
    """The units of `Budget.style` that reading them takes."""
    marks = spaces = 0
    for character in declarations:
        marks += character in ";\\"
        spaces += character == " "
    return 3 + marks + spaces // 3 + len(declarations) // 64


def read_style(declarations: str) -> Style:
    """Read a `style` attribute or the body of a rule, as `without_comments` gives it."""
    style, start = Style(), 0
    while start < len(declarations):
        end = _end_of_declaration(declarations, start)
        if _name(declarations, start, end) in _PROPERTIES:
            effects, is_important = _declaration(declarations[start:end])
            (style.important if is_important else style.normal).update(effects)
        start = end + 1
    return style


def _end_of_declaration(text: str, at: int) -> int:
    """The next semicolon that is not within quotes or brackets."""
    while at < len(text) and (character := text[at]) != ";":
        if character in "\"'(":
            at = text.find(")" if character == "(" else character, at + 1)
            if at < 0:
                return len(text)
        at += 1
    return at


def _name(text: str, start: int, end: int) -> str:
    while start < end and text[start].isspace():
        start += 1
    at = start
    while at < end and not (text[at] == ":" or text[at].isspace()):
        at += 1
    return text[start:at]


@memoised(2048)
def _declaration(text: str) -> tuple[Effects, bool]:
    """Its effects, and whether it is marked as important."""
    name, _, value = text.partition(":")
    value, bang, _ = value.partition("!")
    return properties.effects(name.strip(), value), bool(bang)


def add_presentation(effects: Effects, tag: str, attributes: Attributes) -> None:
    """Add what an element's attributes do, before any CSS."""
    if "hidden" in attributes or "popover" in attributes:
        effects["removed"] = True
    if "bgcolor" in attributes:
        effects.update(_background_attribute(attributes["bgcolor"][:40]))
    if attributes.get("background"):
        effects["image"] = True
    name = "text" if tag == "body" else "color"
    if tag in ("font", "body") and name in attributes:
        effects.update(_colour_attribute(attributes[name][:40]))
    if tag == "font" and "size" in attributes:
        effects["font"] = BASE_FONT_PX, 0.0


@memoised(256)
def _background_attribute(value: str) -> Effects:
    return properties.effects("background-color", value.lower())


@memoised(256)
def _colour_attribute(value: str) -> Effects:
    return properties.effects("color", value.lower())

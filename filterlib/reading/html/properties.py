"""Reduce one CSS property and its value to their effects on visibility."""

import re
from collections.abc import Callable
from typing import Any

from filterlib.reading.html import values
from filterlib.reading.html.values import TRANSPARENT

# A box no larger than this shows nothing, or too little to be sure of, if it clips its content.
EMPTY_BOX_PX, SMALL_BOX_PX = 1.0, 12.0
# Text that is moved this far may be outside the window.
FAR_BACK_PX, FAR_ON_PX = -200.0, 1000.0
VALUE_CHARS = 200
MAX_VALUE_WORDS = 8

# What `look.restyle` reads. A key that starts with DOUBT is true if that property may hide text in
# some way that we do not work out. A key that starts with OFFSET is the same, but counts only for
# an element that has a `position`.
Effects = dict[str, Any]
DOUBT, OFFSET = "doubt ", "offset "


_WORD = re.compile(r"[a-z-]++\([^()]*+\)|[^\s,()]++")
_URL = re.compile(r"url\([^)]*+\)?")
_DISPLAY = re.compile(
    r"none|contents|list-item|initial|inherit|unset|math"
    r"|(?:-webkit-|inline|block|flex|grid|table|flow|revert|ruby).*"
)
_NOT_DRAWN = ("none", "table-column", "table-column-group")
_IN_THE_LINE = ("inline", "contents", "initial", "unset")
_INHERIT = ("inherit", "unset", "currentcolor")
_FONT_SIZES = {"xx-small": 9, "x-small": 10, "small": 13, "medium": 16, "initial": 16} | {
    "large": 18,
    "x-large": 24,
    "xx-large": 32,
    "xxx-large": 48,
}
_RELATIVE_SIZES = {"smaller": 0.83, "larger": 1.2, "inherit": 1.0, "unset": 1.0}


def effects(name: str, value: str) -> Effects:
    """A browser ignores a value that is not valid. One that has to be computed is doubted."""
    if name not in READERS:
        return {}
    value = value.strip()[:VALUE_CHARS]
    found = READERS[name](name, value)
    if found is not None:
        return found
    return {DOUBT + name: True} if "(" in value else {}


Reader = Callable[[str, str], Effects | None]


def _one_of(key: str, true: str, false: str) -> Reader:
    meanings = dict.fromkeys(true.split(), True) | dict.fromkeys(false.split(), False)
    return lambda _, value: {key: meanings[value]} if value in meanings else None


def _doubted_unless(*harmless: str) -> Reader:
    known = (*harmless, "initial", "inherit", "unset", "")
    # Only Internet Explorer knew "progid:" filters, which mail uses for shadows and gradients.
    return lambda name, value: {DOUBT + name: value not in known and "progid:" not in value}


def _display(_: str, value: str) -> Effects | None:
    if not _DISPLAY.fullmatch(value):
        return None
    return {"removed": value in _NOT_DRAWN, "inline": value in _IN_THE_LINE or "inline" in value}


def _opacity(_: str, value: str) -> Effects | None:
    opacity = values.fraction(value)
    return None if opacity is None else {"opacity": opacity}


def _colour(name: str, value: str) -> Effects | None:
    key = "colour" if name == "color" else "fill"
    if value in _INHERIT:
        return {key: None}
    colour = values.BLACK if value == "initial" else values.colour(value)
    return None if colour is None else {key: colour}


def _background(name: str, value: str) -> Effects | None:
    if "currentcolor" in value:
        return {DOUBT + name: True}
    words = _WORD.findall(_URL.sub("", value))[:MAX_VALUE_WORDS]
    colour = next(filter(None, map(values.colour, words)), None)
    has_image = "url(" in value or "gradient(" in value
    if name == "background-image":
        return {"image": has_image} | ({"background": colour} if colour else {})
    if not colour and not has_image and value not in ("none", "initial", *_INHERIT):
        return None
    found = {"background": colour or TRANSPARENT}
    return found if name == "background-color" else {**found, "image": has_image}


def _font_size(_: str, value: str) -> Effects | None:
    size = values.length(value)
    if value in _FONT_SIZES:
        size = float(_FONT_SIZES[value]), 0.0
    elif value in _RELATIVE_SIZES:
        size = 0.0, _RELATIVE_SIZES[value]
    return None if size is None or min(size) < 0 else {"font": size}


def _font(name: str, value: str) -> Effects | None:
    sizes = [word.partition("/")[0] for word in value.split()[:MAX_VALUE_WORDS]]
    # A bare number is the font's weight, unless it is zero.
    found = (_font_size(name, size) for size in sizes if not size.strip("0").isdigit())
    return next(filter(None, found), None)


def _box_size(name: str, value: str) -> Effects | None:
    return {name: min(values.pixels(value), default=FAR_ON_PX)}


def _shift(name: str, value: str) -> Effects | None:
    is_far = any(not FAR_BACK_PX < px < FAR_ON_PX for px in values.pixels(value))
    return {(OFFSET if name in _OFFSETS else DOUBT) + name: is_far}


def _spacing(name: str, value: str) -> Effects | None:
    return {DOUBT + name: any(not -4 < px < 100 for px in values.pixels(value))}


def _position(name: str, value: str) -> Effects | None:
    # An element that is taken out of the flow may lie under another.
    return {"positioned": value != "static", DOUBT + name: value in ("absolute", "fixed")}


BOX_SIZES = ("height", "max-height", "width", "max-width")
_OFFSETS = ("top", "left", "right", "bottom", "inset")
_SHIFTS = "margin margin-left margin-top margin-right margin-inline-start padding-left".split()
READERS: dict[str, Reader] = {
    "display": _display,
    "visibility": _one_of("invisible", "hidden collapse", "visible initial"),
    "content-visibility": _doubted_unless("visible", "auto"),
    "mso-hide": _doubted_unless("none"),
    "opacity": _opacity,
    "unicode-bidi": lambda _, value: {"reversed": "override" in value},
    **dict.fromkeys(
        ("text-shadow", "-webkit-text-stroke", "-webkit-text-stroke-width"),
        lambda _, value: {"outlined": value not in ("none", "0", "0px")},
    ),
    "color": _colour,
    "-webkit-text-fill-color": _colour,
    **dict.fromkeys(("background", "background-color", "background-image"), _background),
    "font-size": _font_size,
    "font": _font,
    **dict.fromkeys(BOX_SIZES, _box_size),
    **dict.fromkeys(
        ("overflow", "overflow-x", "overflow-y"),
        _one_of("clips", "hidden clip auto scroll", "visible"),
    ),
    "position": _position,
    **dict.fromkeys((*_OFFSETS, *_SHIFTS, "text-indent", "translate"), _shift),
    "letter-spacing": _spacing,
    **dict.fromkeys(
        "animation clip clip-path contain filter mask mask-image mix-blend-mode scale transform "
        "zoom".split(),
        _doubted_unless("none", "auto", "normal", "1", "100%"),
    ),
}

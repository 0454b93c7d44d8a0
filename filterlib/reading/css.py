"""Work out from CSS whether a person could see an element's text."""

import functools
import math
import re
from typing import NamedTuple

STYLE_CHARS = 2_000
TINY_FONT_PX = 3.0
OFF_SCREEN_PX = -500.0
# Colours this close, summed over red, green and blue, cannot be told apart.
SAME_COLOUR = 24

# Red, green and blue; a name that we do not know; or None for an image or anything unknown.
Colour = tuple[int, int, int] | str | None
Declarations = tuple[tuple[str, str], ...]

_NAMED: dict[str, Colour] = {
    "black": (0, 0, 0),
    "white": (255, 255, 255),
    "snow": (255, 250, 250),
    "ivory": (255, 255, 240),
    "ghostwhite": (248, 248, 255),
}
_NO_COLOUR = ("", "none", "transparent", "inherit", "initial", "unset")
_PX_PER_UNIT = {"": 1.0, "px": 1.0, "pt": 4 / 3, "mm": 3.8, "cm": 38.0, "in": 96.0, "rem": 16.0}
_LENGTH = re.compile(r"(-?(?:\d+\.?\d*|\.\d+))([a-z%]*)")
_HEX = re.compile(r"#?([0-9a-f]{6}|[0-9a-f]{3})\b")
_RGB = re.compile(r"rgba?\(\s*(\d{1,3})[\s,]+(\d{1,3})[\s,]+(\d{1,3})(?:[\s,/]+(\d*\.?\d+))?")
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
_DECLARATION = re.compile(
    r";\s*+(display|visibility|opacity|color|background(?:-color|-image)?|font(?:-size)?"
    r"|(?:max-)?(?:height|width)|overflow|left|top|margin-left|text-indent)\s*+:\s*+([^;]{0,100})"
)
_BRACE = re.compile(r"([{}])")
_SIMPLE_SELECTOR = re.compile(r"\w*+(?:[.#][\w-]++)?")
_FONT_SIZE = re.compile(r"(?<![\w./])(?:[\d.]++[a-z%]++|0\b)")


class Look(NamedTuple):
    """What an element passes down to its children."""

    removed: bool = False  # No child can undo this one.
    invisible: bool = False
    font_px: float = 16.0
    colour: Colour = (0, 0, 0)
    background: Colour = (255, 255, 255)
    hidden: bool = False  # The sum of the above.


@functools.lru_cache(maxsize=2048)
def declarations(style: str) -> Declarations:
    """Pick out the properties that bear on visibility, from at most `STYLE_CHARS`."""
    return tuple(_DECLARATION.findall(";" + _without_comments(style.lower())))


def _without_comments(text: str) -> str:
    return _COMMENT.sub("", text) if "/*" in text else text


def presentation(tag: str, attributes: dict[str, str]) -> Declarations:
    """Translate HTML's own styling attributes."""
    found = []
    for name, value in attributes.items():
        if name == "hidden":
            found.append(("display", "none"))
        elif name == "bgcolor":
            found.insert(0, ("background-color", value[:40].lower()))
        elif name == "background" and value:
            found.append(("background-image", "url()"))
        elif (tag, name) in (("font", "color"), ("body", "text")):
            found.append(("color", value[:40].lower()))
    return tuple(found)


def rules(sheet: str) -> dict[str, Declarations]:
    """Read the rules for a `tag`, `.class`, `#id` or `tag.class` that hold on every screen.

    What other rules may change is given the benefit of the doubt: responsive mail hides a block
    by default and shows it on phones, and `table td` may get a dark background.
    """
    found: dict[str, dict[str, str]] = {}
    doubted: dict[str, set[str]] = {}
    pieces = _BRACE.split(_without_comments(sheet).replace("<!--", "").replace("-->", ""))
    heads: list[str] = []
    for text, brace in zip(pieces[::2], pieces[1::2], strict=False):
        if brace == "{":
            heads.append(text)
        elif heads:
            head = heads.pop()
            if not (declared := declarations(text[:STYLE_CHARS])):
                continue
            for selector in head.rpartition(";")[2].lower().split(","):
                *context, subject = selector.replace(">", " ").split() or [""]
                if not _SIMPLE_SELECTOR.fullmatch(subject):
                    continue
                if heads or context:
                    doubted.setdefault(subject, set()).update(name for name, _ in declared)
                else:
                    found.setdefault(subject, {}).update(declared)
    for subject, names in doubted.items():
        rule = found[subject] = {n: v for n, v in found.get(subject, {}).items() if n not in names}
        if any(name.startswith("background") for name in names):
            rule["background-image"] = "url()"
    return {subject: tuple(rule.items()) for subject, rule in found.items() if rule}


@functools.lru_cache(maxsize=1024)
def restyle(parent: Look, declared: Declarations) -> Look:
    """Apply an element's own declarations to what it inherits."""
    removed, invisible, font_px, colour, background, _ = parent
    important_last = sorted(declared, key=lambda declaration: "!" in declaration[1])
    style = {name: value.partition("!")[0].strip() for name, value in important_last}
    for name, value in style.items():
        if name == "display":
            removed |= value == "none"
        elif name == "visibility":
            invisible = value in ("hidden", "collapse")
        elif name == "opacity":
            removed |= _pixels(value, 1.0) < 0.1
        elif name == "color":
            colour = "transparent" if value == "transparent" else _colour(value, colour)
        elif name.startswith("background"):
            painted = _colour(value, background)
            background = background if painted == "transparent" else painted
        elif name.startswith("font"):
            size = _FONT_SIZE.search(value)
            font_px = _pixels(size[0], parent.font_px) if size and "(" not in value else 16.0
        elif name.endswith(("height", "width")):
            removed |= style.get("overflow") == "hidden" and _pixels(value, 99.0) <= 1
        elif name in ("left", "top", "margin-left", "text-indent"):
            removed |= _pixels(value, 16.0) <= OFF_SCREEN_PX
    hidden = removed or invisible or font_px < TINY_FONT_PX or _blends(colour, background)
    return Look(removed, invisible, font_px, colour, background, hidden)


def _pixels(value: str, whole: float) -> float:
    """Read a length. `whole` is what 100% or 1em stands for."""
    length = _LENGTH.match(value)
    if length is None:
        return math.inf
    number, unit = float(length[1]), length[2]
    return number * (whole / 100 if unit == "%" else _PX_PER_UNIT.get(unit, whole))


def _colour(value: str, inherited: Colour) -> Colour:
    if value in _NO_COLOUR:
        return inherited
    if "url(" in value or "gradient(" in value:
        return None
    if rgb := _RGB.match(value):
        clear = rgb[4] and float(rgb[4]) < 0.1
        return "transparent" if clear else (int(rgb[1]), int(rgb[2]), int(rgb[3]))
    if hexadecimal := _HEX.match(value):
        digits = (
            hexadecimal[1] if len(hexadecimal[1]) == 6 else re.sub("(.)", r"\1\1", hexadecimal[1])
        )
        red, green, blue = bytes.fromhex(digits)
        return red, green, blue
    return _NAMED.get(value, value) if value.isalpha() else None


def _blends(colour: Colour, background: Colour) -> bool:
    if isinstance(colour, tuple) and isinstance(background, tuple):
        return sum(abs(a - b) for a, b in zip(colour, background, strict=True)) <= SAME_COLOUR
    return colour == "transparent" or (colour is not None and colour == background)

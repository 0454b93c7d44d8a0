"""Read the colours and lengths of CSS. Each function takes a value in lower case."""

import colorsys
import re

import webcolors

BASE_FONT_PX = 16.0


# Red, green and blue out of 255, and the opacity out of 1.
Colour = tuple[float, float, float, float]
# The sum of a fixed length in pixels and a multiple of the font's size.
Length = tuple[float, float]


def rgba(red: float, green: float, blue: float, alpha: float = 1.0) -> Colour:
    return float(red), float(green), float(blue), float(alpha)


BLACK, WHITE, TRANSPARENT = rgba(0, 0, 0), rgba(255, 255, 255), rgba(0, 0, 0, 0)

_NAMED = {name: rgba(*webcolors.name_to_rgb(name)) for name in webcolors.names()} | {
    "transparent": TRANSPARENT,
    "windowtext": BLACK,
    "canvastext": BLACK,
    "window": WHITE,
    "canvas": WHITE,
}
_NUMBER = r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:e[+-]?\d{1,2})?"
_QUANTITY = re.compile(f"({_NUMBER})([a-z%]*)")
_HEX = re.compile(r"#?(?:[0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")
# Units of the screen's size are taken for a small desktop window.
_PX_PER_UNIT = (
    {"": 1.0, "px": 1.0, "pt": 4 / 3, "pc": 16.0, "q": 0.95, "mm": 3.8, "cm": 38.0, "in": 96.0}
    | {"rem": BASE_FONT_PX}
    | dict.fromkeys(("vw", "vh", "vmin", "vmax"), 7.0)
)
_EMS_PER_UNIT = {"em": 1.0, "%": 0.01, "ex": 0.5, "ch": 0.5}


def length(value: str) -> Length | None:
    if quantity := _QUANTITY.fullmatch(value):
        number, unit = float(quantity[1]), quantity[2]
        if unit in _PX_PER_UNIT:
            return number * _PX_PER_UNIT[unit], 0.0
        if unit in _EMS_PER_UNIT:
            return 0.0, number * _EMS_PER_UNIT[unit]
    return None


def pixels(value: str) -> list[float]:
    """Every length in the value, roughly. A percentage is taken to be of a window's width."""
    return [
        float(number) * (7.0 if unit == "%" else _PX_PER_UNIT.get(unit, BASE_FONT_PX))
        for number, unit in _QUANTITY.findall(value)
    ]


def fraction(value: str) -> float | None:
    """A number or a percentage, brought within 0 and 1."""
    quantity = _QUANTITY.fullmatch(value)
    return _share((quantity[1], quantity[2]), 1) if quantity else None


def _share(quantity: tuple[str, str], whole: float) -> float:
    number, unit = quantity
    return min(max(float(number) / (100 if unit == "%" else whole), 0.0), 1.0)


def colour(value: str) -> Colour | None:
    if value in _NAMED:
        return _NAMED[value]
    if _HEX.fullmatch(value):
        digits = value.lstrip("#")
        channels = bytes.fromhex(digits if len(digits) > 4 else re.sub("(.)", r"\1\1", digits))
        return rgba(*channels[:3], *(alpha / 255 for alpha in channels[3:]))
    function, _, arguments = value.partition("(")
    numbers = _QUANTITY.findall(arguments)
    if len(numbers) not in (3, 4) or "(" in arguments:
        return None
    if function in ("rgb", "rgba"):
        red, green, blue = (_share(number, 255) for number in numbers[:3])
    elif function in ("hsl", "hsla"):
        saturation, lightness = (_share(number, 100) for number in numbers[1:3])
        red, green, blue = colorsys.hls_to_rgb(float(numbers[0][0]) / 360, lightness, saturation)
    else:
        return None
    return rgba(255 * red, 255 * green, 255 * blue, *(_share(n, 1) for n in numbers[3:]))

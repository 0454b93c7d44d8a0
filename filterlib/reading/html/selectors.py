"""Parse a CSS selector into what each element along it must have."""

import operator
import re
from collections.abc import Callable
from typing import NamedTuple

from filterlib.memo import memoised

_TOKEN = re.compile(
    r"(?P<name>[.#]?(?:[\w-]|\\.)++)"
    r"|\s*+(?P<combinator>[>+~])\s*+|(?P<descendant>\s++)"
    r"|\[\s*+(?P<attribute>[\w:-]++)\s*+(?:(?P<operator>[~|^$*]?=)(?P<value>[^\]]*+))?\]"
    r"|::?(?P<pseudo>[\w-]++)(?:\([^()]*+(?:\([^()]*+\)[^()]*+)?\))?|[*&]"
)
# States that a message is not in when it is opened, and parts of an element that hold no text.
_NEVER = frozenset(
    "active after backdrop before checked empty focus focus-visible focus-within hover marker "
    "placeholder selection target visited first-letter".split()
)
_ALWAYS = {"root": "html", "link": "a", "any-link": "a"}
_OPERATORS: dict[str | None, Callable[[str, str], bool]] = {
    None: lambda *_: True,
    "=": operator.eq,
    "~=": lambda actual, wanted: wanted in actual.split(),
    "|=": lambda actual, wanted: f"{actual}-".startswith(f"{wanted}-"),
    "^=": str.startswith,
    "$=": str.endswith,
    "*=": operator.contains,
}
_ID_WEIGHT, _CLASS_WEIGHT = 1 << 20, 1 << 10


class AttributeTest(NamedTuple):
    name: str
    compare: Callable[[str, str], bool]
    value: str


class Compound(NamedTuple):
    """What one element must have."""

    names: list[str]  # Its tag, classes and id, as in "td", ".wide" and "#top".
    tests: list[AttributeTest]
    is_child: bool  # Of the element before it in the selector; otherwise any descendant will do.


class Selector(NamedTuple):
    compounds: list[Compound]  # The outermost element first.
    specificity: int
    exact: bool  # False if it has conditions that we do not test, such as :nth-child().


@memoised(512)
def parse(text: str) -> Selector | None:
    """Return None for a selector that is not valid, or that matches no text."""
    compounds, specificity, exact, at = [Compound([], [], False)], 0, True, 0
    text = text.strip()
    while at < len(text):
        if not (token := _TOKEN.match(text, at)):
            return None
        at = token.end()
        if name := token["name"]:
            compounds[-1].names.append(name.replace("\\", ""))
            specificity += {"#": _ID_WEIGHT, ".": _CLASS_WEIGHT}.get(name[0], 1)
        elif token["combinator"] in ("+", "~"):
            # Siblings have the same ancestors, so only the sibling itself goes untested.
            compounds[-1], exact = Compound([], [], compounds[-1].is_child), False
        elif token["combinator"] or token["descendant"]:
            compounds.append(Compound([], [], bool(token["combinator"])))
        elif token["attribute"]:
            value = (token["value"] or "").strip().removesuffix(" i").strip("\"'")
            test = AttributeTest(token["attribute"], _OPERATORS[token["operator"]], value)
            compounds[-1].tests.append(test)
            specificity += _CLASS_WEIGHT
        elif pseudo := token["pseudo"]:
            if pseudo in _NEVER or pseudo.startswith("-"):
                return None
            if pseudo in _ALWAYS:
                compounds[-1].names.append(_ALWAYS[pseudo])
            exact &= pseudo in _ALWAYS
            specificity += _CLASS_WEIGHT
    return Selector(compounds, specificity, exact) if text else None

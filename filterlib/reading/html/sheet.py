"""Read a page's style sheets into the rules that can change what is visible."""

import re

from filterlib.memo import memoised
from filterlib.reading.budget import Budget
from filterlib.reading.html import selectors
from filterlib.reading.html.selectors import Selector
from filterlib.reading.html.styles import Style, cost, read_style, without_comments

# What one unit of `Budget.style` pays for, while a sheet is cut into rules and while one is read.
SHEET_CHARS_PER_UNIT, SELECTOR_CHARS_PER_UNIT = 64, 2
SHEET_UNITS = 10

# Whether the rules in a block apply.
_NEVER, _SOMETIMES, _ALWAYS = range(3)

_BRACKETED = re.compile(r"\([^()]*+\)|\[[^\[\]]*+\]")
_SELECTOR = re.compile(r"(?:[^,(]++|\([^)]*+\)?|(?!))++")
_GENERATED_TEXT = re.compile(r"""content\s*+:\s*+(?:"([^"]++)"|'([^']++)')""")
# Mail is taken to be read on a screen, in light colours.
_OTHER_MEDIUM = re.compile(r"print|speech|prefers-color-scheme\s*+:\s*+dark")
_EVERY_SCREEN = ("", "all", "screen", "only screen", "only all")


class Rule:
    def __init__(self, selector: Selector, style: Style, certain: bool) -> None:
        self.selector, self.style = selector, style
        self.certain = certain  # False if it applies only on some screens, or we cannot tell.


def read_rules(media: str, css: str, names: set[str], budget: Budget) -> list[Rule]:
    """The rules of one sheet, in order. `names` are the page's classes and ids."""
    rules: list[Rule] = []
    budget.style -= SHEET_UNITS + len(css) // SHEET_CHARS_PER_UNIT + css.count("\\")
    if budget.style <= 0:
        return rules
    for selector_list, body, applies in _blocks(_applies(media.lower()), css, budget):
        budget.style -= selector_list.count(",")
        if budget.style <= 0:
            break
        texts = (
            _SELECTOR.findall(selector_list) if "(" in selector_list else selector_list.split(",")
        )
        # Most rules of a template are for classes that this page does not use.
        texts = [text for text in texts if text and _may_match(text, names)]
        if not texts:
            continue
        budget.style -= cost(body) + len("".join(texts)) // SELECTOR_CHARS_PER_UNIT
        if budget.style <= 0:
            break
        style = read_style(body)
        if not (style.normal or style.important):
            continue
        for text in texts:
            if selector := selectors.parse(text):
                rules.append(Rule(selector, style, applies == _ALWAYS and selector.exact))
    return rules


def generated_text(css: str) -> list[str]:
    """The text that rules such as `p::after { content: "…" }` add to a page."""
    found = _GENERATED_TEXT.findall(css, 0, 256 * 1024) if "content" in css else ()
    return [one or other for one, other in found if len(one or other) > 8]


def _may_match(selector: str, names: set[str]) -> bool:
    """Whether every class and id that the selector requires is among `names`."""
    if "(" in selector or "[" in selector:
        selector = _BRACKETED.sub("", _BRACKETED.sub("", selector))
    start = -1  # Of the name that is being read.
    for at in range(len(selector) + 1):
        character = selector[at] if at < len(selector) else " "
        if start >= 0 and not ("a" <= character <= "z" or character in "-_" or character.isalnum()):
            if at > start + 1 and character != "\\" and selector[start:at] not in names:
                return False
            start = -1
        if character in ".#":
            start = at
    return True


def _blocks(applies: int, css: str, budget: Budget) -> list[tuple[str, str, int]]:
    """The selectors and the body of each rule, and whether it applies."""
    css = without_comments(css)
    if "--" in css:
        css = css.replace("<!--", "").replace("-->", "")
    css += "}"  # The end of the sheet closes a block that is still open.
    blocks: list[tuple[str, str, int]] = []
    open_blocks, start = [("", applies)], 0
    for at, brace in enumerate(css):
        if brace not in "{}":
            continue
        budget.style -= 1
        if budget.style <= 0:
            return []
        selector_list, applies = open_blocks[-1]
        end = at if brace == "}" else css.rfind(";", start, at)
        if selector_list and applies != _NEVER and end > start and css.find(":", start, end) >= 0:
            blocks.append((selector_list, css[start:end], applies))
        if brace == "}":
            if len(open_blocks) > 1:
                open_blocks.pop()
        elif (head := css[max(end + 1, start) : at].strip()).startswith("@"):
            condition = _applies(head[6:]) if head.startswith("@media") else _SOMETIMES
            open_blocks.append((selector_list, min(applies, condition)))
        else:
            # A rule within another is taken without the outer selector, so it may not apply.
            open_blocks.append((head, min(applies, _SOMETIMES) if selector_list else applies))
        start = at + 1
    return blocks


@memoised(256)
def _applies(media: str) -> int:
    queries = [query.strip() for query in media[:500].split(",")]
    if any(query in _EVERY_SCREEN for query in queries):
        return _ALWAYS
    is_elsewhere = all(_OTHER_MEDIUM.search(query) and "not" not in query for query in queries)
    return _NEVER if is_elsewhere and " or " not in media else _SOMETIMES

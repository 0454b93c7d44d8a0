"""Find the look of each element, from its attributes, its style and the rules that match it."""

from filterlib.reading.budget import Budget
from filterlib.reading.html.look import HIDDEN, UNSURE, Look, restyle
from filterlib.reading.html.markup import Attributes, Element, Markup
from filterlib.reading.html.properties import DOUBT, Effects
from filterlib.reading.html.selectors import Compound
from filterlib.reading.html.sheet import Rule, read_rules
from filterlib.reading.html.styles import (
    PRESENTATION,
    Style,
    add_presentation,
    cost,
    read_style,
    without_comments,
)
from filterlib.reading.html.values import rgba

# Units of `Budget.style`.
ELEMENT_UNITS, STEPS_PER_UNIT = 5, 3

# What a browser does to a tag unless told otherwise.
_BROWSER_STYLE: dict[str, Effects] = (
    dict[str, Effects](a={"colour": rgba(0, 0, 238)}, bdo={"reversed": True})
    | {
        tag: {"removed": True}
        for tag in "datalist dialog iframe noembed noframes rp script style template title".split()
    }
    # These show their text only once opened, or in place of something else.
    | {
        tag: {DOUBT: True}
        for tag in "audio canvas details math meter object select svg textarea video".split()
    }
)
_NO_STYLE = Style()
# The attributes that bear on an element's look, whatever the page's style sheets say.
_STYLING_ATTRIBUTES = frozenset(("style", *PRESENTATION))


class Context:
    """All that an element's children need to know of it. Elements that are alike share one."""

    def __init__(self, look: Look, matched: int, matched_above: int) -> None:
        self.look = look
        self.is_removed = self.look.at_best == HIDDEN
        self.parts_words = not (self.is_removed or self.look.inline)  # If it is a block or a cell.
        # A bit for each `_Step` that the element matched, and for those that it or an ancestor did.
        self.matched, self.matched_above = matched, matched_above
        self.children: dict[int, Context] = {}  # By `Element.styling`.


class _Step:
    """One compound of a selector. A selector is matched a step at a time, from the outside in."""

    def __init__(
        self, compound: Compound, after: int, bit: int, rank: tuple[int, int], rule: Rule
    ) -> None:
        self.names, self.tests, self.is_child = compound
        self.after = after  # The bit of the step before it, or 0.
        self.bit = bit  # Its own, or 0 for the last step, which makes the rule apply.
        self.rank = rank  # Of the rule: its specificity, then its place.
        self.rule = rule


class Cascade:
    """The styles of one page."""

    def __init__(self, markup: Markup, budget: Budget) -> None:
        self._budget = budget
        self._steps: dict[str, list[_Step]] = {}  # By a name that each requires.
        self._bits = 0
        self._styles: dict[str, Style] = {}
        self._contexts: dict[object, Context] = {}
        self._stylings: dict[object, int] = {}
        self._keys = _STYLING_ATTRIBUTES
        if markup.sheets:
            self._add_sheets(markup)
        self.root = self._context(Look() if budget.style > 0 else Look().doubted(), 0, 0)

    def _add_sheets(self, markup: Markup) -> None:
        classes, ids = set(), set()
        for element in markup.elements.values():
            classes.add(element.attributes.get("class", ""))
            ids.add(element.attributes.get("id", ""))
        names = {"." + name for name in " ".join(classes).lower().split()}
        names |= {"#" + name for name in " ".join(ids).lower().split()}
        tested = {"class", "id"}
        for media, css in markup.sheets:
            for rule in read_rules(media, css, names, self._budget):
                self._add_rule(rule, tested)
        if self._steps:
            self._keys = self._keys.union(tested)

    def _add_rule(self, rule: Rule, tested: set[str]) -> None:
        """Also add the attributes that the rule tests to `tested`."""
        compounds, specificity, _ = rule.selector
        after, rank = 0, (specificity, self._bits)
        for compound in compounds:
            self._bits += 1
            bit = 0 if compound is compounds[-1] else 1 << self._bits
            step = _Step(compound, after, bit, rank, rule)
            name = min(step.names) if step.names else ""  # "#" and "." sort before letters.
            self._steps.setdefault(name, []).append(step)
            for test in step.tests:
                tested.add(test.name)
            after = bit

    def child(self, parent: Context, element: Element) -> Context:
        if element.styling < 0:
            element.styling = self._styling(element)
        context = parent.children.get(element.styling)
        if context is None:
            context = self._new_child(parent, element.tag, element.attributes)
            parent.children[element.styling] = context
        return context

    def _styling(self, element: Element) -> int:
        words = [element.tag]
        for name, value in element.attributes.items():
            if name in self._keys:
                words.append(name)
                words.append(value)
        return self._stylings.setdefault(tuple(words), len(self._stylings))

    def _context(self, look: Look, matched: int, matched_above: int) -> Context:
        key = look.key(), matched, matched_above
        context = self._contexts.get(key)
        if context is None:
            context = self._contexts[key] = Context(look, matched, matched_above)
        return context

    def _new_child(self, parent: Context, tag: str, attributes: Attributes) -> Context:
        if parent.is_removed:
            return parent
        self._budget.style -= ELEMENT_UNITS
        inline = self._inline(attributes["style"]) if "style" in attributes else _NO_STYLE
        base = _BROWSER_STYLE[tag].copy() if tag in _BROWSER_STYLE else {}
        if self._budget.style <= 0:
            return self._context(restyle(parent.look, base).doubted(), 0, 0)
        if attributes:
            add_presentation(base, tag, attributes)
        rules: list[Rule] = []
        matched = self._match(parent, tag, attributes, rules) if self._steps else 0
        look = restyle(parent.look, _cascade(base, rules, inline, None))
        for rule in rules:
            if not rule.certain and self._budget.style > 0:
                self._budget.style -= ELEMENT_UNITS + len(rules) // STEPS_PER_UNIT
                other = restyle(parent.look, _cascade(base, rules, inline, rule))
                if other.sight != look.sight or other.at_best != look.at_best:
                    # Whether the text is seen turns on this rule.
                    look = (other if other.at_best < look.at_best else look).doubted()
                    look.sight = UNSURE
                    break
        if look is parent.look and matched == parent.matched:
            return parent
        return self._context(look, matched, parent.matched_above | matched)

    def _inline(self, text: str) -> Style:
        style = self._styles.get(text)
        if style is None:
            self._budget.style -= cost(text)
            if self._budget.style <= 0:
                return _NO_STYLE
            style = self._styles[text] = read_style(without_comments(text))
        return style

    def _match(self, parent: Context, tag: str, attributes: Attributes, rules: list[Rule]) -> int:
        """Return the steps that the element matches. Add its rules to `rules`, weakest first."""
        names = {"", tag}
        if "class" in attributes:
            for name in attributes["class"].lower().split():
                names.add("." + name)
        if "id" in attributes:
            names.add("#" + attributes["id"].lower())
        steps: list[_Step] = []
        for name in names:
            steps += self._steps.get(name, ())
        self._budget.style -= (len(names) + len(steps)) // STEPS_PER_UNIT
        matched, found = 0, []
        for step in steps:
            above = parent.matched if step.is_child else parent.matched_above
            if (not step.after or step.after & above) and self._passes(step, names, attributes):
                matched |= step.bit
                if not step.bit:
                    found.append((step.rank, step.rule))
        self._budget.style -= len(found)
        found.sort()  # No two have the same rank.
        rules += [rule for _, rule in found]
        return matched

    def _passes(self, step: _Step, names: set[str], attributes: Attributes) -> bool:
        for name in step.names:
            if name not in names:
                return False
        self._budget.style -= len(step.tests)
        for name, compare, value in step.tests:
            if name not in attributes or not compare(attributes[name][:2000].lower(), value):
                return False
        return True

    def close(self) -> None:
        """Break the cycles among the contexts, so that they are freed at once."""
        for context in self._contexts.values():
            context.children.clear()


def _cascade(base: Effects, rules: list[Rule], inline: Style, also: Rule | None) -> Effects:
    """Merge the certain rules, and `also`, so that each effect comes from the strongest source."""
    styles = [rule.style for rule in rules if rule.certain or rule is also]
    styles.append(inline)
    effects = base.copy()
    for style in styles:
        if style.normal:
            effects.update(style.normal)
    for style in styles:
        if style.important:
            effects.update(style.important)
    return effects

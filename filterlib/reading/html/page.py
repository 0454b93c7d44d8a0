"""Put a page's text together, sorted by how likely a recipient is to see it."""

from array import array

from filterlib.reading.budget import Budget
from filterlib.reading.html import markup as parser
from filterlib.reading.html import sheet
from filterlib.reading.html.cascade import Cascade, Context
from filterlib.reading.html.look import HIDDEN, UNSURE, VISIBLE
from filterlib.reading.html.markup import Attributes, Element, Markup
from filterlib.reading.plain import from_codes

LINK_TEXT_PIECES = 20

# Stands for a line break until the source's own line ends have become spaces. The parser
# itself never passes a NUL on.
_BREAK = "\0"
_UNSURE_MARK = "\x01"
_ONE_CODE = array("I", [0])


class Page:
    def __init__(self, text: str) -> None:
        self.text = text  # What every client shows.
        self.unsure = ""  # Each line that holds UNSURE text, whole.
        self.hidden = ""  # What styles hide.
        # What stands in for images, what only Outlook shows, and the like.
        self.incidental = ""
        # Each link's target and text.
        self.links: list[tuple[str, str]] = []
        self.hidden_links: list[tuple[str, str]] = []
        self.images = 0
        self.tags: set[str] = set()
        self.asks_for_password = self.has_script = False


def render(html: str, budget: Budget) -> Page:
    renderer = _Renderer(parser.parse(html, budget), budget)
    page = renderer.render()
    renderer.cascade.close()
    budget.missed_text |= budget.style <= 0
    return page


class _Renderer:
    """Styles only the elements that turn out to hold something: most hold only other elements."""

    def __init__(self, markup: Markup, budget: Budget) -> None:
        self.markup, self.budget = markup, budget
        self.cascade = Cascade(markup, budget)
        self.page = Page("")
        self.open: list[Element] = []
        # The root's, then those of the outermost open elements.
        self.contexts: list[Context] = [self.cascade.root]
        self.pieces: list[str] = [_BREAK]  # VISIBLE and UNSURE text.
        self.unsure_at: list[int] = []
        self.hidden: list[str] = []
        self.incidental: list[str] = []
        self.unparsed = [markup.rest]
        self.link: tuple[str, int] | None = None  # Its target, and its first piece.

    def render(self) -> Page:
        opened, contexts, pieces = self.open, self.contexts, self.pieces
        for element in self.markup.elements.values():
            self.page.tags.add(element.tag)
        for event in self.markup.events:
            if isinstance(event, str):
                # Blanks at the start of a line are dropped anyway.
                if pieces[-1] is not _BREAK or not _is_blank(event):
                    self._add_text(event)
                continue
            if event is not None:
                opened.append(event)
            element = opened[-1]
            if element.is_block or element.is_cell:
                if pieces[-1] is not _BREAK and self._context().parts_words:
                    pieces.append(" " if element.is_cell else _BREAK)
                if self.hidden:
                    self.hidden.append(_BREAK)
            elif element.is_link:
                self._close_link()
                if event is not None and "href" in element.attributes:
                    self._open_link(element.attributes["href"].strip())
            elif event is not None and element.attributes:
                self._add_attributes(element.tag, element.attributes)
            if event is None:
                if len(contexts) > len(opened):
                    contexts.pop()
                opened.pop()
        return self._finish()

    def _context(self) -> Context:
        """That of the innermost open element."""
        contexts, opened = self.contexts, self.open
        context = contexts[-1]
        while len(contexts) <= len(opened):
            context = self.cascade.child(context, opened[len(contexts) - 1])
            contexts.append(context)
        return context

    def _add_text(self, text: str) -> None:
        context = self._context()
        sight = context.look.sight
        if context.look.may_be_reversed:
            self.incidental.append(text[::-1])
        element = self.open[-1] if self.open else None
        if element is not None and element.holds_raw_text:
            # Within <svg> or <math> these do not hold raw text, so a browser shows what follows.
            if "</" in text and not self.page.tags.isdisjoint(("svg", "math")):
                self.unparsed.append(text)
                return
            if sight == HIDDEN:
                if element.tag == "title":
                    self.incidental.append(text)
                return
            sight = UNSURE
        if sight == HIDDEN:
            self.hidden.append(text)
            return
        if sight != VISIBLE and not _is_blank(text):
            self.unsure_at.append(len(self.pieces))
        self.pieces.append(text)

    def _add_attributes(self, tag: str, attributes: Attributes) -> None:
        if tag == "img":
            if not self._context().is_removed:
                self.page.images += 1
                self.incidental += _BREAK, attributes.get("alt", "")
        elif tag == "input":
            kind = attributes.get("type", "").strip().lower()
            self.page.asks_for_password |= kind == "password"
            if kind != "hidden":
                self.incidental += _BREAK, attributes.get("value", "")
        elif tag == "iframe" and "srcdoc" in attributes:
            self.unparsed.append(attributes["srcdoc"])
        elif tag in ("body", "svg"):
            self.page.has_script |= "onload" in attributes

    def _open_link(self, target: str) -> None:
        if self._context().is_removed:
            self.page.hidden_links.append((target, ""))
        else:
            self.link = target, len(self.pieces)

    def _close_link(self) -> None:
        if self.link:
            target, at = self.link
            text = "".join(self.pieces[at : at + LINK_TEXT_PIECES]).replace(_BREAK, " ")
            self.page.links.append((target, text.strip()))
            self.link = None

    def _finish(self) -> Page:
        page, pieces = self.page, self.pieces
        if self.unsure_at:
            marked = pieces.copy()
            for at in self.unsure_at:
                marked[at], pieces[at] = _UNSURE_MARK + pieces[at], ""
            lines = [line for line in "".join(marked).split(_BREAK) if _UNSURE_MARK in line]
            page.unsure = _lines([_BREAK.join(lines).replace(_UNSURE_MARK, "")])
        if unparsed := " ".join(self.unparsed):
            text, links = parser.skim(unparsed, self.budget)
            page.unsure = f"{page.unsure}\n{text}".strip()
            page.hidden_links += [(target, "") for target in links]
        page.text, page.hidden = _lines(pieces), _lines(self.hidden)
        for _, css in self.markup.sheets:
            self.incidental += _BREAK, _BREAK.join(sheet.generated_text(css))
        if outlook := parser.outlook_markup(self.markup.comments):
            self.incidental += _BREAK, parser.skim(outlook, self.budget)[0]
        page.incidental = _lines(self.incidental)
        page.has_script |= "script" in page.tags or "<script" in self.markup.rest
        return page


def _is_blank(text: str) -> bool:
    for character in text:  # noqa: SIM110 (this loop is compiled to C)
        if not character.isspace():
            return False
    return True


def _lines(pieces: list[str]) -> str:
    """Join the pieces. Blanks between words become one space, or one line end if any is a break."""
    if not (text := "".join(pieces)):
        return ""
    result = codes = _ONE_CODE * len(text)
    length = gap = 0  # `gap` is the character that is due before the next word, or 0.
    for character in text:
        if character == "\0":
            gap = ord("\n")
        elif character.isspace():
            gap = gap or ord(" ")
        else:
            if gap and length:
                codes[length] = gap
                length += 1
            codes[length], gap = ord(character), 0
            length += 1
    return from_codes(result, length)

"""Read the visible text and the links of an HTML part.

The parser streams, and builds no tree: a browser's tree builder takes quadratic time and memory
on unclosed tags, which a sender can supply at will.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from lxml import etree

from filterlib.reading import css

CHUNK_BYTES = 8 * 1024
# Deeper than this, reading goes on as if every open element had been closed.
FLATTEN_DEPTH = 512
# Tags and character references read of one message. The rest is left unread.
MARKUP_BUDGET = 200_000
STYLE_SHEET_CHARS = 256 * 1024
LINK_TEXT_PIECES = 20

# Stands for a line break until the source's own line ends have become spaces. The parser
# itself never passes a NUL on.
_BREAK = "\0"
_UNRENDERED = frozenset(
    ("style", "script", "title", "template", "iframe", "noembed", "noframes", "datalist", "xml")
)
_SEPARATORS = dict.fromkeys(("td", "th", "img"), " ") | dict.fromkeys(
    ["address", "article", "aside", "blockquote", "br", "caption", "center", "dd", "div", "dl", "dt", "footer", "form", "h1", "h2", "h3", "h4", "h5", "h6", "header", "hr", "li", "main", "nav", "ol", "option", "p", "pre", "section", "table", "tr", "ul"],
    _BREAK,
)
_REMOVED = css.Look(removed=True, hidden=True)
_LINK_COLOUR = (("color", "#0000ee"),)


class Link(NamedTuple):
    target: str
    text: str = ""


@dataclass(slots=True)
class Page:
    text: str = ""
    links: list[Link] = field(default_factory=list)
    images: int = 0
    hidden_chars: int = 0
    tags: set[str] = field(default_factory=set)
    markup: int = 0


def render(html: str, most_chars: int, markup_budget: int) -> Page:
    """Read until `most_chars` visible characters or `markup_budget` tags have been seen."""
    data = html.encode("utf-8", "replace")
    reader = _Reader()
    parser = None
    for start in range(0, len(data), CHUNK_BYTES):
        if reader.visible_chars >= most_chars or reader.page.markup >= markup_budget:
            break
        if parser is not None and len(reader.looks) > FLATTEN_DEPTH:
            parser.close()
            parser = None
        if parser is None:
            parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)
        chunk = data[start : start + CHUNK_BYTES]
        reader.page.markup += chunk.count(b"<") + chunk.count(b"&")
        parser.feed(chunk)
    if parser is not None:
        parser.close()
    lines = " ".join("".join(reader.pieces).split()).split(_BREAK)
    reader.page.text = "\n".join(filter(None, map(str.strip, lines)))
    return reader.page


class _Reader:
    """An lxml parser target. The parser supplies the end tags that the source leaves out."""

    def __init__(self) -> None:
        self.page = Page()
        self.pieces: list[str] = []
        self.visible_chars = 0
        self.looks = [css.Look()]
        self.restyled: dict[tuple[css.Look, css.Declarations], css.Look] = {}
        self.rules: dict[str, css.Declarations] = {}
        self.sheet: list[str] | None = None
        self.sheet_budget = STYLE_SHEET_CHARS
        self.open_link: tuple[str, int] | None = None

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        look = self.looks[-1]
        self.page.tags.add(tag)
        if tag in _UNRENDERED:
            look = _REMOVED
            if tag == "style":
                self.sheet = []
        elif (attributes or self.rules) and (declared := self._declared(tag, attributes)):
            key = look, declared
            look = self.restyled.get(key) or self.restyled.setdefault(key, css.restyle(*key))
        self.looks.append(look)
        if look.removed:
            return
        if tag in _SEPARATORS:
            self.pieces.append(_SEPARATORS[tag])
            self.page.images += tag == "img"
        elif tag in ("a", "area") and "href" in attributes:
            self._close_link()
            self.open_link = attributes["href"], len(self.pieces)

    def end(self, tag: str) -> None:
        look = self.looks.pop() if len(self.looks) > 1 else self.looks[0]
        if tag in _SEPARATORS:
            if not look.removed:
                self.pieces.append(_SEPARATORS[tag])
        elif tag in ("a", "area"):
            self._close_link()
        elif tag == "style" and self.sheet is not None:
            sheet = "".join(self.sheet)[: self.sheet_budget]
            self.sheet_budget -= len(sheet)
            self.rules.update(css.rules(sheet))
            self.sheet = None

    def data(self, text: str) -> None:
        look = self.looks[-1]
        if not look.hidden:
            self.pieces.append(text)
            self.visible_chars += len(text.strip())
        elif look is not _REMOVED:
            self.page.hidden_chars += len(text.strip())
        elif self.sheet is not None:
            self.sheet.append(text)

    def close(self) -> None:
        self._close_link()
        del self.looks[1:]

    def _close_link(self) -> None:
        if self.open_link:
            target, at = self.open_link
            text = "".join(self.pieces[at : at + LINK_TEXT_PIECES]).replace(_BREAK, " ")
            self.page.links.append(Link(target.strip(), text.strip()))
            self.open_link = None

    def _declared(self, tag: str, attributes: dict[str, str]) -> css.Declarations:
        """Gather an element's declarations, weakest first."""
        declared: css.Declarations = _LINK_COLOUR if tag == "a" else ()
        style = ""
        selectors = [tag]
        for name, value in attributes.items():
            if name == "style":
                style = value
            elif name == "class":
                if self.rules:
                    selectors += ["." + word for word in value[:200].lower().split()]
            elif name == "id":
                selectors.append("#" + value.lower())
            elif name == "hidden":
                declared += (("display", "none"),)
            elif name == "bgcolor":
                declared = (("background-color", value[:40].lower()), *declared)
            elif name == "background":
                declared += (("background-image", "url()"),)
            elif (name, tag) in (("color", "font"), ("text", "body")):
                declared += (("color", value[:40].lower()),)
        if self.rules:
            for selector in selectors:
                declared += self.rules.get(selector, ())
        return declared + css.declarations(style) if style else declared

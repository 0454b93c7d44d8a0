"""Parse HTML into a flat list of events, as far as the budget allows.

The parser streams, and builds no tree: a browser's tree builder takes quadratic time and memory
on unclosed tags, which a sender can supply at will.
"""

import re
import threading
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from html import unescape
from itertools import islice

from lxml import etree

from filterlib.reading.budget import Budget

CHUNK_BYTES = 4 * 1024
# The parser searches the open elements for each end tag, so their number is bounded.
MAX_OPEN_ELEMENTS = 512
# What one unit of `Budget.markup` pays for, beside one "<" or two "&".
BYTES_PER_UNIT = 32
# Of a text that `skim` finds, this much at each end is kept.
SKIM_CHARS_KEPT, SKIM_LINKS = 8_000, 20
MIN_SKIM_CHARS = 300  # At each end, once `Budget.skim_chars` is spent.
SKIM_CHARS_PER_REFERENCE = 32
# lxml 6 keeps every tag and attribute name that a thread has seen until the thread ends, and
# senders invent names. Past this many, each page is read in a thread of its own.
MAX_NAMES_KEPT = 50_000

Attributes = dict[str, str]

_BLOCKS = frozenset(
    "address article aside blockquote br caption center dd div dl dt footer form h1 h2 h3 h4 h5 "
    "h6 header hr li main nav ol option p pre section table tr ul".split()
)
_CELLS = frozenset(("td", "th"))
_LINKS = frozenset(("a", "area"))
_RAW_TEXT = frozenset(("script", "style", "title"))

# Base64 in lines too long to be words. Some writers escape its "+" and "/".
_INLINE_DATA = re.compile(
    rb";base64,(?:[A-Za-z0-9+/=%]++|&#(?:4[37]|x2[BbFf]);|(?<=\S{60})\r?\n|(?!))++"
)
_LONG_NUMBER = re.compile(r"&#0*+(\d{1,8}+)\d*+|&#0++")
_TAGS_AND_BLANKS = re.compile(r"<[^>]*+>?(?:\s*+<[^>]*+>?|(?!))*+|&(?:nbsp|zwn?j|shy);")
_HREF = re.compile(r"href=[\"']?(https?:[^\s\"'<>]{1,500})")
_NOT_TEXT = re.compile(r"<(style|xml)\b.*?(?:</\1|\Z)", re.DOTALL | re.IGNORECASE)


class Element:
    """A start tag. Those of a page that are spelled alike are one object."""

    def __init__(self, tag: str, attributes: Attributes) -> None:
        self.tag, self.attributes = tag, attributes
        self.is_block, self.is_cell, self.is_link = tag in _BLOCKS, tag in _CELLS, tag in _LINKS
        self.holds_raw_text = tag in _RAW_TEXT
        self.styling = -1  # For `Cascade`: the same number for elements that are styled alike.


class Markup:
    def __init__(self) -> None:
        # A start tag, a piece of text, or None for an end tag. Every start tag gets its end tag.
        self.events: list[Element | str | None] = []
        self.elements: dict[object, Element] = {}  # Each once.
        self.sheets: list[tuple[str, str]] = []  # The `media` attribute and text of each <style>.
        self.comments: list[str] = []
        self.rest = ""  # What the budget did not reach.


_per_thread = threading.local()


def parse(html: str, budget: Budget) -> Markup:
    # Within SVG, CDATA holds text, which the parser would take for a comment.
    if "[" in html and "<![CDATA[" in html:
        html = html.replace("<![CDATA[", "").replace("]]>", "")
    data = html.encode("utf-8", "replace")
    if b";base64," in data:
        data = _INLINE_DATA.sub(b"", data)  # An inline image is large, and says nothing.
    if etree.memory_debugger.dict_size() > MAX_NAMES_KEPT:
        with ThreadPoolExecutor(1) as short_lived:
            return short_lived.submit(_parse_once, data, budget).result()
    # A parser is slow to make, so each thread keeps one, unless it fails halfway.
    recorder = _per_thread.__dict__.pop("recorder", None) or _Recorder()
    markup = recorder.parse(data, budget)
    _per_thread.recorder = recorder
    return markup


def skim(html: str, budget: Budget) -> tuple[str, list[str]]:
    """Get text and links out of markup without parsing it, or judging what is hidden."""
    half = max(budget.skim_chars // 2, MIN_SKIM_CHARS)
    if len(html) > 2 * half:
        html = f"{html[:half]}> {html[-half:].partition('>')[2]}"
    budget.skim_chars -= len(html)
    text = " ".join(_TAGS_AND_BLANKS.sub(" ", html).split(None, SKIM_CHARS_KEPT)).rstrip()
    kept = min(half, SKIM_CHARS_KEPT)
    if len(text) > 2 * kept:
        text = f"{text[:kept]}\n{text[-kept:]}"
    budget.skim_chars -= text.count("&") * SKIM_CHARS_PER_REFERENCE
    links = [_unescape(found[1]) for found in islice(_HREF.finditer(html), SKIM_LINKS)]
    return _unescape(text), links


def _unescape(text: str) -> str:
    """`unescape` raises an error on a number of thousands of digits."""
    return unescape(_LONG_NUMBER.sub(r"&#\1", text))


def outlook_markup(comments: list[str]) -> str:
    """What is in conditional comments, such as `<!--[if mso]>…<![endif]-->`. Outlook shows it."""
    shown = [comment.partition(">")[2] for comment in comments if comment.startswith("[if")]
    return _NOT_TEXT.sub("<", "".join(shown))


def _parse_once(data: bytes, budget: Budget) -> Markup:
    recorder = _Recorder()
    try:
        return recorder.parse(data, budget)
    finally:
        del recorder.parser  # Ends their cycle, so that the names go now.


class _Recorder:
    """An lxml parser target. The parser supplies the end tags that the source leaves out."""

    def __init__(self) -> None:
        self.markup = Markup()
        self.depth = self.last_start = 0  # The latter is the index of an event.
        self.parser = etree.HTMLParser(target=self, encoding="utf-8", huge_tree=True)

    def parse(self, data: bytes, budget: Budget) -> Markup:
        at = 0
        while at < len(data) and budget.markup > 0 and self.depth <= MAX_OPEN_ELEMENTS:
            # A chunk ends before a tag if it can, so that stopping after it cuts no tag in two.
            end = at + CHUNK_BYTES
            if end < len(data) and (tag := data.rfind(b"<", at + 1, end)) >= 0:
                end = tag
            chunk, at = data[at:end], end
            budget.markup -= _cost(chunk)
            self.parser.feed(chunk)
        if at:
            self.parser.close()
        markup, self.markup = self.markup, Markup()
        markup.rest = data[at:].decode("utf-8", "ignore")
        budget.missed_text |= bool(markup.rest)
        return markup

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        markup = self.markup
        # For a tag without attributes, lxml passes another kind of mapping, which is slow to ask.
        key = _spelling(tag, attributes) if isinstance(attributes, dict) else tag
        element = markup.elements.get(key)
        if element is None:
            element = Element(tag, attributes if isinstance(attributes, dict) else {})
            markup.elements[key] = element
        self.last_start = len(markup.events)
        markup.events.append(element)
        self.depth += 1

    def data(self, text: str) -> None:
        self.markup.events.append(text)

    def comment(self, text: str) -> None:
        self.markup.comments.append(text)

    def end(self, tag: str) -> None:
        markup = self.markup
        if self.depth:
            if tag == "style":
                self._add_sheet()
            markup.events.append(None)
            self.depth -= 1

    def _add_sheet(self) -> None:
        content = self.markup.events[self.last_start :]
        element = content[0]
        assert isinstance(element, Element)
        text = "".join([event for event in content if isinstance(event, str)])
        self.markup.sheets.append((element.attributes.get("media", ""), text))

    def close(self) -> None:
        while self.depth:
            self.end("")


def _spelling(tag: str, attributes: Attributes) -> tuple[str, ...]:
    words = [tag]
    for name, value in attributes.items():
        words.append(name)
        words.append(value)
    return tuple(words)


def _cost(chunk: bytes) -> int:
    """The units of `Budget.markup` that parsing it takes."""
    tags = references = 0
    for byte in chunk:
        tags += byte == ord("<")
        references += byte == ord("&")
    return 1 + tags + references // 2 + len(chunk) // BYTES_PER_UNIT

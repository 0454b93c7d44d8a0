"""Read what a recipient will see of a message, and set apart what they only might see."""

import re
from itertools import islice

from filterlib.hazards import inventory
from filterlib.reading import mime, plain
from filterlib.reading.budget import Budget
from filterlib.reading.gateways import real_target
from filterlib.reading.headers import decode_header, parse_address
from filterlib.reading.html.page import Page, render
from filterlib.reading.layout import Layout
from filterlib.reading.message import GTUBE, Link, Message, Passage, Place, Sign
from filterlib.reading.mime import Entity

TEXT_CHARS = 32_000
END_CHARS = 4_000  # Of a longer text, this much of the end is read too.
MAX_TEXT_CHARS = 100_000  # Long letters are common, so only a longer text counts as unread.
PASSAGE_CHARS = 12_000
SUBJECT_CHARS = 500
MAX_LINKS = 200
MAX_PASSAGES = 8
# Of more parts than this in the body, the first and the largest are read. So too of attachments.
MAX_BODY_PARTS, MAX_OTHER_PARTS, MAX_PARTS_OF_ALTERNATIVE = 64, 12, 4
ATTACHED_TEXT_BYTES = 256 * 1024
# Hidden text is scored only from this length, or if it is as long as what is shown.
MIN_HIDDEN_CHARS = 40
# A message that uses up a budget before this much text is found has buried its text.
BURIED_CHARS = 500
LETTER_CHARS = 100  # A shorter body is only a cover note.

# Starts with a literal, which `re` finds quickly; the scheme is checked behind it.
_URL = re.compile(r"://(?:(?<=(?i:http)://)|(?<=(?i:https)://))[!#-'*-;=?-\\^-~]++")
_LOOKS_LIKE_HTML = re.compile(r"\s*+<(?:!doctype html|html|body)\b", re.IGNORECASE)
_SAMPLES = 16


def read(raw: bytes, max_chars: int = TEXT_CHARS) -> Message:
    """Read any bytes, up to `max_chars` of text. Raises `LimitError`, and nothing else."""
    if type(raw) is not bytes:  # Compiled code takes no other kind.
        raw = bytes(memoryview(raw))
    budget = Budget(len(raw))
    root = mime.parse(raw, budget)
    subject = decode_header(root.header(b"subject"))[:SUBJECT_CHARS]
    message = Message(subject, parse_address(root.header(b"from")))
    if reply_to := root.header(b"reply-to"):
        message.reply_to = parse_address(reply_to)
    layout = Layout(root, budget)
    _Reader(message, layout, budget, max_chars).read()
    if layout.files or layout.missed_files:
        message.files = inventory.examine(layout, budget, len(raw))
    return message


class _Reader:
    """The body is read first, so that nothing else can use up the budget before it."""

    def __init__(self, message: Message, layout: Layout, budget: Budget, max_chars: int) -> None:
        self.message, self.layout, self.budget, self.max_chars = message, layout, budget, max_chars
        self.found_chars = 0  # Of text that is surely shown.

    def read(self) -> None:
        message, layout = self.message, self.layout
        self._read_body()
        for version in self._choose(layout.alternatives, MAX_OTHER_PARTS):
            self._read_apart(version, Place.ALTERNATIVE)
        for version in self._choose([[part] for part in layout.attached], MAX_OTHER_PARTS):
            self._read_apart(version, Place.ATTACHMENT)
        message.attachments = layout.attachments
        if self.budget.missed_text and self.found_chars < BURIED_CHARS:
            self._note(Sign.BURIED_TEXT)
        elif self.budget.missed_text or self.budget.missed_names:
            self._note(Sign.UNREAD_CONTENT)

    def _choose(self, versions: list[list[Entity]], most: int) -> list[list[Entity]]:
        if len(versions) <= most:
            return versions
        self.budget.missed_text = True
        sizes = [sum([part.size for part in version]) for version in versions]
        first = most // 4
        largest = sorted(range(first, len(sizes)), key=sizes.__getitem__)[first - most :]
        return versions[:first] + [versions[at] for at in sorted(largest)]

    def _read_body(self) -> None:
        message = self.message
        pages = self._pages(self.layout.body, MAX_BODY_PARTS, Place.BODY)
        text = "\n".join([page.text for page in pages if page.text])
        message.text = text[: self.max_chars]
        if len(text) > self.max_chars:
            self.budget.missed_text |= len(text) > MAX_TEXT_CHARS
            self._add(Place.END, text[-END_CHARS:], [])
        has_doubtful_text = False
        for page in pages:
            message.links += _as_links(page.links[: MAX_LINKS - len(message.links)])
            has_doubtful_text |= bool(page.unsure or page.hidden or page.incidental)
            if page.tags:
                message.images += page.images
                message.hidden_chars += plain.printed_length(page.hidden[: self.max_chars])
                message.html_tags |= page.tags
        if has_doubtful_text:
            self._add_doubtful(pages, len(message.text), Place.UNSURE, Place.HIDDEN)
            if not message.text:
                self._promote_unsure_text()

    def _promote_unsure_text(self) -> None:
        """A message is better known by text that may be shown than by none.

        The two change places, so the score is still the worse of both."""
        message = self.message
        for at, (place, text, links) in enumerate(message.passages):
            if place is Place.UNSURE:
                message.text, message.passages[at] = text, Passage(Place.BODY, "", [])
                message.links = message.links or links
                return

    def _read_apart(self, parts: list[Entity], place: Place) -> None:
        pages = self._pages(parts, MAX_PARTS_OF_ALTERNATIVE, place)
        text = "\n".join([page.text for page in pages if page.text])
        # A letter may come with a log or a table. A thin note excuses nothing.
        if place is Place.ATTACHMENT and len(self.message.text) >= LETTER_CHARS:
            text = plain.without_data(_shortened(text))
        if place is Place.ATTACHMENT or _differs(text, self.message.text):
            self._add(place, text, [link for page in pages for link in page.links])
        self._add_doubtful(pages, len(text), place, place)

    def _add_doubtful(self, pages: list[Page], shown: int, unsure: Place, hidden: Place) -> None:
        links = [link for page in pages for link in page.hidden_links]
        if unsure is not Place.UNSURE:  # The view will have no links but these.
            links += [link for page in pages for link in page.links]
        self._add(unsure, plain.tidy("\n".join([page.unsure for page in pages])), links)
        for texts in [page.hidden for page in pages], [page.incidental for page in pages]:
            if len(text := plain.tidy("\n".join(texts))) >= min(MIN_HIDDEN_CHARS, shown):
                self._add(hidden, text, links)

    def _add(self, place: Place, text: str, links: list[tuple[str, str]]) -> None:
        passages = self.message.passages
        if not text:
            return
        if len(passages) == MAX_PASSAGES:
            place, earlier, earlier_links = passages.pop()
            text, links = f"{earlier}\n{text}", [*earlier_links, *links]
        text = _shortened(text)
        passages.append(Passage(place, text, _as_links((links or self._links(text))[:MAX_LINKS])))

    def _pages(self, parts: list[Entity], most: int, place: Place) -> list[Page]:
        if len(parts) > most:
            parts = [part for (part,) in self._choose([[part] for part in parts], most)]
        return [self._page(part, place) for part in parts]

    def _page(self, part: Entity, place: Place) -> Page:
        """Read one part. A plain one is a page with only text and links."""
        is_html = part.media_type == "text/html"
        is_brief = place is Place.ATTACHMENT and not is_html
        source = part.text(self.budget, ATTACHED_TEXT_BYTES if is_brief else 0)
        self.message.gtube |= "*" in source and GTUBE in source
        if is_cut := part.size > ATTACHED_TEXT_BYTES and is_brief:
            self.message.gtube |= part.source.find(GTUBE.encode(), part.start, part.end) >= 0
        if is_html or _LOOKS_LIKE_HTML.match(source):
            page = self._render(source, place)
            if not is_html:  # Most clients show the source.
                self._add(Place.ALTERNATIVE, plain.tidy(source), [])
        else:
            page = Page(
                self.layout.without_uuencoded(plain.unflow(source) if part.parts_words else source)
            )
        page.text = plain.tidy(page.text)
        self.found_chars += len(page.text)
        self.budget.missed_text |= is_cut and len(page.text) < BURIED_CHARS
        if plain.RIGHT_TO_LEFT in page.text:
            self._add(Place.UNSURE, plain.as_drawn(page.text[:PASSAGE_CHARS]), [])
        page.links += self._links(page.text[: self.max_chars])
        return page

    def _render(self, source: str, place: Place) -> Page:
        page = render(source, self.budget)
        page.links = [
            (self._unwrap(target), self._unwrap(text)) for target, text in page.links[:MAX_LINKS]
        ]
        page.hidden_links = [(self._unwrap(t), "") for t, _ in page.hidden_links[:MAX_LINKS]]
        if page.asks_for_password:
            self._note(Sign.PASSWORD_FORM)
        if page.has_script and place is Place.ATTACHMENT:
            self._note(Sign.ATTACHED_SCRIPT)
        return page

    def _links(self, text: str) -> list[tuple[str, str]]:
        return [(self._unwrap(url), "") for url in urls_in(text)]

    def _unwrap(self, url: str) -> str:
        if self.budget.gateway_link_chars > 0 and (target := real_target(url)) != url:
            self.budget.gateway_link_chars -= len(url)
            return target
        return url

    def _note(self, sign: Sign) -> None:
        if sign not in self.message.signs:
            self.message.signs.append(sign)


def _shortened(passage: str) -> str:
    if len(passage) <= PASSAGE_CHARS:
        return passage
    return f"{passage[: PASSAGE_CHARS - END_CHARS - 1]}\n{passage[-END_CHARS:]}"


def urls_in(text: str) -> list[str]:
    if (slash := text.find("/")) < 0:  # One character is found far faster than a pattern.
        return []
    urls = _URL.finditer(text, max(slash - 1, 0))
    return ["http" + url[0] for url in islice(urls, MAX_LINKS)]


def _as_links(pairs: list[tuple[str, str]]) -> list[Link]:
    return [tuple.__new__(Link, pair) for pair in pairs]  # Several times faster than `Link(...)`.


def _differs(other: str, shown: str) -> bool:
    """Tell, from a sample of its words, whether `shown` lacks most of `other`."""
    words = [word for word in other[:1500].split() if len(word) > 3 and "/" not in word]
    sample = words[:: len(words) // _SAMPLES + 1]
    return 2 * len([word for word in sample if word[:12] in shown]) < len(sample) or not shown

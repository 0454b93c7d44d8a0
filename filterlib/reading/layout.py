"""Sort a message's parts by how a mail client presents them, opening containers on the way."""

import re

from filterlib.reading import containers, mime
from filterlib.reading.budget import Budget
from filterlib.reading.containers import uuencode
from filterlib.reading.message import IN_ARCHIVE, Attachment
from filterlib.reading.mime import Entity

MAX_ATTACHMENTS = 100
NAME_CHARS = 200
# A zip file lists its names at its end.
ZIP_TAIL_BYTES = 256 * 1024

_BODY_TYPES = ("text/plain", "text/html")
# Clients show a text type that they do not know as plain (RFC 2046 section 4.1.4).
_UNKNOWN_TEXT = re.compile(r"text/(?!rfc822-headers|(?:x-)?vcard|directory)")
# A saved file opens in the program that its name picks, whatever type it was sent as.
_TYPE_BY_EXTENSION = dict.fromkeys("htm html shtm shtml xhtml xht svg hta".split(), "text/html") | {
    "txt": "text/plain",
    "text": "text/plain",
}
_OPENS_AS = {"text/plain": "text/plain"} | dict.fromkeys(
    ("text/html", "application/xhtml+xml", "image/svg+xml"), "text/html"
)
_UNOPENED = containers.Contents(complete=False)


class Layout:
    """Each list of entities is text that is shown together."""

    def __init__(self, root: Entity, budget: Budget) -> None:
        self._budget = budget
        self.body: list[Entity] = []
        self.alternatives: list[list[Entity]] = []
        self.attached: list[Entity] = []  # The attachments that are text or HTML.
        self.attachments: list[Attachment] = []
        # Every part that is a file, however many there are, but not the members of zip files.
        self.files: list[Entity] = []
        self.missed_files = False
        self._visit(root, self.body)

    def without_uuencoded(self, text: str) -> str:
        """Take the uuencoded files out of a plain text, and attach them."""
        if "begin" not in text or not uuencode.has_block(text):
            return text
        if not self._budget.open_container(len(text)):
            self._budget.missed_text = self.missed_files = True
            return text
        self._add_files(contents := uuencode.read(text), "uuencode")
        return contents.text

    def _add_files(self, contents: containers.Contents, kind: str) -> None:
        self.missed_files |= contents.missed_files
        if kind == "zip":
            for name, _ in contents.files[: MAX_ATTACHMENTS + 1]:
                self._list(name, IN_ARCHIVE)
            return
        for place, (name, content) in enumerate(contents.files):
            part = Entity.of(content, "application/octet-stream", name)
            if content or kind != "calendar":  # An invitation may only link to a file.
                self.files.append(part)
            if place <= MAX_ATTACHMENTS:
                self._attach(part, [])

    def _visit(self, part: Entity, shown: list[Entity]) -> None:
        if part.media_type == "multipart/alternative":
            self._choose(part.children, shown)
        elif part.children:
            if part.media_type in mime.MESSAGE_TYPES:
                self.files.append(part)
            for child in part.children:
                self._visit(child, shown)
        elif part.media_type in _BODY_TYPES and not part.is_attachment:
            shown.append(part)
            if part.headers and part.is_named:
                self.files.append(part)
        else:
            self.files.append(part)
            if len(self.attachments) < MAX_ATTACHMENTS:
                self._attach(part, shown)
            else:
                self._budget.missed_names = True

    def _choose(self, parts: list[Entity], shown: list[Entity]) -> None:
        """Clients show the last that they can (RFC 2046 section 5.1.4), and prefer HTML."""
        versions = []
        for place, part in enumerate(parts):
            version: list[Entity] = []
            self._visit(part, version)
            if version:
                is_usual = part.media_type in _BODY_TYPES or part.media_type.startswith("multi")
                versions.append((is_usual, version[0].media_type == "text/html", place, version))
        if versions:
            versions.sort()
            shown += versions.pop()[-1]
            self.alternatives += [ranked[-1] for ranked in versions]

    def _attach(self, part: Entity, shown: list[Entity]) -> None:
        name = part.filename
        kind = containers.kind(part.media_type, name, part.content(64)) if part.size else ""
        if not kind:
            if self._list(name, part.media_type):
                self._place_text(part, name, shown)
            return
        contents = self._open_zip(part) if kind == "zip" else self._open(kind, part)
        # A client shows what is in an envelope, and no attachment.
        is_envelope = kind in ("smime", "tnef") and any(
            (contents.mime, contents.files, contents.text, contents.html)
        )
        if not (is_envelope or self._list(name, part.media_type)):
            return
        part.is_opened = contents is not _UNOPENED
        if contents.mime:
            inner = mime.parse(contents.mime, self._budget)
            self._visit(inner, shown if is_envelope else self.attached)
        else:
            self._add_texts(contents, shown if is_envelope and not shown else self.attached)
            self._add_files(contents, kind)

    def _list(self, name: str, media_type: str) -> bool:
        """Add to `attachments`, and return whether there was room."""
        if len(self.attachments) == MAX_ATTACHMENTS:
            self._budget.missed_names = True
            return False
        self.attachments.append(Attachment(name[-NAME_CHARS:], media_type))
        return True

    def _place_text(self, part: Entity, name: str, shown: list[Entity]) -> None:
        """If a file that is no container holds text, put it where that will be read."""
        if not part.is_attachment and not name and _UNKNOWN_TEXT.match(part.media_type):
            shown.append(part)
        elif part.size:
            extension = name.lower().rstrip(". ").rpartition(".")[2]
            if opens_as := _TYPE_BY_EXTENSION.get(extension) or _OPENS_AS.get(part.media_type):
                self.attached.append(part.retyped(opens_as))
            elif _UNKNOWN_TEXT.match(part.media_type):
                self.attached.append(part)

    def _open_zip(self, part: Entity) -> containers.Contents:
        budget, contents = self._budget, _UNOPENED
        if budget.open_container(0):
            contents = containers.read("zip", part.tail(ZIP_TAIL_BYTES))
            # Its cost lies in its names, and a directory that is refused may have had many.
            budget.open_container(32 * len(contents.files) if contents.complete else part.size)
        budget.missed_names |= not contents.complete
        return contents

    def _open(self, kind: str, part: Entity) -> containers.Contents:
        budget, contents = self._budget, _UNOPENED
        if budget.open_container(part.size):
            size = budget.decode(part.size)
            contents = containers.read(kind, part.content(size), part.charset)
            is_cut = size < part.size or (kind == "smime" and not contents.complete)
            self.missed_files |= is_cut and bool(contents.mime)
        budget.missed_text |= not contents.complete
        return contents

    def _add_texts(self, contents: containers.Contents, into: list[Entity]) -> None:
        text = f"{contents.title}\n{contents.text}".strip()
        if contents.html:
            into.append(Entity.of(contents.html.encode(errors="replace"), "text/html"))
        if text:
            plain = Entity.of(text.encode(errors="replace"), "text/plain")
            if contents.html:
                self.alternatives.append([plain])
            else:
                into.append(plain)

"""Visit every file in a message, opening archives and documents as far as the bounds allow.

The cheapest and most telling work comes first, so that a crowd of harmless files cannot use up the
allowance before a dangerous one is named. What is not reached is marked `Hazard.UNLISTED`.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from filterlib.errors import LimitError
from filterlib.hazards import FileFacts, Hazard, archive_headers, office, rules, signatures, zip
from filterlib.hazards.content import (
    Allowance,
    ArchivedFile,
    FileContent,
    PartContent,
    UnreadableError,
)
from filterlib.reading import containers
from filterlib.reading.budget import Budget
from filterlib.reading.containers.zip import ZipEntry, decode_name
from filterlib.reading.layout import MAX_ATTACHMENTS, Layout
from filterlib.reading.mime import Entity

MAX_DEPTH = 5  # Of archives within archives.
STEPS_PER_PART, STEPS_PER_MEMBER, STEPS_PER_HEAD, STEPS_PER_OPENING = 12, 8, 8, 30
STEPS_PER_ENCODED_WORD, HEADER_BYTES_PER_STEP, NAME_CHARS_PER_STEP = 30, 8, 16
ENVELOPE_BYTES_PER_STEP = 48
# What is left of the reader's budget is cut to this, for the messages that only we open.
MAX_PARTS, MAX_LINES, MAX_HEADER_BYTES = 300, 5_000, 64 * 1024

_ENVELOPES = ("message", "smime", "tnef")
_ARCHIVES = frozenset(["zip", "zipx", "rar", "7z"])


@dataclass(slots=True)
class _File:
    names: Sequence[str]
    content: FileContent | None = None
    part: Entity | None = None  # None in an archive.
    depth: int = 0
    in_project: bool = False
    head: bytes = b""
    true_type: str = ""
    hazards: set[Hazard] = field(default_factory=set)

    @property
    def extension(self) -> str:
        return rules.extension(self.names[0]) if self.names else ""


def examine(layout: Layout, budget: Budget, message_bytes: int) -> list[FileFacts]:
    """Never raises. Call it after the text has been read, since it spends the rest of `budget`."""
    budget.parts = min(budget.parts, MAX_PARTS)
    budget.lines = min(budget.lines, MAX_LINES)
    budget.header_bytes = min(budget.header_bytes, MAX_HEADER_BYTES)
    inventory = _Inventory(budget, Allowance(message_bytes, budget.spent_on_html))
    inventory.add_parts(layout.files, 0)
    if layout.missed_files:
        inventory.add_unlisted()
    return inventory.finish()


class _Inventory:
    def __init__(self, budget: Budget, allowance: Allowance) -> None:
        self._budget, self._allowance = budget, allowance
        self._files: list[_File] = []
        # Files whose bytes are yet to be read. Parts, and members named as archives, go first.
        self._urgent: deque[_File] = deque()
        self._ordinary: deque[_File] = deque()
        self._archived_documents: list[_File] = []

    def add_unlisted(self) -> None:
        self._files.append(_File((), hazards={Hazard.UNLISTED}))

    def add_parts(self, parts: Sequence[Entity], depth: int) -> None:
        for part in parts:
            header = part.header(b"content-type") + part.header(b"content-disposition")
            # A name in another charset costs about as much as an encoded-word.
            words = header.count(b"=?") + header.count(b"''") + 2 * (not header.isascii())
            steps = len(header) // HEADER_BYTES_PER_STEP + STEPS_PER_ENCODED_WORD * words
            try:
                self._allowance.spend(STEPS_PER_PART + steps)
            except UnreadableError:
                self.add_unlisted()
                return
            names = list(part.filenames())
            if part.holds_mail:  # Its name is often its subject, such as "Trouble with Node.js".
                self._files.append(
                    _File([f"{name.removesuffix('.eml')}.eml" for name in names], true_type="eml")
                )
            else:
                self._files.append(_File(names, PartContent(part, self._allowance), part, depth))
                self._urgent.append(self._files[-1])

    def finish(self) -> list[FileFacts]:
        while queue := self._urgent or self._ordinary:
            if not self._read(file := queue.popleft()):
                file.hazards.add(Hazard.UNLISTED)
        # These must be unpacked whole, and good mail has large ones. Missing one is no hazard.
        for file in self._archived_documents:
            if not self._read(file, with_documents=True):
                file.true_type = ""
        return [
            rules.judge(file.names, file.head, file.true_type, file.in_project, file.hazards)
            for file in self._files
        ]

    def _read(self, file: _File, with_documents: bool = False) -> bool:
        """Learn the file's type, open it if it holds others, and return whether that all worked."""
        content = file.content
        assert content
        try:
            self._allowance.spend(STEPS_PER_HEAD)
            file.head = content.head()
            file.true_type = signatures.type_of(file.head, content)
            is_document = file.true_type in ("zip", "ole") and file.extension in rules.DOCUMENTS
            if is_document and not file.part and not with_documents:
                file.true_type = ""
                self._archived_documents.append(file)
            elif file.head:
                self._open(file, content)
        except (UnreadableError, LimitError):
            return False
        return True

    def _open(self, file: _File, content: FileContent) -> None:
        # A zip file is read from its end, so anything may come first.
        if file.true_type == "zip" or (not file.true_type and file.extension == "zip"):
            self._open_zip(file, content)
        elif file.true_type == "rar":
            self._open_rar(file, content)
        elif file.true_type == "7z":
            if archive_headers.is_encrypted_7z(content):
                file.hazards.add(Hazard.ENCRYPTED_ARCHIVE)
        elif file.true_type == "ole":
            file.true_type = ""
            self._note_document(file, *office.compound_file(content))
        elif not (file.part and file.part.is_opened):
            name = file.names[0] if file.names else ""
            media_type = file.part.media_type if file.part else ""
            if containers.kind(media_type, name, file.head) in _ENVELOPES:
                self._open_envelope(file, content, name)

    def _note_document(self, file: _File, true_type: str, has_macros: bool) -> None:
        file.true_type = true_type
        if has_macros:
            file.hazards.add(Hazard.MACROS)

    def _enter(self, file: _File) -> None:
        if file.depth >= MAX_DEPTH:
            raise UnreadableError
        self._allowance.spend(STEPS_PER_OPENING)

    def _open_envelope(self, file: _File, content: FileContent, name: str) -> None:
        """Open a message that the reader did not: one in an archive, or past its 100 files."""
        self._enter(file)
        self._allowance.spend(content.size() // ENVELOPE_BYTES_PER_STEP)
        part = file.part or Entity.of(
            content.read(0, content.size()), "application/octet-stream", name
        )
        layout = Layout(part, self._budget)
        self._allowance.steps -= 2 * STEPS_PER_PART * min(len(layout.files), MAX_ATTACHMENTS)
        self.add_parts([inner for inner in layout.files if inner is not part], file.depth + 1)
        if layout.missed_files or not part.is_opened:
            raise UnreadableError

    def _open_rar(self, file: _File, content: FileContent) -> None:
        self._enter(file)
        members = []
        try:
            for name, is_encrypted in archive_headers.rar_files(content):
                if is_encrypted:
                    file.hazards.add(Hazard.ENCRYPTED_ARCHIVE)
                if name:
                    self._allowance.spend(_steps_to_list(name))
                    members.append(ArchivedFile((decode_name(name, 0).replace("\\", "/"),)))
        finally:
            extensions = [rules.extension(member.names[0]) for member in members]
            self._add_members(file, members, rules.is_project(extensions))

    def _open_zip(self, file: _File, content: FileContent) -> None:
        self._enter(file)
        entries, is_complete = zip.entries(content)
        if any(entry.is_encrypted for entry in entries):
            file.hazards.add(Hazard.ENCRYPTED_ARCHIVE)
        extensions = [_extension(entry) for entry in entries]
        in_project = rules.is_project(extensions) or not is_complete
        if file.extension != "zip" and (package := office.package([e.name for e in entries])):
            # The parts of a document are not files that were sent, unless they are dangerous.
            self._note_document(file, *package)
            entries = [entry for entry in entries if _extension(entry) in rules.HAZARD_BY_TYPE]
            in_project = True
        elif sum(_steps_to_list(entry.name) for entry in entries) > self._allowance.steps // 2:
            # There is no time for them all, so take one of each type, the dangerous types first.
            is_complete = False
            by_type = {type_: entries[at] for at, type_ in enumerate(extensions)}
            ranked = sorted(by_type, key=rules.HAZARD_BY_TYPE.__contains__, reverse=True)
            entries = [by_type[type_] for type_ in ranked]
        members = []
        try:
            for entry in entries:
                self._allowance.spend(_steps_to_list(entry.name) + len(entry.extra) // 128)
                members.append(zip.member(content, entry))
        finally:
            self._add_members(file, members, in_project)
        if not is_complete:
            raise UnreadableError

    def _add_members(self, archive: _File, members: list[ArchivedFile], in_project: bool) -> None:
        for names, content in members:
            file = _File(names, content, depth=archive.depth + 1, in_project=in_project)
            self._files.append(file)
            if content:
                (self._urgent if file.extension in _ARCHIVES else self._ordinary).append(file)


def _steps_to_list(name: bytes) -> int:
    return STEPS_PER_MEMBER + len(name) // (NAME_CHARS_PER_STEP if name.isascii() else 4)


def _extension(entry: ZipEntry) -> str:
    """A quick form of `rules.extension`, for sorting entries before their names are decoded."""
    return entry.name.rstrip(b". ").rpartition(b".")[2].lower().decode("latin-1")

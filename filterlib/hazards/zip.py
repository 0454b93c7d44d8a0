"""List every member of a zip file, and unpack as little of each as is asked for (PKWARE APPNOTE).

`zipfile` is not used. It takes four times as long for each entry, puts no bound on the work of
inflating, and refuses a whole archive for one bad entry, which other programs then open.
"""

import contextlib
import re
import struct
import zlib
from typing import NamedTuple

from filterlib.hazards.content import (
    COPIED_BYTES_PER_STEP,
    Allowance,
    ArchivedFile,
    FileContent,
    UnreadableError,
)
from filterlib.reading.containers.zip import decode_name

STEPS_PER_ENTRY, STEPS_PER_UNPACKING = 2, 8
RESERVED_STEPS = 1000  # A long directory leaves these for judging the files in it.
# Deflate is slowest on a run of empty blocks, each with its own code tables.
PACKED_BYTES_PER_STEP, UNPACKED_BYTES_PER_STEP = 24, 512
LIKELY_BYTES_PER_STEP = 19  # Of packed data, with all that reading and unpacking it takes.
FIRST_CHUNK_BYTES, MAX_CHUNK_BYTES = 384, 64 * 1024
NAME_BYTES, USUAL_NAME_BYTES = 512, 200

_END = struct.Struct("<12xII")  # The directory's size and offset (section 4.3.16).
_END64, _END64_BYTES = struct.Struct("<40xQQ"), 76  # The same, and its length with its locator.
_ENTRY = struct.Struct("<4s4xHH8xIIHHH8xI")  # Section 4.3.12.
_LOCAL_HEADER = struct.Struct("<6xHH8xIIHH")  # Section 4.3.7.
_LOCAL_MARK = b"PK\3\4"
_USUAL_TAIL_BYTES, _MAX_TAIL_BYTES = 256, 66 * 1024  # A comment may follow the end record.
_UNICODE_PATH = re.compile(rb"up(..)\x01....", re.DOTALL)  # Section 4.6.9.
_IN_ZIP64_FIELD = 0xFFFFFFFF
_STORED, _DEFLATED = 0, 8
_ENCRYPTED_FLAG = 1


class ZipEntry(NamedTuple):
    name: bytes
    extra: bytes
    flags: int
    method: int
    packed_size: int
    size: int
    offset: int

    @property
    def is_encrypted(self) -> bool:
        return bool(self.flags & _ENCRYPTED_FLAG)


def _find_directory(archive: FileContent) -> tuple[int, int, int]:
    """Return its start and size, and how many bytes were put before the archive."""
    for length in _USUAL_TAIL_BYTES, _MAX_TAIL_BYTES:
        tail = archive.tail(length)
        end = tail.rfind(b"PK\5\6", 0, max(len(tail) - _END.size + 4, 0))
        if end >= _END64_BYTES or (end >= 0 and len(tail) < length):
            break
    if end < 0:
        raise UnreadableError
    size, offset = _END.unpack_from(tail, end)
    if end >= _END64_BYTES and tail.startswith(b"PK\6\6", end - _END64_BYTES):
        end -= _END64_BYTES
        size, offset = _END64.unpack_from(tail, end)
    start = archive.size() - len(tail) + end - size
    if start < offset:
        raise UnreadableError
    return start, size, start - offset


def entries(archive: FileContent) -> tuple[list[ZipEntry], bool]:
    """Return the entries that are not folders, and whether they account for the whole file."""
    try:
        start, size, shift = _locate(archive)
        found, is_complete = _parse(archive.read(start, size), shift, archive.allowance)
        # Of two archives in one file, some programs show the first.
        is_complete &= not (shift and archive.read(0, 4) == _LOCAL_MARK)
    except UnreadableError:
        # The directory is damaged or too far to unpack. Most malware is its archive's only file.
        found, is_complete = [_local_entry(archive, 0)[0]], False
    return [entry for entry in found if not entry.name.endswith((b"/", b"\\"))], is_complete


def _locate(archive: FileContent) -> tuple[int, int, int]:
    """If the directory is not where it should be, our estimate of the place may be to blame."""
    with contextlib.suppress(UnreadableError):
        start, size, shift = _find_directory(archive)
        if not shift:
            return start, size, shift
    archive.decode_whole()
    return _find_directory(archive)


def _parse(directory: bytes, shift: int, allowance: Allowance) -> tuple[list[ZipEntry], bool]:
    at, found = 0, []
    while at + _ENTRY.size <= len(directory) and allowance.steps > RESERVED_STEPS:
        allowance.steps -= STEPS_PER_ENTRY
        mark, flags, method, packed, unpacked, name_bytes, extra_bytes, comment_bytes, offset = (
            _ENTRY.unpack_from(directory, at)
        )
        if mark != b"PK\1\2":
            break
        name_end = at + _ENTRY.size + name_bytes
        name = directory[name_end - min(name_bytes, NAME_BYTES) : name_end]
        extra = directory[name_end : name_end + extra_bytes]
        at = name_end + extra_bytes + comment_bytes
        found.append(ZipEntry(name, extra, flags, method, packed, unpacked, offset + shift))
    return found, at == len(directory)


def _local_entry(archive: FileContent, offset: int) -> tuple[ZipEntry, int]:
    """Return the entry as the header before its data has it, and where that data starts."""
    header = archive.read(offset, _LOCAL_HEADER.size + USUAL_NAME_BYTES)
    if len(header) < _LOCAL_HEADER.size or not header.startswith(_LOCAL_MARK):
        raise UnreadableError
    flags, method, packed, unpacked, name_bytes, extra_bytes = _LOCAL_HEADER.unpack_from(header)
    name_end = _LOCAL_HEADER.size + name_bytes
    name = header[_LOCAL_HEADER.size : name_end] if name_end <= len(header) else b""
    entry = ZipEntry(name, b"", flags, method, packed, unpacked, offset)
    return entry, offset + name_end + extra_bytes


def member(archive: FileContent, entry: ZipEntry) -> ArchivedFile:
    names = [decode_name(entry.name, entry.flags)]
    if path := _UNICODE_PATH.search(entry.extra):
        end = path.end(1) + int.from_bytes(path[1], "little")
        names.append(entry.extra[path.end() : end][-NAME_BYTES:].decode(errors="replace"))
    is_readable = entry.size > 0 and not entry.is_encrypted
    return ArchivedFile(tuple(names), _Member(archive, entry) if is_readable else None)


class _Member(FileContent):
    def __init__(self, archive: FileContent, entry: ZipEntry) -> None:
        super().__init__(archive.allowance)
        self._archive, self._entry = archive, entry
        self._start = 0  # Of the packed data, once the local header has been read.
        self._packed_read = 0
        self._unpacked = bytearray()
        self._inflater: zlib._Decompress | None = None

    def size(self) -> int:
        if self._entry.size != _IN_ZIP64_FIELD:
            return self._entry.size
        at = self._entry.extra.find(b"\1\0") + 4  # The size comes first there (section 4.5.3).
        return int.from_bytes(self._entry.extra[at : at + 8], "little")

    def read(self, offset: int, length: int) -> bytes:
        length = min(length, self.size() - offset)
        if length <= 0:
            return b""
        if not self._start:
            self.allowance.spend(STEPS_PER_UNPACKING)
            _, self._start = _local_entry(self._archive, self._entry.offset)
        if self._entry.method == _STORED:
            return self._archive.read(self._start + offset, length)
        if self._entry.method != _DEFLATED:
            raise UnreadableError
        self.allowance.spend(1 + length // COPIED_BYTES_PER_STEP)
        self._inflate(offset + length)
        return bytes(self._unpacked[offset : offset + length])

    def _inflate(self, end: int) -> None:
        """Unpack up to `end`. Output is paid for first, so that a bomb is never started on."""
        likely_packed = self._entry.packed_size * end // self.size() - self._packed_read
        if likely_packed // LIKELY_BYTES_PER_STEP > self.allowance.steps:
            raise UnreadableError  # Giving up now leaves the steps for other files.
        self.allowance.spend(max(end - len(self._unpacked), 0) // UNPACKED_BYTES_PER_STEP)
        inflater = self._inflater = self._inflater or zlib.decompressobj(-zlib.MAX_WBITS)
        while len(self._unpacked) < end and not inflater.eof:
            packed = inflater.unconsumed_tail or self._next_chunk()
            try:
                unpacked = inflater.decompress(packed, end - len(self._unpacked))
            except zlib.error:
                raise UnreadableError from None
            if not (packed or unpacked):
                raise UnreadableError
            self._unpacked += unpacked

    def _next_chunk(self) -> bytes:
        length = min(max(self._packed_read, FIRST_CHUNK_BYTES), MAX_CHUNK_BYTES)
        length = min(length, self._entry.packed_size - self._packed_read)
        self.allowance.spend(length // PACKED_BYTES_PER_STEP)
        chunk = self._archive.read(self._start + self._packed_read, length)
        self._packed_read += len(chunk)
        return chunk

"""List every member of a zip file, and unpack as little of each as is asked for (PKWARE APPNOTE).

`zipfile` is not used, because it puts no bound on the work of inflating.
"""

import contextlib
import re
import struct
import zlib

from filterlib.hazards.content import (
    COPIED_BYTES_PER_STEP,
    Allowance,
    ArchivedFile,
    FileContent,
    UnreadableError,
)
from filterlib.reading.containers.zip import (
    END64_BYTES,
    NAME_BYTES,
    ZipEntry,
    decode_name,
    find_end,
    parse_directory,
)

STEPS_PER_ENTRY, STEPS_PER_UNPACKING = 2, 8
RESERVED_STEPS = 1000  # A long directory leaves these for judging the files in it.
# Deflate is slowest on a run of empty blocks, each with its own code tables.
PACKED_BYTES_PER_STEP, UNPACKED_BYTES_PER_STEP = 24, 512
LIKELY_BYTES_PER_STEP = 19  # Of packed data, with all that reading and unpacking it takes.
FIRST_CHUNK_BYTES, MAX_CHUNK_BYTES = 384, 64 * 1024
USUAL_NAME_BYTES = 200

_LOCAL_HEADER = struct.Struct("<6xHH8xIIHH")  # Section 4.3.7.
_LOCAL_MARK = b"PK\3\4"
_USUAL_TAIL_BYTES, _MAX_TAIL_BYTES = 256, 66 * 1024  # A comment may follow the end record.
_UNICODE_PATH = re.compile(rb"up(..)\x01....", re.DOTALL)  # Section 4.6.9.
_IN_ZIP64_FIELD = 0xFFFFFFFF
_STORED, _DEFLATED = 0, 8


def _find_directory(archive: FileContent) -> tuple[int, int, int]:
    """Return its start and size, and how many bytes were put before the archive."""
    for length in _USUAL_TAIL_BYTES, _MAX_TAIL_BYTES:
        tail = archive.tail(length)
        end = find_end(tail)
        if end and (end.position >= END64_BYTES or len(tail) < length):
            break
    if not end:
        raise UnreadableError
    position, size, offset = end
    start = archive.size() - len(tail) + position - size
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
    return [entry for entry in found if not entry.is_folder], is_complete


def _locate(archive: FileContent) -> tuple[int, int, int]:
    """If the directory is not where it should be, our estimate of the place may be to blame."""
    with contextlib.suppress(UnreadableError):
        start, size, shift = _find_directory(archive)
        if not shift:
            return start, size, shift
    archive.decode_whole()
    return _find_directory(archive)


def _parse(directory: bytes, shift: int, allowance: Allowance) -> tuple[list[ZipEntry], bool]:
    most = (allowance.steps - RESERVED_STEPS) // STEPS_PER_ENTRY
    found, is_complete = parse_directory(directory, most, shift)
    allowance.steps -= STEPS_PER_ENTRY * len(found)
    return found, is_complete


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

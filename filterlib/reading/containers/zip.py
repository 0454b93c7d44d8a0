"""Read a zip file's central directory (PKWARE APPNOTE section 4.3).

Nothing is unpacked, so the end of an archive is enough. `zipfile` is not used: it takes four times
as long for each entry, and refuses a whole archive for one bad entry, which other programs open.
"""

import re
import struct
from typing import NamedTuple

from filterlib.reading.containers import Contents, File

MAX_LISTED = 2500
NAME_BYTES = 512  # Of a longer name, the end is kept.
END64_BYTES = 76  # The Zip64 end record, with its locator.

_END = struct.Struct("<12xII")  # The directory's size and offset (section 4.3.16).
_END64 = struct.Struct("<40xQQ")
_ENTRY = struct.Struct("<4s4xHH8xIIHHH8xI")  # Section 4.3.12.
_ENTRY_MARK = b"PK\1\2"
_UTF8_FLAG, _ENCRYPTED_FLAG = 0x800, 1
_COMMON_HANZI = re.compile(rb"[\xa1-\xfe]{2}")


class EndRecord(NamedTuple):
    position: int  # In the bytes that were searched. The directory ends here.
    directory_bytes: int
    directory_offset: int  # From the start of the archive.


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

    @property
    def is_folder(self) -> bool:
        return self.name.endswith((b"/", b"\\"))


def find_end(tail: bytes) -> EndRecord | None:
    end = tail.rfind(b"PK\5\6", 0, max(len(tail) - _END.size + 4, 0))
    if end >= END64_BYTES and tail.startswith(b"PK\6\6", end - END64_BYTES):
        return EndRecord(end - END64_BYTES, *_END64.unpack_from(tail, end - END64_BYTES))
    return EndRecord(end, *_END.unpack_from(tail, end)) if end >= 0 else None


def parse_directory(directory: bytes, most: int, shift: int = 0) -> tuple[list[ZipEntry], bool]:
    """Return up to `most` entries, and whether that is all. `shift` is added to their offsets."""
    at, found = 0, list[ZipEntry]()
    while at + _ENTRY.size <= len(directory) and len(found) < most:
        mark, flags, method, packed, unpacked, name_bytes, extra_bytes, comment_bytes, offset = (
            _ENTRY.unpack_from(directory, at)
        )
        if mark != _ENTRY_MARK:
            break
        name_end = at + _ENTRY.size + name_bytes
        name = directory[name_end - min(name_bytes, NAME_BYTES) : name_end]
        extra = directory[name_end : name_end + extra_bytes]
        at = name_end + extra_bytes + comment_bytes
        found.append(ZipEntry(name, extra, flags, method, packed, unpacked, offset + shift))
    return found, at == len(directory)


def decode_name(name: bytes, flags: int) -> str:
    """Guess the charset where none is flagged, since many archivers write their system's own."""
    if flags & _UTF8_FLAG or name.isascii():
        return name.decode(errors="replace")
    for codec in ("utf-8", "gbk") if _COMMON_HANZI.search(name) else ("utf-8",):
        if "\ufffd" not in (text := name.decode(codec, "replace")):
            return text
    return name.decode("cp437")


def read(data: bytes) -> Contents:
    """Return the files' names with their folders. Folders themselves are left out."""
    if not (end := find_end(data)):
        return Contents(complete=False)
    start = end.position - end.directory_bytes
    is_whole = start >= 0  # Otherwise the directory is cut, and we start at its first entry.
    directory = data[start if is_whole else data.find(_ENTRY_MARK) : end.position]
    entries, is_all = parse_directory(directory, MAX_LISTED)
    files = [File(decode_name(e.name, e.flags)) for e in entries if e.name and not e.is_folder]
    return Contents(files=tuple(files), complete=is_whole and is_all)

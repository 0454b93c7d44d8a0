"""List the names in a zip file's central directory (PKWARE APPNOTE section 4.3).

Nothing is unpacked, so the end of an archive is enough.
"""

import contextlib
import io
import re
import struct
import warnings
import zipfile

from filterlib.reading.containers import Contents, File

# A step is about a microsecond of `zipfile`'s work. Extra fields may be as short as four bytes.
MAX_STEPS = 10_000
STEPS_PER_ENTRY = 4
EXTRA_BYTES_PER_STEP = 8

_ENTRY = re.compile(rb"PK\x01\x02(?=.{26}(..))", re.DOTALL)  # With its extra fields' length.
_END, _END64 = b"PK\5\6", b"PK\6\6"
_END64_BYTES = 76  # With its locator.
_UTF8_FLAG = 0x800
_COMMON_HANZI = re.compile(rb"[\xa1-\xfe]{2}")


def _directory(data: bytes) -> tuple[bytes, bool]:
    """Return as much of the directory as `zipfile` has time for, and whether that is all."""
    end = data.rfind(_END)
    size = data[end + 12 : end + 16]
    if end >= _END64_BYTES and data.startswith(_END64, end - _END64_BYTES):
        end -= _END64_BYTES
        size = data[end + 40 : end + 48]
    start = end - int.from_bytes(size, "little")
    whole = start >= 0  # Otherwise the directory is cut, and we start at its first entry.
    directory, steps = data[start if whole else data.find(b"PK\1\2") : end], 0
    for entry in _ENTRY.finditer(directory):
        steps += STEPS_PER_ENTRY + int.from_bytes(entry[1], "little") // EXTRA_BYTES_PER_STEP
        if steps > MAX_STEPS:
            return directory[: entry.start()], False
    return directory, whole


def decode_name(name: bytes, flags: int) -> str:
    """Guess the charset where none is flagged, since many archivers write their system's own."""
    if flags & _UTF8_FLAG or name.isascii():
        return name.decode(errors="replace")
    for codec in ("utf-8", "gbk") if _COMMON_HANZI.search(name) else ("utf-8",):
        if "\ufffd" not in (text := name.decode(codec, "replace")):
            return text
    return name.decode("cp437")


def _name(entry: zipfile.ZipInfo) -> str:
    if not (entry.flag_bits & _UTF8_FLAG or entry.filename.isascii()):
        with contextlib.suppress(UnicodeError):
            return decode_name(entry.filename.encode("cp437"), entry.flag_bits)
    return entry.filename


def read(data: bytes) -> Contents:
    """Return the files' names with their folders. Folders themselves are left out."""
    directory, complete = _directory(data)
    archive = io.BytesIO(directory + struct.pack("<4s8xI6x", _END, len(directory)))
    try:
        with warnings.catch_warnings(action="ignore"), zipfile.ZipFile(archive) as opened:
            names = [_name(entry) for entry in opened.infolist()]
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return Contents(complete=False)
    files = tuple(File(name) for name in names if name and name[-1] not in "/\\")
    return Contents(files=files, complete=complete)

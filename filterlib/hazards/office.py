"""Tell Office documents apart, and find their macros, from the names of the parts inside them."""

import re
import struct
from collections.abc import Iterator

from filterlib.hazards.content import FileContent, UnreadableError

STEPS_PER_SECTOR, STEPS_PER_ENTRY = 4, 1

# Zip files with one of these are documents or libraries: Office Open XML, OpenDocument, EPUB, Java.
_PACKAGE_MARKS = frozenset([b"[Content_Types].xml", b"mimetype", b"META-INF/MANIFEST.MF"])
_MACRO_PART = re.compile(rb"/vbaproject\.bin\n|\nxl/macrosheets/")
_TYPE_BY_FOLDER = {b"\nword/": "doc", b"\nxl/": "xls", b"\nppt/": "ppt"}

_TYPE_BY_STREAM = {
    "worddocument": "doc",
    "workbook": "xls",
    "powerpoint document": "ppt",
    "__properties_version1.0": "msg",
}
_INSTALLER_CLASS = bytes.fromhex("84100c0000000000c000000000000046")
# The sector size, the first directory sector, and the first sector that lists more FAT sectors.
_HEADER = struct.Struct("<30xH16xI16xI4x")
_FAT_SECTORS_IN_HEADER = 109
_ENTRY = struct.Struct("<64s2xB13x16s32x")  # The name, the kind and the class (section 2.6.1).
_LAST_SECTOR = 0xFFFFFFFA


def package(names: list[bytes]) -> tuple[str, bool] | None:
    """Return a zip-based document's type, if known, and whether it has macros. None for others."""
    lines = b"\n".join([b"", *names, b""]).lower()
    has_macros = bool(_MACRO_PART.search(lines))
    if not has_macros and _PACKAGE_MARKS.isdisjoint(names):
        return None
    for folder, type_ in _TYPE_BY_FOLDER.items():
        if folder in lines:
            return type_ + ("m" if has_macros else "x"), has_macros
    return "", has_macros


def compound_file(content: FileContent) -> tuple[str, bool]:
    """Return the type of a compound file ([MS-CFB]), if known, and whether it has macros.

    Every VBA project has a stream named _VBA_PROJECT ([MS-OVBA] section 2.2)."""
    names = []
    for name, kind, class_id in _directory(content):
        if class_id == _INSTALLER_CLASS:
            return "msi", False
        if kind:  # Otherwise the entry is free.
            names.append(name.decode("utf-16-le", "replace").partition("\0")[0].lower())
    return next(filter(None, map(_TYPE_BY_STREAM.get, names)), ""), "_vba_project" in names


def _directory(content: FileContent) -> Iterator[tuple[bytes, int, bytes]]:
    """Follow the directory's chain of sectors. A loop in it ends when the allowance does."""

    def read(offset: int, length: int) -> bytes:
        if len(data := content.read(offset, length)) < length:
            raise UnreadableError
        return data

    def number(offset: int) -> int:
        return int.from_bytes(read(offset, 4), "little")

    shift, sector, first_list = _HEADER.unpack(read(0, _HEADER.size))
    if shift not in (9, 12):
        raise UnreadableError
    size, per_sector = 1 << shift, 1 << shift - 2

    def fat_sector(index: int) -> int:
        if index < _FAT_SECTORS_IN_HEADER:
            return number(_HEADER.size + 4 * index)
        hops, index = divmod(index - _FAT_SECTORS_IN_HEADER, per_sector - 1)
        listing = first_list
        for _ in range(hops):  # The last number in each list leads to the next list.
            listing = number((listing + 2) * size - 4)
        return number((listing + 1) * size + 4 * index)

    while sector <= _LAST_SECTOR:
        content.allowance.spend(STEPS_PER_SECTOR + STEPS_PER_ENTRY * size // _ENTRY.size)
        yield from _ENTRY.iter_unpack(read((sector + 1) * size, size))
        index, place = divmod(sector, per_sector)
        sector = number((fat_sector(index) + 1) * size + 4 * place)

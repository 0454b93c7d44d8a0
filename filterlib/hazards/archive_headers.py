"""Read what the headers of RAR and 7z archives tell without unpacking anything."""

import struct
from collections.abc import Iterator

from filterlib.hazards.content import FileContent, UnreadableError

STEPS_PER_BLOCK = 12
BLOCK_BYTES = 1024  # The rest of a longer header is not read.
SEVEN_ZIP_HEADER_BYTES = 4096

_RAR4, _RAR5 = b"Rar!\x1a\7\0", b"Rar!\x1a\7\1\0"
_AES_CODER = b"\x24\x06\xf1\x07\x01"  # As 7z lists it: flags, then the method's id.

# A file's name, and whether it is encrypted. Encrypted headers give one of these with no name.
_Listed = tuple[bytes, bool]


def rar_files(archive: FileContent) -> Iterator[_Listed]:
    """Raise `UnreadableError` at damage, after yielding the files before it."""
    is_version_5 = archive.read(0, len(_RAR5)) == _RAR5
    at, read_block = (len(_RAR5), _rar5_block) if is_version_5 else (len(_RAR4), _rar4_block)
    while block := archive.read(at, BLOCK_BYTES):
        archive.allowance.spend(STEPS_PER_BLOCK)
        try:
            length, file = read_block(block)
        except (struct.error, IndexError):
            raise UnreadableError from None
        if file:
            yield file
        if not length:
            return
        at += length


def _rar4_block(block: bytes) -> tuple[int, _Listed | None]:
    """Return the distance to the next block, or 0 if none can be read, and any file."""
    archive_header, file_header, end = 0x73, 0x74, 0x7B
    kind, flags, length = struct.unpack_from("<2xBHH", block)
    if kind == archive_header and flags & 0x80:  # The other headers are encrypted.
        return 0, (b"", True)
    if flags & 0x8000:  # Data follows.
        length += struct.unpack_from("<I", block, 7)[0]
    if kind != file_header or flags & 0xE0 == 0xE0:  # These bits mark a folder.
        return 0 if kind == end else length, None
    start = 40 if flags & 0x100 else 32  # Sizes of 64 bits come before the name.
    name = block[start : start + struct.unpack_from("<H", block, 26)[0]]
    return length, (name.partition(b"\0")[0], bool(flags & 4))  # A packed Unicode form may follow.


class _Fields:
    """A cursor over the fields of a RAR 5 header."""

    def __init__(self, block: bytes, at: int) -> None:
        self.block, self.at = block, at

    def number(self) -> int:
        """Each byte holds seven bits, and its top bit says that another follows."""
        value = 0
        for shift in range(0, 70, 7):
            byte = self.block[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                break
        return value


def _rar5_block(block: bytes) -> tuple[int, _Listed | None]:
    file_header, encryption_header, end, encryption_record = 2, 4, 5, 1
    fields = _Fields(block, 4)
    header_end = fields.number() + fields.at
    kind, flags = fields.number(), fields.number()
    extra_bytes = fields.number() if flags & 1 else 0
    length = header_end + (fields.number() if flags & 2 else 0)
    if kind == encryption_header:
        return 0, (b"", True)
    if kind != file_header:
        return 0 if kind == end else length, None
    file_flags, _size, _attributes = fields.number(), fields.number(), fields.number()
    fields.at += 4 * (file_flags & 6).bit_count()  # The time and the checksum are optional.
    _method, _system, name_bytes = fields.number(), fields.number(), fields.number()
    name = block[fields.at : fields.at + name_bytes]
    fields.at += name_bytes
    is_encrypted = False
    if extra_bytes:  # RAR writes the encryption record first.
        _record_bytes, record = fields.number(), fields.number()
        is_encrypted = record == encryption_record
    return length, None if file_flags & 1 else (name, is_encrypted)  # That flag marks a folder.


def is_encrypted_7z(archive: FileContent) -> bool:
    """Look for AES among the methods. A header that is itself compressed hides them."""
    start = archive.read(0, 32)
    offset, length = (int.from_bytes(start[at : at + 8], "little") for at in (12, 20))
    return _AES_CODER in archive.read(32 + offset, min(length, SEVEN_ZIP_HEADER_BYTES))

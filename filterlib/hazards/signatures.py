"""Tell a file's type from its bytes.

A match can get mail tagged, so each test reads enough of the header to rule out text.
"""

import re

from filterlib.hazards.content import FileContent

_SIGNATURES = {
    "pdf": rb"%PDF-",
    "jpg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n",
    "gif": rb"GIF8[79]a",
    "rtf": rb"\{\\rtf",
    "zip": rb"PK\x03\x04",
    "rar": rb"Rar!\x1a\x07",
    "7z": rb"7z\xbc\xaf\x27\x1c",
    "gz": rb"\x1f\x8b\x08",
    "cab": rb"MSCF\0\0\0\0",
    "ole": rb"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1",
    # Executables and shared libraries, in either byte order. Not object files or core dumps.
    "elf": rb"\x7fELF.(?:\x01.{10}[\x02\x03]\0|\x02.{10}\0[\x02\x03])",
    # The last form holds several architectures. A Java class has its version, 45 or more, there.
    "macho": rb"[\xce\xcf]\xfa\xed\xfe.{8}[\x02\x06\x08]\0|\xca\xfe\xba\xbe\0\0\0[\x01-\x13]",
    "lnk": rb"L\0\0\0\x01\x14\x02\0\0\0\0\0\xc0\0\0\0\0\0\0F",  # [MS-SHLLINK] section 2.1.
    "chm": rb"ITSF\x03\0\0\0",
    "vhd": rb"conectix\0\0\0",
    "vhdx": rb"vhdxfile.\0",
}
_TYPES = list(_SIGNATURES)
_SIGNATURE = re.compile(b"|".join(b"(%b)" % each for each in _SIGNATURES.values()), re.DOTALL)

_SECTOR_BYTES = 512
_BOOT_MARK = b"\x55\xaa"  # Ends the first sector of a partitioned disk.
_VOLUME_DESCRIPTOR = 16 * 2048  # ECMA-119 section 6.2.1.
_ISO_9660, _UDF = b"CD001\1", b"BEA01\1"
_PE_POINTER = slice(0x3C, 0x40)
_DLL_FLAG = 0x2000


def type_of(head: bytes, content: FileContent) -> str:
    """Return the usual extension for the content, or "". `head` is its first 512 bytes."""
    if match := _SIGNATURE.match(head):
        return _TYPES[(match.lastindex or 0) - 1]
    if head.startswith(b"MZ") and b"\0" in head:
        return _windows_program(head, content)
    if head[_SECTOR_BYTES - 2 :] == _BOOT_MARK or head == bytes(_SECTOR_BYTES):
        return _disk_image(head, content)
    return ""


def _windows_program(head: bytes, content: FileContent) -> str:
    header = content.read(int.from_bytes(head[_PE_POINTER], "little"), 24)
    if not header.startswith(b"PE\0\0"):
        return ""
    return "dll" if int.from_bytes(header[22:], "little") & _DLL_FLAG else "exe"


def _disk_image(head: bytes, content: FileContent) -> str:
    if content.read(_VOLUME_DESCRIPTOR + 1, len(_ISO_9660)) in (_ISO_9660, _UDF):
        return "iso"
    # A VHD of fixed size has its only header at its end.
    is_vhd = head.endswith(_BOOT_MARK) and content.tail(_SECTOR_BYTES).startswith(b"conectix")
    return "vhd" if is_vhd else ""

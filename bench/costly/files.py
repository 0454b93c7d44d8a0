"""Build messages whose files cost the most to examine for hazards."""

import base64
import functools
import io
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterable

from bench import wrappers as w
from bench.costly import messages
from bench.costly.containers import Case, binary_part, fill
from bench.costly.messages import ATTACHED, BASE64, multipart, parts
from filterlib.reading.budget import MAX_PARTS

OLE_SIGNATURE = bytes.fromhex("d0cf11e0a1b11ae1")
# A deflate block that holds only its code tables (RFC 1951 section 3.2.7). Eight fill whole bytes.
EMPTY_BLOCK_BITS = (
    "001" + "00000" + "00000" + "0111"  # Dynamic codes: 257 literals, 1 distance, 18 lengths.
    + "000000100" + "000" * 14 + "100"  # One bit each for the lengths "1" and "a run of zeros".
    + "0" + "11111111" + "10101011" + "0" + "0"  # Literal 0, 255 zeros, the end, the distance.
    + "1"
)  # fmt: skip
EMPTY_BLOCKS = int((EMPTY_BLOCK_BITS * 8)[::-1], 2).to_bytes(len(EMPTY_BLOCK_BITS), "little")


def zipped(files: Iterable[tuple[str, bytes]], method: int = zipfile.ZIP_DEFLATED) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in files:
            archive.writestr(name, content)
    return buffer.getvalue()


def overlapping(name: bytes, packed: bytes, unpacked_size: int, size: int) -> bytes:
    """A zip file whose entries all point at the same deflated data."""
    data = b"PK\3\4" + bytes(26) + packed
    sizes = len(packed), unpacked_size, len(name)
    entry = struct.pack("<4s6xH8xIIH16x", b"PK\1\2", zipfile.ZIP_DEFLATED, *sizes) + name
    directory = entry * max(min(size - len(data), 200_000) // len(entry), 1)
    padding = bytes(max(size - len(data) - len(directory), 0))
    end = struct.pack("<4s8xII2x", b"PK\5\6", len(directory), len(data + padding))
    return data + padding + directory + end


def bomb(name: bytes, content: Callable[[], bytes]) -> Case:
    def build(size: int) -> bytes:
        data = content()
        return overlapping(name, zlib.compress(data, wbits=-15), len(data), size)

    return attached(build)


def attached(build: Case) -> Case:
    return binary_part(b"application/octet-stream; name=a.zip", build)


def members(name: str, content: bytes) -> Case:
    def build(size: int) -> bytes:
        count = size // (len(zipped([(name % 9999, content)])) - 22)
        return zipped((name % number, content) for number in range(count))

    return attached(build)


def empty_blocks(size: int) -> bytes:
    return overlapping(b"a.zip", fill(EMPTY_BLOCKS, size - 100), 2**20, size)


def looping_directory(size: int) -> bytes:
    """A compound file in which sector 0 is the FAT and the directory, and follows itself."""
    return (OLE_SIGNATURE + bytes(22) + b"\x09").ljust(size, b"\0")


@functools.cache
def nested_zips() -> bytes:
    inner = b"a"
    for _ in range(8):
        inner = zipped((f"{number}.zip", inner) for number in range(3))
    return inner


def many_parts(name: bytes, body: bytes, encoding: bytes = BASE64) -> Case:
    part = ATTACHED + name + b"\n" + encoding + b"\n" + body
    return lambda size: multipart(b"mixed", [part] * min(size // len(part), MAX_PARTS - 10))


def beside(case: str, build: Case) -> Case:
    """Use up the budgets for text and for files in one message."""

    def both(size: int) -> bytes:
        return multipart(b"mixed", [messages.CASES[case](size * 3 // 4), build(size // 4)])

    return both


RAR4_FILE = struct.pack("<2xBHHI15xH4x", 0x74, 0x8000, 37, 0, 5) + b"a.exe"
RAR5_FILE = bytes(4) + b"\x0d\2\0\0\0\0\0\0\5a.exe"
UUENCODE = b"Content-Transfer-Encoding: x-uuencode\n"
SMALL_MEMBERS = members("%d.txt", b"hello")

CASES: dict[str, Case] = {
    "files-named-parts": many_parts(b"a.pdf.exe", b"TVoA"),
    "files-named-texts": parts(b"mixed", b"Content-Type: text/plain; name=a.js\n\n", b"x"),
    "files-encoded-names": many_parts(b"=?a?q?\xe9?==?b?q?\xe9?=" * 16, b""),
    "files-padded-base64": many_parts(b"a", b"QQ==" * 400),
    "files-stray-base64": many_parts(b"a.zip", b"UEsDBAAA\n" + b"QUJD \n\n" * 3000),
    "files-uuencoded-parts": many_parts(b"a", b"begin 644 a\n`\nend\n" * 100, UUENCODE),
    "files-small-zips": many_parts(b"a.zip", base64.encodebytes(zipped([("a.exe", b"MZ")]))),
    "files-small-tnefs": many_parts(
        b"a", base64.encodebytes(w.tnef(w.attachment(title=b"a") * 40))
    ),
    "files-zip-members": SMALL_MEMBERS,
    "files-zip-disguises": members("%d\u202efdp.pdf.exe", b"MZ\0"),
    "files-zip-bookmarks": members("%d.url", b"URL=http://" + b"a" * 490),
    "files-zip-bomb": bomb(b"a.zip", lambda: b"PK\3\4" + bytes(2**24)),
    "files-zip-small-bombs": bomb(b"a.zip", lambda: b"PK\3\4" + bytes(2**18)),
    "files-zip-blank-disks": bomb(b"a", lambda: bytes(40_000)),
    "files-zip-directories": bomb(b"a.zip", lambda: w.zip_directory(w.zip_entry(b"a") * 9000)),
    "files-zip-messages": bomb(b"a.eml", lambda: multipart(b"mixed", [ATTACHED + b"a\n\n"] * 99)),
    "files-zip-nesting": bomb(b"a.zip", nested_zips),
    "files-zip-empty-blocks": attached(empty_blocks),
    "files-ole-loop": attached(looping_directory),
    "files-rar4-headers": attached(lambda size: b"Rar!\x1a\7\0" + fill(RAR4_FILE, size)),
    "files-rar5-headers": attached(lambda size: b"Rar!\x1a\7\1\0" + fill(RAR5_FILE, size)),
    "files-and-styles": beside("inline styles", SMALL_MEMBERS),
    "files-and-rules": beside("rules for every element", attached(empty_blocks)),
}

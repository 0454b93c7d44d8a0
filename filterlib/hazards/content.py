"""Read any range of a file's bytes without decoding the rest, and bound the work of doing so."""

from functools import cached_property
from typing import NamedTuple

from filterlib.reading.containers import uuencode
from filterlib.reading.encodings import MAX_BASE64_RUNS, from_base64
from filterlib.reading.mime import Entity

HEAD_BYTES = 512
# A step is about a microsecond of work.
MAX_STEPS, MAX_STEPS_PER_MIB = 20_000, 12_000
KEPT_SHARE = 4  # One step in this many is kept for files, whatever the HTML took.
STEPS_PER_READ = 3
DECODED_BYTES_PER_STEP, COPIED_BYTES_PER_STEP = 128, 2048
MAX_LINE_BYTES = 1000  # RFC 5322 section 2.1.1.

_NOT_ENCODED = ("", "7bit", "8bit", "binary")


class UnreadableError(Exception):
    """A file is damaged, or reading on would exceed a bound."""


class Allowance:
    """The steps that are left for examining the files of one message."""

    def __init__(self, message_bytes: int, spent_on_html: int = 0) -> None:
        steps = MAX_STEPS + (MAX_STEPS_PER_MIB * message_bytes >> 20)
        self.steps = max(steps - spent_on_html, steps // KEPT_SHARE)

    def spend(self, steps: int) -> None:
        """Raise `UnreadableError` if too few are left. They then remain for smaller tasks."""
        if steps > self.steps:
            raise UnreadableError
        self.steps -= steps


class FileContent:
    """The bytes of one file. Reading them may raise `UnreadableError`."""

    def __init__(self, allowance: Allowance) -> None:
        self.allowance = allowance

    def size(self) -> int:
        raise NotImplementedError

    def read(self, offset: int, length: int) -> bytes:
        """Return fewer bytes only at the end of the file. Neither number may be negative."""
        raise NotImplementedError

    def head(self) -> bytes:
        return self.read(0, HEAD_BYTES)

    def tail(self, length: int) -> bytes:
        return self.read(max(self.size() - length, 0), length)

    def decode_whole(self) -> None:
        """Stop estimating where bytes lie."""


class ArchivedFile(NamedTuple):
    names: tuple[str, ...]
    content: FileContent | None = None  # None if we do not unpack it.


class _Lines(NamedTuple):
    """Base64 in lines of equal length."""

    chars: int  # In each line.
    stride: int  # The same with the line end.
    size: int  # Of the decoded file.


class PartContent(FileContent):
    """The body of a MIME part. In base64 with lines of one length, any byte's place is known."""

    def __init__(self, part: Entity, allowance: Allowance) -> None:
        super().__init__(allowance)
        self._part = part
        self._encoding = part.transfer_encoding
        self._whole: bytes | None = None

    def head(self) -> bytes:
        start = self._decode(3 * HEAD_BYTES)
        is_enough = len(start) > HEAD_BYTES or self._part.size <= 3 * HEAD_BYTES
        return (start if is_enough else self._decoded())[:HEAD_BYTES]

    def size(self) -> int:
        if self._encoding in _NOT_ENCODED:
            return self._part.size
        return self._lines.size if self._whole is None and self._lines else len(self._decoded())

    def read(self, offset: int, length: int) -> bytes:
        part, length = self._part, min(length, self.size() - offset)
        self.allowance.spend(STEPS_PER_READ + max(length, 0) // COPIED_BYTES_PER_STEP)
        if length <= 0:
            return b""
        if self._encoding in _NOT_ENCODED:
            return part.source[part.start + offset : part.start + offset + length]
        if self._whole is None and (lines := self._lines):
            self.allowance.spend(length // DECODED_BYTES_PER_STEP)
            # Each group of four characters holds three bytes.
            first, last = offset // 3 * 4, (offset + length + 2) // 3 * 4
            start = part.start + first // lines.chars * lines.stride + first % lines.chars
            end = part.start + last // lines.chars * lines.stride + last % lines.chars
            data = from_base64(part.source[start : min(end, part.end)])[offset % 3 :]
            if len(data) >= length:
                return data[:length]
        return self._decoded()[offset : offset + length]

    def decode_whole(self) -> None:
        """Stray characters inside the lines move every later byte."""
        if self._encoding == "base64":
            self._decoded()

    def _decoded(self) -> bytes:
        if self._whole is None:
            self._whole = self._decode(self._part.size)
        return self._whole

    def _decode(self, max_bytes: int) -> bytes:
        part, size = self._part, min(max_bytes, self._part.size)
        self.allowance.spend(size // DECODED_BYTES_PER_STEP)
        if self._encoding == "base64":  # Each run between paddings is decoded apart.
            paddings = part.source.count(b"=", part.start, part.start + size)
            self.allowance.spend(min(paddings, MAX_BASE64_RUNS))
        elif "uue" in self._encoding:  # So is each line, at worst.
            self.allowance.spend(min(size // 2, 2 * uuencode.MAX_STEPS))
        return part.content(size)

    @cached_property
    def _lines(self) -> _Lines | None:
        source, start, end = self._part.source, self._part.start, self._part.end
        stride = source.find(b"\n", start, min(start + MAX_LINE_BYTES, end)) + 1 - start
        if self._encoding != "base64" or stride < 8:
            return None
        chars = len(source[start : start + stride].rstrip())
        ending = source[max(end - 16, start) : end]
        end -= len(ending) - len(ending.rstrip(b"=\r\n"))
        if not chars or source[start + stride - 1 : end : stride].strip(b"\n"):
            return None
        full_lines, rest = divmod(end - start, stride)
        return _Lines(chars, stride, (full_lines * chars + rest) * 3 // 4)

"""Decode and encode the bytes between DATA and the final dot, a buffer at a time."""

import re
from collections.abc import Iterable, Iterator

import numpy as np

_END = b"\r\n.\r\n"  # nothing else ends a message (RFC 5321 section 4.1.1.4)
_CR, _LF = b"\r\n"
_LEADING_DOT = re.compile(rb"\n\.")


def _find_leading_dot(data: bytes) -> int:
    """The offset of the first dot that follows an LF, or -1."""
    if b"." not in data:  # a fast test, and base64 data has no dots
        return -1
    match = _LEADING_DOT.search(data)  # twice as quick as `find`
    return match.end() - 1 if match else -1


def with_crlf_only(data: bytes) -> bytes:
    """Make each bare CR or LF a CRLF (RFC 5321 section 2.3.8).

    A next hop might treat a bare CR or LF as a line end. After conversion to CRLF, a following dot
    is stuffed, so it cannot end the message early and start a second one (SMTP smuggling)."""
    codes = np.frombuffer(data, np.uint8)
    is_paired = (codes[:-1] == _CR).tobytes() == (codes[1:] == _LF).tobytes()
    if is_paired and data[0] != _LF and data[-1] != _CR:
        return data
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n").replace(b"\n", b"\r\n")


class DataDecoder:
    """Undo dot-stuffing (RFC 5321 section 4.5.2). The result has only CRLF line ends."""

    def __init__(self) -> None:
        self._held = b"\r\n"  # the line end of the DATA command, which is not content
        self._skip = 2
        self.rest: bytes | None = None  # once the message has ended, whatever followed it

    def feed(self, data: bytes) -> bytes:
        data = self._held + data
        first_dot = _find_leading_dot(data)
        end = data.find(_END, max(first_dot - 2, 0)) if first_dot >= 0 else -1
        if end >= 0:
            data, self.rest = data[: end + 2], data[end + len(_END) :]
        else:
            held = next((n for n in (4, 3, 2, 1) if data.endswith(_END[:n])), 0)
            data, self._held = data[: len(data) - held], data[len(data) - held :]
        if not data:
            return b""
        if 0 <= first_dot < len(data):
            data = data.replace(b"\r\n.", b"\r\n")
        skip, self._skip = self._skip, 0
        return with_crlf_only(data)[skip:]


def stuffed(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Double each dot that starts a line. The caller sends the final dot."""
    at_line_start = True
    for chunk in filter(None, chunks):
        if _find_leading_dot(chunk) >= 0:
            chunk = chunk.replace(b"\n.", b"\n..")
        yield b"." + chunk if at_line_start and chunk.startswith(b".") else chunk
        at_line_start = chunk.endswith(b"\n")

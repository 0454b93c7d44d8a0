"""Open the formats that wrap text or files inside one part of a message.

`kind` names the module that reads a part. Each module has a `read` function that returns
`Contents`, never raises, and takes about 12 ms plus 10 ms per MiB at worst. The libraries for
these formats are far slower on hostile input, so each module bounds what it hands to them.
"""

import importlib
from collections.abc import Sequence
from typing import NamedTuple

TNEF_SIGNATURE = b"\x78\x9f\x3e\x22"

_KIND_BY_TYPE = {
    "text/calendar": "calendar",
    "text/x-vcalendar": "calendar",
    "application/ics": "calendar",
    "application/pkcs7-mime": "smime",
    "application/x-pkcs7-mime": "smime",
    "application/ms-tnef": "tnef",
    "application/vnd.ms-tnef": "tnef",
    "application/zip": "zip",
    "application/x-zip": "zip",
    "application/x-zip-compressed": "zip",
}
_KIND_BY_EXTENSION = {
    "ics": "calendar",
    "ical": "calendar",
    "vcs": "calendar",
    "eml": "message",
    "mht": "message",
    "mhtml": "message",
    "p7m": "smime",
    "tnef": "tnef",
    "zip": "zip",
    "zipx": "zip",
}


class File(NamedTuple):
    name: str
    content: bytes = b""  # Empty where only the name is listed.


class Contents(NamedTuple):
    text: str = ""  # Plain text that a client shows.
    html: str = ""  # HTML that a client shows.
    mime: bytes = b""  # An inner MIME entity.
    files: Sequence[File] = ()
    complete: bool = True  # False if a bound or damage left part of the container unread.
    title: str = ""  # An event's summary.
    missed_files: bool = False  # Whether what was left unread may hold files.


def kind(media_type: str, filename: str, first_bytes: bytes) -> str:
    """Return "calendar", "message", "smime", "tnef" or "zip", or "" for any other part.

    `first_bytes` is the start of the decoded body; 32 bytes are enough."""
    media_type = media_type.lower()
    name = filename.lower().rstrip(". ")  # Windows drops these when it saves the file.
    stem, dot, extension = name.rpartition(".")
    by_name = _KIND_BY_EXTENSION.get(extension, "") if dot else ""
    by_type = _KIND_BY_TYPE.get(media_type, "")
    if first_bytes.startswith(TNEF_SIGNATURE):
        return "tnef"
    if media_type in ("text/plain", "text/html"):
        # A client shows these as they stand, unless the content agrees with the name.
        signature = {"calendar": b"BEGIN:VCALENDAR", "zip": b"PK\3\4"}.get(by_name)
        return by_name if signature and signature in first_bytes[:32].upper() else ""
    if by_name == "smime" and "." in stem:
        return ""  # A signed document such as invoice.pdf.p7m holds no MIME entity.
    if by_type == "zip" and dot and not by_name:
        return ""  # Office documents are zip files too, and the name picks the program.
    return by_name or by_type or ("tnef" if name in ("winmail.dat", "win.dat") else "")


def read(kind: str, data: bytes, charset: str = "") -> Contents:
    if kind == "message":
        return Contents(mime=data)
    reader = importlib.import_module(f"{__name__}.{kind}")
    contents: Contents = reader.read(data, charset) if kind == "calendar" else reader.read(data)
    return contents


def preload() -> None:
    """Import every reader and its libraries now, so that no message waits for them."""
    for module in ("calendar", "rtf", "smime", "tnef", "uuencode", "zip"):
        importlib.import_module(f"{__name__}.{module}")

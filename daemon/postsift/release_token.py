"""Sign the mail that the quarantine sends, so that it passes the filter if it meets it again.

A token is good for one content and for a limited time. It ignores white space, which an MTA may
change as it folds long lines."""

import hashlib
import hmac
import time

from postsift.headers import Field, header_end

NAME = b"X-Postsift-Release"
VALID_SECONDS = 7 * 86_400  # longer than an MTA keeps trying
_CHUNK_BYTES = 1024 * 1024

_TOKEN = Field(NAME)
_BOUND = Field(rb"subject|content-type|content-transfer-encoding")


def make(raw: bytes, key: bytes) -> bytes:
    """The value of the field, with the space before it."""
    expires = str(int(time.time() + VALID_SECONDS))
    return f" {expires} {_signature(raw, key, expires)}".encode()


def is_valid(raw: bytes, key: bytes) -> bool:
    words = "".join(_TOKEN.values(raw, 1)).split()
    if len(words) != 2 or not (words[0].isascii() and words[0].isdigit() and len(words[0]) < 12):
        return False
    expires, signature = words
    return int(expires) > time.time() and hmac.compare_digest(
        signature.encode(), _signature(raw, key, expires).encode()
    )


def _signature(raw: bytes, key: bytes, expires: str) -> str:
    header = "".join(["release:", expires, ":", *_BOUND.values(raw, 10)])
    mac = hmac.new(key, "".join(header.split()).encode() + b"\n", hashlib.sha256)
    for start in range(header_end(raw), len(raw), _CHUNK_BYTES):
        mac.update(raw[start : start + _CHUNK_BYTES].translate(None, b" \t\r\n"))
    return mac.hexdigest()[:32]

"""Sign the mail that the quarantine sends, so that it passes the filter if it meets it again.

A token is good for one content from one author, and for a limited time. It ignores white space,
which an MTA may change as it folds long lines."""

import hashlib
import hmac
import re
import time

from postsift.headers import Field, addresses_in, header_end

NAME = b"X-Postsift-Release"
VALID_SECONDS = 7 * 86_400  # longer than an MTA keeps trying
_CHUNK_BYTES = 1024 * 1024

_TOKEN = Field(NAME)
_VALUE = re.compile(r"\s*([0-9]{1,11})\s+([0-9a-f]{32})\s*")
_AUTHORS = Field(rb"from|reply-to")
_BOUND = Field(rb"subject|content-type|content-transfer-encoding")


def make(raw: bytes, key: bytes) -> bytes:
    """The value of the field, with the space before it."""
    expires = str(int(time.time() + VALID_SECONDS))
    return f" {expires} {_signature(key, expires, _digest(raw), _authors(raw))}".encode()


def is_present(raw: bytes) -> bool:
    return bool(_TOKEN.values(raw, 1))


def is_valid(raw: bytes, key: bytes) -> bool:
    if not (token := _VALUE.fullmatch("".join(_TOKEN.values(raw, 1)))):
        return False
    expires, signature = token.groups()
    digest = _digest(raw)
    # A message that had no whole address may have been given one by the MTA.
    return int(expires) > time.time() and any(
        hmac.compare_digest(signature, _signature(key, expires, digest, authors))
        for authors in (_authors(raw), "")
    )


def _authors(raw: bytes) -> str:
    found = [
        address.lower() for value in _AUTHORS.values(raw, 10) for address in addresses_in(value)
    ]
    return " ".join(sorted({one for one in found if "." in one.partition("@")[2]}))


def _digest(raw: bytes) -> str:
    digest = hashlib.sha256("".join("".join(_BOUND.values(raw, 10)).split()).encode() + b"\n")
    for start in range(header_end(raw), len(raw), _CHUNK_BYTES):
        digest.update(raw[start : start + _CHUNK_BYTES].translate(None, b" \t\r\n"))
    return digest.hexdigest()


def _signature(key: bytes, *parts: str) -> str:
    return hmac.digest(key, ":".join(["release", *parts]).encode(), hashlib.sha256).hex()[:32]

"""Read DKIM's key records (RFC 6376 section 3.6.1, RFC 8463), and verify with their keys."""

import base64
import functools
from typing import NamedTuple

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import ed25519, padding, rsa, utils
from cryptography.hazmat.primitives.hashes import SHA256
from dkim.crypto import parse_public_key  # type: ignore[import-untyped]
from dkim.util import parse_tag_value  # type: ignore[import-untyped]

from postsift.senders.answers import Answer

MIN_RSA_BITS = 1024  # RFC 8301 section 3.2
# These bound the work that a key can cause.
MAX_RSA_BITS = 8192
MAX_EXPONENT_BITS = 33
MAX_RECORD_CHARACTERS = 2048
MAX_RECORDS = 3  # at one name, where there should be one


class PublicKey(NamedTuple):
    key: rsa.RSAPublicKey | ed25519.Ed25519PublicKey
    algorithm: bytes  # the `a=` of the signatures that it can verify
    is_weak: bool
    forbids_subdomains: bool

    def verifies(self, signature: bytes, digest: bytes) -> bool:
        try:
            if isinstance(self.key, rsa.RSAPublicKey):
                self.key.verify(signature, digest, padding.PKCS1v15(), utils.Prehashed(SHA256()))
            else:
                self.key.verify(signature, digest)
        except (InvalidSignature, ValueError):
            return False
        return True


def split_list(value: bytes) -> list[bytes]:
    """The items of a tag whose value is separated by colons, in lower case."""
    return b"".join(value.lower().split()).split(b":")


def find_key(answer: Answer) -> PublicKey | None:
    """The first key that is well formed, not revoked, and meant for mail and SHA-256."""
    for record in answer.records[:MAX_RECORDS]:
        if len(record) <= MAX_RECORD_CHARACTERS and (key := _parse_key(record)):
            return key
    return None


@functools.lru_cache(maxsize=1024)
def _parse_key(record: str) -> PublicKey | None:
    try:
        tags = parse_tag_value(record.encode("latin-1"))
        kind = tags.get(b"k", b"rsa").lower()
        key = _load_key(kind, base64.b64decode(tags[b"p"] + b"=="))
    except Exception:  # dkimpy's ASN.1 parser raises built-in errors as well as its own
        return None
    if (
        tags.get(b"v", b"DKIM1") != b"DKIM1"
        or b"sha256" not in split_list(tags.get(b"h", b"sha256"))
        or {b"*", b"email"}.isdisjoint(split_list(tags.get(b"s", b"*")))
    ):
        return None
    # The flag "y", for testing, is ignored: many domains never remove it, and their mail would
    # then fail DMARC.
    flags = split_list(tags.get(b"t", b""))
    is_weak = isinstance(key, rsa.RSAPublicKey) and key.key_size < MIN_RSA_BITS
    return PublicKey(key, kind + b"-sha256", is_weak, b"s" in flags)


def _load_key(kind: bytes, data: bytes) -> rsa.RSAPublicKey | ed25519.Ed25519PublicKey:
    if kind == b"ed25519":
        return ed25519.Ed25519PublicKey.from_public_bytes(data)
    if kind != b"rsa":
        raise ValueError("unknown type of key")
    numbers = parse_public_key(data)
    exponent, modulus = numbers["publicExponent"], numbers["modulus"]
    if exponent.bit_length() > MAX_EXPONENT_BITS or modulus.bit_length() > MAX_RSA_BITS:
        raise ValueError("the key is too large")
    return rsa.RSAPublicNumbers(exponent, modulus).public_key()

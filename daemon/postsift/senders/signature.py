"""Parse and verify one DKIM-Signature, ARC-Message-Signature or ARC-Seal field."""

import base64
import hashlib
import re
from collections.abc import Iterable

import dkim  # type: ignore[import-untyped]
from dkim.util import InvalidTagValueList, parse_tag_value  # type: ignore[import-untyped]

from postsift.envelope import MAX_DOMAIN_CHARACTERS, fold_domain, is_domain
from postsift.senders.answers import Query
from postsift.senders.canonical import SignedBody, SignedHeader, canonical_field
from postsift.senders.keys import find_key, split_list
from postsift.senders.lookups import Lookups

MAX_FIELD_BYTES = 8 * 1024
MAX_TAGS = 32

# The tags that each kind of field must have (RFC 6376 section 3.5, RFC 8617 section 4.1).
DKIM_TAGS = b"v a b bh d h s".split()
ARC_SIGNATURE_TAGS = b"i a b bh d h s".split()
ARC_SEAL_TAGS = b"i a b cv d s".split()

_B_VALUE = re.compile(rb"(;\s*+b\s*+=)[^;]*+")
_IS_RELAXED = {b"simple": False, b"relaxed": True}


class Signature:
    """A field that is malformed or has expired has no `key_query`, and gives permerror."""

    def __init__(self, field: bytes, required_tags: list[bytes]) -> None:
        self.field = field
        self.domain = ""
        self.tags: dict[bytes, bytes] = {}
        self.key_query: Query | None = None
        if len(field) <= MAX_FIELD_BYTES and field.count(b";") <= MAX_TAGS:
            try:
                self._parse(required_tags)
            except (dkim.DKIMException, InvalidTagValueList, LookupError, ValueError):
                self.key_query = None

    def _parse(self, required_tags: list[bytes]) -> None:
        tags = self.tags = parse_tag_value(self.field.partition(b":")[2])
        if len(tags[b"d"]) > MAX_DOMAIN_CHARACTERS:
            return
        if not is_domain(domain := fold_domain(tags[b"d"].decode())):
            return
        self.domain = domain
        for tag in tags.keys() & {b"b", b"bh", b"i"}:
            tags[tag] = b"".join(tags[tag].split())  # dkimpy's check is quadratic in whitespace
        is_arc = required_tags is not DKIM_TAGS
        # dkimpy's rules for ARC refuse Ed25519, so DKIM's are used, without ARC's own `i=`.
        checked = tags | {b"i": b"@" + tags[b"d"]} if is_arc and b"i" in tags else tags
        dkim.validate_signature_fields(checked, required_tags)
        self._identity = checked.get(b"i", b"@" + tags[b"d"]).rpartition(b"@")[2].lower()
        forms = b"relaxed" if required_tags is ARC_SEAL_TAGS else tags.get(b"c")
        forms = forms or (b"relaxed/relaxed" if is_arc else b"simple")
        header_form, _, body_form = forms.lower().partition(b"/")
        self._relaxed_header = _IS_RELAXED[header_form]
        self._relaxed_body = _IS_RELAXED[body_form or b"simple"]
        self._signature = base64.b64decode(tags[b"b"])
        self._body_digest = base64.b64decode(tags.get(b"bh", b""))
        self._length = int(tags[b"l"]) if b"l" in tags else None
        self.signed_names = split_list(tags.get(b"h", b""))
        if required_tags is ARC_SEAL_TAGS or b"from" in self.signed_names:
            self.key_query = Query(
                f"{tags[b's'].decode('ascii').lower()}._domainkey.{domain}", "TXT"
            )

    def covers_all(self, name: bytes, header: SignedHeader) -> bool:
        """Whether no field of this name is left unsigned, as one added on top would be."""
        return len(header.named(name)) <= self.signed_names.count(name)

    def verify_message(self, header: SignedHeader, body: SignedBody, lookups: Lookups) -> str:
        """The result, in the words of RFC 8601 section 2.7.1."""
        if not self.key_query:
            return "permerror"
        result = self.verify_fields(header.select(self.signed_names), header, lookups)
        if result not in ("pass", "temperror"):
            return result
        if not self.covers_all(b"from", header):  # RFC 6376 section 8.15
            return "policy"
        hashed = body.hashed(self._relaxed_body)
        if self._length is not None and self._length != hashed.length:  # section 8.2
            return "policy" if self._length < hashed.length else "fail"
        return result if hashed.digest == self._body_digest else "fail"

    def verify_fields(self, fields: Iterable[bytes], header: SignedHeader, lookups: Lookups) -> str:
        """Check the signature over `fields` and this field itself (RFC 6376 section 3.7)."""
        if not self.key_query:
            return "permerror"
        if self.tags[b"a"] == b"rsa-sha1":  # RFC 8301 section 3.1
            return "policy"
        if (answer := lookups[self.key_query]).failed:
            return "temperror"
        key = find_key(answer)
        if not key or key.algorithm != self.tags[b"a"]:
            return "permerror"
        if key.forbids_subdomains and self._identity != self.tags[b"d"].lower():
            return "permerror"
        if key.is_weak:
            return "policy"
        signed = [header.canonical(field, self._relaxed_header) for field in fields]
        name, _, value = self.field.partition(b":")
        without_b = name + b":" + _B_VALUE.sub(rb"\1", b";" + value, 1)[1:]
        signed.append(canonical_field(without_b, self._relaxed_header))
        digest = hashlib.sha256(b"".join(signed)).digest()
        return "pass" if key.verifies(self._signature, digest) else "fail"

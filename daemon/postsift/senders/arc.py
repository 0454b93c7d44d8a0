"""Validate an ARC chain (RFC 8617 section 5.2), and find what a trusted sealer recorded."""

import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from postsift.auth_result import AuthResult
from postsift.headers import MAX_READ_BYTES
from postsift.senders.answers import Query
from postsift.senders.canonical import SignedBody, SignedHeader
from postsift.senders.lookups import Lookups
from postsift.senders.signature import ARC_SEAL_TAGS, ARC_SIGNATURE_TAGS, Signature

MAX_SETS = 10  # a longer chain fails, though the RFC allows 50

_NAMES = b"arc-authentication-results", b"arc-message-signature", b"arc-seal"
_RESULTS_INSTANCE = re.compile(rb"[^:]*+:\s*+i\s*+=\s*+(\d{1,2})\s*+;")


class _ArcSet(NamedTuple):
    results: re.Match[bytes]  # of the whole field, up to the end of its `i=`
    signature: Signature
    seal: Signature


def _read_sets(results: list[bytes], signatures: list[bytes], seals: list[bytes]) -> list[_ArcSet]:
    """The sets from the oldest on, or none if the chain is not well formed."""
    if not len(results) == len(signatures) == len(seals) <= MAX_SETS:
        return []
    by_results = {m[1]: m for field in results if (m := _RESULTS_INSTANCE.match(field))}
    by_signature = _by_instance(signatures, ARC_SIGNATURE_TAGS)
    by_seal = _by_instance(seals, ARC_SEAL_TAGS)
    instances = [b"%d" % number for number in range(1, len(seals) + 1)]
    if not by_results.keys() == by_signature.keys() == by_seal.keys() == set(instances):
        return []
    for instance, seal in by_seal.items():
        if b"h" in seal.tags or seal.tags.get(b"cv") != (b"none" if instance == b"1" else b"pass"):
            return []
    return [_ArcSet(by_results[i], by_signature[i], by_seal[i]) for i in instances]


def _by_instance(fields: list[bytes], required_tags: list[bytes]) -> dict[bytes, Signature]:
    signatures = (Signature(field, required_tags) for field in fields)
    return {signature.tags.get(b"i", b""): signature for signature in signatures}


class ArcChain:
    def __init__(self, header: SignedHeader, trusted_sealers: Collection[str]) -> None:
        self._header = header
        fields = [header.named(name) for name in _NAMES]
        self._is_present = any(fields)
        self._sets = _read_sets(*fields)
        trusted = (one for one in reversed(self._sets) if one.seal.domain in trusted_sealers)
        self._trusted = next(trusted, None)

    def key_queries(self) -> list[Query]:
        signatures = [one.seal for one in self._sets]
        signatures += [one.signature for one in (*self._sets[-1:], self._trusted) if one]
        return [signature.key_query for signature in signatures if signature.key_query]

    def verify(self, body: SignedBody, lookups: Lookups) -> tuple[AuthResult, str]:
        """Return the chain's result, and what the newest trusted sealer recorded, or ""."""
        if not self._sets:
            return AuthResult("arc", "fail" if self._is_present else "none"), ""
        result = "pass"
        for step in self._verify_signatures(body, lookups):
            if step == "temperror":
                result = step
            elif step != "pass":
                result = "fail"
                break
        sealed = self._sealed(body, lookups) if result == "pass" else ""
        return AuthResult("arc", result, self._sets[-1].seal.domain), sealed

    def _verify_signatures(self, body: SignedBody, lookups: Lookups) -> Iterator[str]:
        yield self._sets[-1].signature.verify_message(self._header, body, lookups)
        fields: list[bytes] = []
        for results, signature, seal in self._sets:
            fields += results.string, signature.field
            yield seal.verify_fields(fields, self._header, lookups)
            fields.append(seal.field)

    def _sealed(self, body: SignedBody, lookups: Lookups) -> str:
        """Anyone can change a sealed message and add a valid set of their own. So the trusted
        sealer's results count only if its own signature still matches the message."""
        if not self._trusted:
            return ""
        results, signature, _ = self._trusted
        if (
            len(results.string) > MAX_READ_BYTES
            or signature.verify_message(self._header, body, lookups) != "pass"
            or not signature.covers_all(b"subject", self._header)
        ):
            return ""
        return results.string[results.end() :].replace(b"\n", b"").decode(errors="replace").strip()

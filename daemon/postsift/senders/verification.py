"""Verify one message with SPF, DKIM, DMARC and ARC: first ask DNS, then check the signatures."""

import re
from collections.abc import Collection
from typing import NamedTuple

from postsift.address import IP
from postsift.auth_result import AuthResult
from postsift.envelope import fold_domain, is_domain
from postsift.senders.arc import ArcChain
from postsift.senders.canonical import SignedBody, SignedHeader
from postsift.senders.dmarc import DmarcCheck
from postsift.senders.lookups import Lookups
from postsift.senders.resolver import Resolver
from postsift.senders.signature import DKIM_TAGS, Signature
from postsift.senders.spf import SpfCheck

MAX_SIGNATURES_READ = 20  # from the bottom up, since each hop adds its own above the author's
MAX_SIGNATURES_VERIFIED = 5

_PROPERTIES = {"spf": "smtp.mailfrom", "dkim": "header.d", "dmarc": "header.from"}
_NOT_IN_HOSTNAME = re.compile(r"[^A-Za-z0-9._-]")


class Verified(NamedTuple):
    results: list[AuthResult]
    # What a trusted ARC sealer recorded, as the value of an Authentication-Results field; or "".
    sealed: str = ""
    null_sender: bool = False  # SPF was checked for HELO

    def header(self, hostname: str) -> bytes:
        """The value of an Authentication-Results field (RFC 8601), folded with bare LF."""
        properties = _PROPERTIES | {"spf": "smtp.helo"} if self.null_sender else _PROPERTIES
        lines = [" " + (_NOT_IN_HOSTNAME.sub("-", fold_domain(hostname)) or "localhost")]
        for method, result, domain, policy in self.results:
            line = f"\t{method}={result}"
            if policy:
                line += f" (p={policy})"
            if method in properties and is_domain(domain):
                line += f" {properties[method]}={domain}"
            lines.append(line)
        return ";\n".join(lines if self.results else [*lines, "\tnone"]).encode()


class Verification:
    """Keeps a bounded copy of the header, and no reference to `raw`.

    SPF is skipped if `client` or `sender` is None, and ARC if there are no `trusted_sealers`.
    `author_domain` is "" unless From holds exactly one address."""

    def __init__(
        self,
        raw: bytes,
        *,
        client: IP | None,
        helo: str,
        sender: str | None,
        author_domain: str,
        trusted_sealers: Collection[str],
    ) -> None:
        self._header = SignedHeader(raw)
        self._lookups = Lookups()
        self._null_sender = sender == ""
        self._spf = None if client is None or sender is None else SpfCheck(client, helo, sender)
        self._dmarc = DmarcCheck(author_domain)
        fields = self._header.named(b"dkim-signature")[-MAX_SIGNATURES_READ:]
        signatures = [Signature(field, DKIM_TAGS) for field in fields]
        self._signatures = sorted(signatures, key=self._rank)[:MAX_SIGNATURES_VERIFIED]
        sealers = {fold_domain(sealer) for sealer in trusted_sealers}
        self._arc = ArcChain(self._header, sealers) if sealers else None

    def _rank(self, signature: Signature) -> tuple[bool, bool, bool]:
        """Sort first the signatures that can make DMARC pass."""
        return (
            signature.key_query is None,
            not self._dmarc.is_aligned(signature.domain),
            signature.domain != self._dmarc.domain,
        )

    async def look_up(self, resolver: Resolver) -> None:
        """Do all the waiting for DNS. If this is cancelled, `results` uses what has arrived."""
        lookups = self._lookups
        keys = [signature.key_query for signature in self._signatures if signature.key_query]
        keys += self._arc.key_queries() if self._arc else []
        lookups.start(resolver, self._dmarc.queries + keys)  # these run on during SPF's queries
        if self._spf:
            await self._spf.look_up(resolver, lookups)
        await lookups.fetch(resolver, self._dmarc.queries[:1] + keys)
        await lookups.fetch(resolver, self._dmarc.needed_queries(lookups))

    def results(self, raw: bytes) -> Verified:
        """`raw` is the same message again. This needs no event loop, so it may run in a thread."""
        body = SignedBody(raw, self._header.body_start)
        results = [self._spf.result] if self._spf else []
        results += self._verify_dkim(body)
        results.append(self._dmarc.judge(results, self._lookups))
        sealed = ""
        if self._arc:
            arc, sealed = self._arc.verify(body, self._lookups)
            results.append(arc)
        return Verified(results, sealed, self._null_sender)

    def _verify_dkim(self, body: SignedBody) -> list[AuthResult]:
        if self._header.is_too_large:
            return [AuthResult("dkim", "permerror")]
        results = [
            AuthResult("dkim", one.verify_message(self._header, body, self._lookups), one.domain)
            for one in self._signatures
        ]
        return results or [AuthResult("dkim", "none")]

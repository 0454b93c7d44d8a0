"""Tell what the results of SPF, DKIM and DMARC prove about the address in From."""

from collections.abc import Sequence

from filterlib.features.evidence import site
from postsift.auth_result import AuthResult
from postsift.envelope import split_mailbox


class Authentication:
    def __init__(self, author: str, results: Sequence[AuthResult] = (), doubt: str = "") -> None:
        """`author` is "" unless From holds exactly one address.

        `doubt` says why the author is not verified, if the results do not verify it."""
        self.author, self.results = author, results
        self._domain = split_mailbox(author)[1]
        self._doubt = doubt if author else "From does not hold exactly one address"

    @property
    def is_verified(self) -> bool:
        """Whether something passed for the author's domain, or for a parent of it."""
        return any(
            domain and f".{self._domain}".endswith(f".{domain}")
            for _, result, domain, _ in self.results
            if result == "pass"
        )

    def why_unverified(self) -> str:
        """Return "" if the author is verified. The reason quotes nothing of the message."""
        return "" if self.is_verified else self._doubt

    def has(self, method: str, *results: str) -> bool:
        """Whether the method gave one of these results, or any result if none is named."""
        return any(
            r.method == method and (not results or r.result in results) for r in self.results
        )

    def aligned(self, *results: str) -> list[AuthResult]:
        """Those of these results that are for the author's organisation (RFC 7489 section 3.1)."""
        own = site(self._domain)
        return [
            r for r in self.results if r.result in results and r.domain and site(r.domain) == own
        ]

    @property
    def is_undecided(self) -> bool:
        """Whether DNS left a question about the author's own domain unanswered.

        Failures elsewhere do not count, since a sender can cause those in a domain of his own."""
        return bool(self.aligned("temperror"))

    @property
    def has_any_pass(self) -> bool:
        return self.has("spf", "pass") or self.has("dkim", "pass")

"""Define one result of SPF, DKIM, DMARC or ARC, whether postsift or a verifier reached it."""

from typing import NamedTuple


class AuthResult(NamedTuple):
    """The names and values are those of Authentication-Results (RFC 8601), in lower case."""

    method: str  # "spf", "dkim", "dmarc" or "arc"
    result: str  # such as "pass", "fail", "softfail", "none", "temperror" or "permerror"
    domain: str = ""  # folded: of MAIL FROM or HELO, of the signer, of From, or of the last sealer
    policy: str = ""  # for DMARC, if known: "none", "quarantine" or "reject"

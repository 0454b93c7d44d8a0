"""Give points to mail from outside that fails SPF, DKIM or DMARC.

A pass earns almost nothing, since half of all phishing passes."""

from collections.abc import Iterator

from postsift.headers import Field
from postsift.policy.authentication import Authentication
from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

_LIST_FIELDS = Field(rb"list-id|list-post")


def check(mail: Mail) -> list[Finding]:
    if not (mail.verification or mail.policy.verifier) or not mail.origin.is_outside:
        return []
    authentication = mail.authentication
    if authentication.aligned("pass"):
        return [mail.policy.finding(Symbol.SENDER_VERIFIED)]
    if authentication.is_undecided or is_from_list(mail):
        return []
    return [*map(mail.policy.finding, _failures(authentication))]


def is_from_list(mail: Mail) -> bool:
    """A list keeps the author's From and breaks the signature, but passes under its own domain."""
    return mail.authentication.has_any_pass and bool(_LIST_FIELDS.values(mail.raw, 1))


def _failures(authentication: Authentication) -> Iterator[Symbol]:
    # Where SPF was not checked, as with OpenDKIM alone, it might have passed.
    if authentication.has("spf") or authentication.has("dmarc", "fail"):
        yield Symbol.SENDER_UNVERIFIED
    if authentication.has("spf", "fail", "softfail"):
        yield Symbol.SPF_FAIL
    if any(result.method == "dkim" for result in authentication.aligned("fail")):
        yield Symbol.DKIM_FAIL
    if any(
        (method, result) == ("dmarc", "fail") and policy != "none"
        for method, result, _, policy in authentication.results
    ):
        yield Symbol.DMARC_FAIL

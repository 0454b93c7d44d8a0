"""Find the DMARC record of the author's domain, and judge SPF and DKIM by it (RFC 7489)."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from postsift.auth_result import AuthResult
from postsift.envelope import fold_domain, is_domain
from postsift.senders.answers import Answer, Query
from postsift.senders.domains import registered_domain
from postsift.senders.lookups import Lookups

MAX_RECORD_CHARACTERS = 2048  # the rest of a record is not read

_VERSION = re.compile(r"[vV][ \t]*+=[ \t]*+DMARC1[ \t]*+(?:;|$)")
_POLICIES = "none", "quarantine", "reject"


class _Record(NamedTuple):
    policy: str
    subdomain_policy: str
    strict_methods: tuple[str, ...]  # of "spf" and "dkim"


@functools.lru_cache(maxsize=1024)
def _parse_record(text: str) -> _Record | None:
    """Tags that are malformed or unknown are passed over (section 6.3)."""
    pairs = (tag.partition("=") for tag in text.lower().split(";"))
    tags = {name.strip(): value.strip() for name, _, value in pairs}
    policies = [tags.get("p", ""), tags.get("sp", tags.get("p", ""))]
    if not all(policy in _POLICIES for policy in policies):
        if ":" not in tags.get("rua", ""):  # section 6.6.3, step 6
            return None
        policies = ["none", "none"]
    # `pct` spares a share of the mail one step of the policy (section 6.6.4). All is spared here,
    # so that the same message always gets the same result.
    if re.fullmatch(r"[0-9]{1,2}", tags.get("pct", "")):
        policies = ["quarantine" if policy == "reject" else "none" for policy in policies]
    strict = tuple(method for method in ("spf", "dkim") if tags.get(f"a{method}") == "s")
    return _Record(policies[0], policies[1], strict)


def _dmarc_records(answer: Answer) -> list[str]:
    return [record for record in answer.records if _VERSION.match(record)]


class DmarcCheck:
    def __init__(self, author_domain: str) -> None:
        domain = fold_domain(author_domain)
        self.domain = domain if is_domain(domain) else ""
        self._organisation = registered_domain(self.domain)
        names = dict.fromkeys([self.domain, self._organisation] if self.domain else [])
        self.queries = [Query(f"_dmarc.{name}", "TXT") for name in names]

    def is_aligned(self, domain: str, strict: bool = False) -> bool:
        if not domain or domain == self.domain:
            return bool(domain)
        return not strict and registered_domain(domain) == self._organisation

    def needed_queries(self, lookups: Lookups) -> list[Query]:
        """The organisation's record matters only if the author's domain is known to have none."""
        own = self.queries[:1]
        if own and (lookups[own[0]].failed or _dmarc_records(lookups[own[0]])):
            return own
        return self.queries

    def judge(self, results: Sequence[AuthResult], lookups: Lookups) -> AuthResult:
        """`results` are those of DKIM, and that of SPF if it was checked."""
        if not self.domain:
            return AuthResult("dmarc", "permerror")
        queries = self.needed_queries(lookups)
        if (answer := lookups[queries[-1]]).failed:
            return AuthResult("dmarc", "temperror", self.domain)
        texts = _dmarc_records(answer)
        if len(texts) != 1 or not (record := _parse_record(texts[0][:MAX_RECORD_CHARACTERS])):
            return AuthResult("dmarc", "none", self.domain)
        aligned = {
            one.result
            for one in results
            if self.is_aligned(one.domain, one.method in record.strict_methods)
        }
        if "pass" in aligned:
            result = "pass"
        elif "temperror" in aligned:
            result = "temperror"
        else:  # unless SPF was checked, it might have passed
            result = "fail" if any(one.method == "spf" for one in results) else "none"
        policy = record.policy if len(queries) == 1 else record.subdomain_policy
        return AuthResult("dmarc", result, self.domain, policy)

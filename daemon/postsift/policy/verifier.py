"""Read the results that a site's verifier wrote in Authentication-Results fields (RFC 8601)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from postsift.auth_result import AuthResult
from postsift.envelope import Trust, fold_domain
from postsift.headers import MAX_READ_BYTES, RECEIVED, RESULTS, Field, header_end
from postsift.policy.structured import tokenize

MAX_SIGNATURES = 20
MAX_RESULT_FIELDS = 10

_SIGNATURES = Field(rb"dkim-signature")

# A DKIM signature is a list of tags (RFC 6376 section 3.2), some of which it must have (3.5).
_TAG = re.compile(r"\s*+([a-z][a-z0-9_]*+)\s*+=\s*+([!-:<-~ \t\r\n]*+)", re.ASCII | re.IGNORECASE)
_REQUIRED_TAGS = {"v", "a", "b", "bh", "d", "h", "s"}
_NAME, _NUMBER = re.compile(r"[\w.@+-]++"), re.compile(r"[0-9]{1,15}")
_TAG_VALUES = dict.fromkeys("adis", _NAME) | dict.fromkeys("ltx", _NUMBER)
_ODD_FIELDS = Field(rb"[!-9<-~]*+;[!-9;-~]*+")  # their names have a semicolon

# For each method, the properties that can name the domain that was checked, best first.
_DOMAIN_PROPERTIES = {
    "dkim": ("header.d", "header.i"),
    "dmarc": ("header.from",),
    "spf": ("smtp.mailfrom",),
}
# Verifiers give the DMARC policy in a comment, such as "(p=reject dis=none)".
_POLICY = re.compile(r"\bdmarc=\w++\s*+\([^()]{0,80}?\b(?:p|policy)=(none|quarantine|reject)\b")


class Recorded(NamedTuple):
    results: list[AuthResult]
    doubt: str = ""  # why no result can be trusted. It quotes nothing of the message.


def recorded_results(raw: bytes, verifier: str, trust: Trust) -> Recorded:
    if trust is Trust.NONE:
        return Recorded([], "no verifier is known to have run before postsift on this path")
    fields = [*_own_fields(raw, verifier, trust)]
    if not fields:
        place = "above the first Received field" if trust is Trust.ABOVE_RECEIVED else "on top"
        return Recorded([], f"there is no Authentication-Results field of {verifier} {place}")
    if not _is_safe_for_opendkim(raw):
        # Otherwise a sender could break a signature on purpose, to escape the points for failure.
        results = [AuthResult("spf", "permerror"), AuthResult("dkim", "permerror")]
        doubt = "a DKIM signature or a field's name is malformed, which could forge a result"
        return Recorded(results, doubt)
    return Recorded([result for value in fields for result in parse_results(value)])


def parse_results(value: str) -> list[AuthResult]:
    """The results of SPF, DKIM and DMARC in the value of one field."""
    results = []
    for clause in _clauses(value)[1:]:
        if (method := _method(clause)) in _DOMAIN_PROPERTIES and clause[-1] != "=":
            result, *properties = clause[clause.index("=") + 1 :]
            policy = _POLICY.search(value.lower()) if method == "dmarc" else None
            domain = _domain(properties, _DOMAIN_PROPERTIES[method])
            results.append(AuthResult(method, result, domain, policy[1] if policy else ""))
    return results


def is_in_name_of(value: str, name: str) -> bool:
    """Whether a field with this value claims that `name` wrote it, or is too odd to tell."""
    head = _clauses(value)[0]
    if not head:
        return name.lower() in value.lower() or len(value) >= MAX_READ_BYTES
    return fold_domain(head[0].partition("/")[0]) == fold_domain(name)


def _own_fields(raw: bytes, verifier: str, trust: Trust) -> Iterator[str]:
    """Yield the value of each field that the site's verifiers wrote, from the top down.

    Each verifier adds its field on top. The DKIM verifier runs first and marks every message, so
    whatever is below its field came from the sender, and is never read."""
    end = header_end(raw)
    top = next(RESULTS.find(raw, end), None)
    if top is None:
        return
    start = top.start() if trust is Trust.TOPMOST else 0
    received = next((field for field in RECEIVED.find(raw, end) if field.start() >= start), None)
    for value in RESULTS.values(raw[: received.start() if received else end], MAX_RESULT_FIELDS):
        head, *results = _clauses(value)
        if not head:
            return
        # With AuthservIDWithJobID, OpenDKIM and OpenDMARC add a slash and the queue id.
        # The name must appear literally, since the MTA's rule that removes forgeries matches that.
        is_literal = verifier.encode() in value.encode().lower()
        if is_literal and fold_domain(head[0].partition("/")[0]) == verifier:
            yield value
        if any(_method(result) == "dkim" for result in results):
            return


def _clauses(value: str) -> list[list[str]]:
    """Split a field at its semicolons, into the verifier's name and each of its results."""
    clauses: list[list[str]] = [[]]
    for token in tokenize(value.lower()):
        if token == ";":
            clauses.append([])
        else:
            clauses[-1].append(token.strip('"') if token[1:-1] not in ("", "=") else token)
    return clauses


def _method(result: list[str]) -> str:
    """The name before the first equals sign, without a version of 1 (RFC 8601 section 2.2)."""
    return "".join(result[: result.index("=")]).removesuffix("/1") if "=" in result else ""


def _is_safe_for_opendkim(raw: bytes) -> bool:
    """Whether the header avoids two ways of forging a result through OpenDKIM 2.11.

    OpenDKIM accepts a message whose header it cannot parse, without adding or removing a field. It
    also copies a signature's tag values into its own field unquoted, so a crafted value could be
    read as a result."""
    signatures = _SIGNATURES.values(raw, MAX_SIGNATURES + 1)
    if len(signatures) > MAX_SIGNATURES or _ODD_FIELDS.values(raw, 1):
        return False
    return all(map(_is_well_formed, signatures))


def _is_well_formed(signature: str) -> bool:
    names = set()
    for item in signature.rstrip(" \t\r\n").removesuffix(";").split(";"):
        if not (tag := _TAG.fullmatch(item)) or tag[1] in names:
            return False
        names.add(tag[1])
        pattern = _TAG_VALUES.get(tag[1].lower())
        if pattern and not pattern.fullmatch(tag[2].rstrip()):
            return False
    return names >= _REQUIRED_TAGS


def _domain(properties: list[str], names: tuple[str, ...]) -> str:
    for name in names:
        for i in range(len(properties) - 2):
            if properties[i] == name and properties[i + 1] == "=":
                # A quoted local part could imitate any domain, so such an address is ignored.
                following = properties[i + 3 : i + 5]
                if following and following[1:] != ["="]:
                    return ""
                return fold_domain(properties[i + 2].rpartition("@")[2])
    return ""

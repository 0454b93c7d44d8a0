"""Tell whether a verifier vouches for a message's author (RFC 8601)."""

import re

from postsift.envelope import fold_domain, split_mailbox
from postsift.headers import Field

MAX_SIGNATURES = 20

FROM = Field(rb"from")
_SIGNATURES = Field(rb"dkim-signature")
_RESULTS = Field(rb"authentication-results")

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf'{_QUOTED}|[^\s"();=<>,]+|\S', re.DOTALL)
_COMMENT_MARK = re.compile(r"\\.|[()]", re.DOTALL)
_ECHOED_TAG = re.compile(r"(?:^|;)\s*+[adis]\s*+=([^;]*)", re.IGNORECASE)
_is_plain = re.compile(r"\s*+[\w.@+-]*+\s*").fullmatch

# For each method, the property that names the domain which passed.
_DOMAIN_PROPERTY = {"dkim": "header.d", "dmarc": "header.from", "spf": "smtp.mailfrom"}


def _tokens(value: str) -> list[str]:
    """Split a structured field, dropping comments. An unbalanced one has no tokens."""
    tokens: list[str] = []
    position = 0
    while match := _TOKEN.search(value, position):
        position = match.end()
        if match[0] in ('"', ")"):
            return []
        if match[0] != "(":
            tokens.append(match[0])
            continue
        depth = 1
        while depth:
            mark = _COMMENT_MARK.search(value, position)
            if not mark:
                return []
            depth += {"(": 1, ")": -1}.get(mark[0], 0)
            position = mark.end()
    return tokens


def author(raw: bytes) -> str:
    """The address in From; empty unless there is one such field with one address."""
    values = FROM.values(raw, 2)
    tokens = _tokens(values[0]) if len(values) == 1 else []
    if tokens.count("<") == tokens.count(">") == 1 and tokens[-1] == ">":
        name, tokens = tokens[: tokens.index("<")], tokens[tokens.index("<") + 1 : -1]
        if "," in name and any("@" in word and word[0] != '"' for word in name):
            return ""
    address = "".join(tokens)
    return address if address.count("@") == 1 and not {"<", ">", ",", ";"} & {*tokens} else ""


def is_verified(raw: bytes, address: str, verifier: str) -> bool:
    """Whether the verifier reports a pass for the domain of `address`, or for a parent of it.

    Only the topmost field is read. The verifier puts its own there, so a forged one that it
    failed to recognise and remove is never reached."""
    values = _RESULTS.values(raw, 1)
    clauses: list[list[str]] = [[]]
    for token in _tokens(values[0].lower()) if values else []:
        if token == ";":
            clauses.append([])
        else:
            clauses[-1].append(token.strip('"') if token[1:-1] not in ("", "=") else token)
    if not clauses[0] or fold_domain(clauses[0][0]) != verifier:
        return False
    if not _has_plain_signatures(raw):
        return False
    domain = "." + split_mailbox(address)[1]
    return any(domain.endswith("." + passed) for c in clauses[1:] if (passed := _passed_domain(c)))


def _has_plain_signatures(raw: bytes) -> bool:
    """OpenDKIM 2.11 copies a signature's names into its result unquoted, so a sender could write
    a whole `; dkim=pass` clause through them."""
    signatures = _SIGNATURES.values(raw, MAX_SIGNATURES + 1)
    return len(signatures) <= MAX_SIGNATURES and all(
        signature and all(map(_is_plain, _ECHOED_TAG.findall(signature)))
        for signature in signatures
    )


def _passed_domain(clause: list[str]) -> str:
    if clause[1:3] != ["=", "pass"]:
        return ""
    name = _DOMAIN_PROPERTY.get(clause[0])
    for i in range(3, len(clause) - 2):
        if clause[i] == name and clause[i + 1] == "=":
            # A quoted local part could spell any domain, so its address is never read.
            rest = clause[i + 3 : i + 5]
            if rest and rest[1:] != ["="]:
                return ""
            return fold_domain(clause[i + 2].rpartition("@")[2])
    return ""

"""Read structured header fields strictly, where a loose reading could be used to forge a sender."""

import re

from filterlib.reading.headers import Mailbox, parse_address
from postsift.headers import Field, addresses_in

MAX_FROM_FIELDS = 5

FROM = Field(rb"from")

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_TOKEN = re.compile(rf'{_QUOTED}|[^\s"();=<>,]+|\S', re.DOTALL)
_COMMENT_MARK = re.compile(r"\\.|[()]", re.DOTALL)


def tokenize(value: str) -> list[str]:
    """Split a structured field, dropping comments. Return [] for an unmatched quote or bracket."""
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
    tokens = tokenize(values[0]) if len(values) == 1 else []
    if tokens.count("<") == tokens.count(">") == 1 and tokens[-1] == ">":
        name, tokens = tokens[: tokens.index("<")], tokens[tokens.index("<") + 1 : -1]
        if "," in name and any("@" in word and word[0] != '"' for word in name):
            return ""
    address = "".join(tokens)
    return address if address.count("@") == 1 and not {"<", ">", ",", ";"} & {*tokens} else ""


def shown_authors(raw: bytes) -> list[Mailbox]:
    """The mailboxes that mail clients might show for a malformed From. They prove nothing."""
    values = FROM.values(raw, MAX_FROM_FIELDS)
    pieces = [piece for value in values for piece in value.split(",", MAX_FROM_FIELDS)]
    pieces += [address for value in values for address in addresses_in(value)[:MAX_FROM_FIELDS]]
    return [parse_address(text.encode()) for text in dict.fromkeys([*values, *pieces])]

"""Read what a site adds to the score: its rules, its DNS lists and its points for symbols."""

import re
from collections.abc import Collection
from typing import Any

from postsift.config import values
from postsift.config.table import Table, read_value
from postsift.errors import UsageError
from postsift.policy import DnsList
from postsift.policy.rules import MAX_RULES, Rules, SiteRule, check_pattern
from postsift.senders.zones import Zone
from postsift.symbols import Symbol
from postsift.verdict import SCORE_PARTS, UNVERIFIED, Reason

FIELDS = ("subject", "body", "from", "link", "attachment", "header")
_RESERVED = {*Symbol.__members__, *SCORE_PARTS, UNVERIFIED, *(one.test_name for one in Reason)}


def _pattern(value: object) -> str:
    if not isinstance(value, str) or not value:
        raise ValueError("expected a regular expression, in quotes")
    if "\b" in value:
        raise ValueError("expected 'single quotes', since \\b is a backspace between double ones")
    if re.fullmatch(r"/.+/[imsx]+", value):
        raise ValueError("expected a pattern without slashes around it, such as '(?i)gift'")
    if check_pattern(value):
        raise ValueError("expected a pattern that does not match everything; '.' matches any text")
    return value


def _own_name(value: object) -> str:
    if (name := values.symbol_name(value)) in _RESERVED:
        raise ValueError("expected a name that postsift does not use itself")
    return name


def _require(table: Table, keys: Collection[str]) -> None:
    for key in keys:
        if key not in table.content:
            raise UsageError(f"{table.origin(key)} is missing")


def read_rules(policy: Table) -> Rules:
    rules: dict[str, SiteRule] = {}
    for table in policy.tables("rules"):
        _require(table, ["name"])
        name = read_value(_own_name, table.content["name"], table.origin("name"))
        if name in rules:
            raise UsageError(f"{table.origin('name')}: another rule is named {name} too")
        rules[name] = _rule(name, table.named(name))
    if len(rules) > MAX_RULES:
        raise UsageError(f"{policy.origin('rules')}: there are more than {MAX_RULES} rules")
    found = Rules(tuple(rules.values()))
    try:
        _ = found.rules and found.sets
    except ValueError as error:
        raise UsageError(f"{policy.origin('rules')}: {error}") from None
    return found


def _rule(name: str, table: Table) -> SiteRule:
    has_named_headers = isinstance(table.content.get("header"), dict)
    readers: dict[str, values.Reader[Any]] = {
        "name": values.text,
        "points": values.points,
        "description": values.text,
    } | {field: _pattern for field in FIELDS if not (field == "header" and has_named_headers)}
    found = table.read(readers, ["header"] * has_named_headers)
    _require(table, ["points"])
    patterns = {field: found[field] for field in FIELDS if field in found}
    if has_named_headers:
        headers = table.table("header")
        for header, value in headers.content.items():
            if not re.fullmatch(r"[!-9;-~]+", header):
                raise UsageError(f"{headers.origin(header)}: expected a name without its colon")
            patterns[f"header:{header}"] = read_value(_pattern, value, headers.origin(header))
    if not patterns:
        raise UsageError(f"{table.origin('name')}: give a pattern for one of {', '.join(FIELDS)}")
    return SiteRule(name, found["points"], patterns, found.get("description", ""))


def read_points(table: Table) -> dict[str, float]:
    found = table.read({name.lower(): values.points for name in Symbol.__members__})
    return {name.upper(): points for name, points in found.items()}


def _list_kind(value: object) -> str:
    if (word := str(value).strip().lower()) not in ("client", "domain"):
        raise ValueError('expected "client" for a list of IP addresses, or "domain"')
    return word


def read_dns_lists(policy: Table) -> tuple[DnsList, ...]:
    readers: dict[str, values.Reader[Any]] = {
        "zone": values.domain,
        "kind": _list_kind,
        "codes": values.several(values.network),
        "name": _own_name,
        "points": values.points,
    }
    lists: list[DnsList] = []
    for table in policy.tables("dns_lists"):
        found = table.read(readers)
        _require(table, ["zone", "kind"])
        zone = Zone(found["zone"], found["kind"], found.get("codes", ()))
        if zone in [other.zone for other in lists]:
            raise UsageError(f"{table.origin('zone')}: this list is given twice")
        lists.append(DnsList(zone, found.get("name", ""), found.get("points")))
    return tuple(lists)

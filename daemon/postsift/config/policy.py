"""Read the [policy] table and the list files that it names."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from postsift.config import values
from postsift.config.aliases import read_aliases
from postsift.config.options import overrides
from postsift.config.rules import read_dns_lists, read_points, read_rules
from postsift.config.table import Table, read_text, read_value
from postsift.errors import UsageError
from postsift.policy import Policy, Thresholds
from postsift.policy.identity import OwnDomains, ProtectedPeople
from postsift.policy.lists import ListEntry, Lists
from postsift.verdict import NEVER

_Readers = dict[str, values.Reader[Any]]


def _file_types(value: object) -> frozenset[str]:
    return frozenset(values.several(values.file_type)(value))


def _own_domain(value: object) -> str:
    if "@" in (domain := values.mailbox_or_domain(value)):
        raise ValueError("expected a domain such as example.org")
    return domain


def _protected_names(value: object) -> ProtectedPeople | None:
    if not isinstance(value, dict):
        raise ValueError('expected a table such as { "Chen Ming" = ["boss@example.org"] }')
    read = values.several(values.mailbox_or_domain)
    return ProtectedPeople({name: read(one) for name, one in value.items()}) if value else None


_THRESHOLDS: _Readers = {
    "tag_at": values.tag_score,
    "hold_at": values.reject_score,
    "reject_at": values.reject_score,
}
_PLAIN: _Readers = {
    "quarantine": values.switch,
    "scan_authenticated": values.switch,
    "subject_prefix": values.subject_prefix,
    "trial": values.switch,
    "verifier": values.domain,
    "arc_sealers": values.several(values.domain),
    "own_domains": lambda value: OwnDomains(values.several(_own_domain)(value)),
    "own_networks": values.several(values.network),
    "protected_names": _protected_names,
    "hold_files": _file_types,
    "refuse_files": _file_types,
    "report_spam_to": values.report_address,
    "report_ham_to": values.report_address,
}
_TABLES = ("recipients", "outgoing", "points", "rules", "dns_lists")
_COMMENT = re.compile(r"(?:^|\s)#.*")


def read_policy(table: Table, options: dict[str, Any], has_resolver: bool) -> Policy:
    readers = _THRESHOLDS | _PLAIN | _list_readers(table)
    readers["alias_files"] = values.several(table.path)
    found = table.read(readers, _TABLES) | overrides(readers, options)
    thresholds = _thresholds(found, Thresholds(), "policy")._replace(refusable=True)
    can_verify = has_resolver or "verifier" in found
    recipients, recipient_lists = _recipients(table.table("recipients"), thresholds, can_verify)
    outgoing, per_hour = _outgoing(table, options)
    if outgoing:
        found["scan_authenticated"] = True
    return Policy(
        thresholds=thresholds,
        recipients=recipients,
        outgoing=outgoing,
        recipients_per_hour=per_hour,
        lists=_lists(found, table, can_verify),
        recipient_lists=recipient_lists,
        aliases=read_aliases(found.get("alias_files", ())),
        rules=read_rules(table),
        points=read_points(table.table("points")),
        dns_lists=read_dns_lists(table),
        **{key: found[key] for key in _PLAIN if key in found},
    )


def _list_readers(table: Table) -> _Readers:
    entries, files = values.several(values.list_entry), values.several(table.path)
    return {"allow": entries, "allow_files": files, "deny": entries, "deny_files": files}


def _thresholds(found: dict[str, Any], inherited: Thresholds, origin: str) -> Thresholds:
    tag_at = found.get("tag_at", inherited.tag_at)
    for key, fate in ("hold_at", "held"), ("reject_at", "refused"):
        if found.get(key, NEVER) < tag_at:
            raise UsageError(
                f"{origin}: {key} ({found[key]}) is below tag_at ({tag_at}), "
                f"so mail that is not spam would be {fate}"
            )
    hold_at = found.get("hold_at", max(inherited.hold_at, tag_at))
    if "reject_at" not in found:
        lowest = found["hold_at"] if found.get("hold_at", NEVER) != NEVER else tag_at
        return Thresholds(tag_at, max(inherited.reject_at, lowest), inherited.refusable, hold_at)
    if (reject_at := found["reject_at"]) < found.get("hold_at", tag_at) != NEVER:
        raise UsageError(f"{origin}: reject_at ({reject_at}) is below hold_at ({hold_at})")
    return Thresholds(tag_at, reject_at, reject_at != NEVER, hold_at)


def _outgoing(policy: Table, options: dict[str, Any]) -> tuple[Thresholds | None, int | None]:
    """These thresholds inherit nothing, so that no user's mail is held or refused by surprise."""
    limit: _Readers = {"recipients_per_hour": values.count}
    found = policy.table("outgoing").read(_THRESHOLDS | limit) | overrides(limit, options)
    per_hour = found.pop("recipients_per_hour", None)
    if not found:
        return None, per_hour
    found.setdefault("tag_at", min(Thresholds().tag_at, *found.values()))
    return _thresholds(found, Thresholds(), policy.origin("outgoing")), per_hour


def _recipients(
    table: Table, site: Thresholds, can_verify: bool
) -> tuple[dict[str, Thresholds], dict[str, Lists]]:
    """An address inherits thresholds from its domain, and a domain from the site."""
    recipients: dict[str, Thresholds] = {}
    lists: dict[str, Lists] = {}
    named = [(read_value(values.mailbox_or_domain, k, table.origin(k)), k) for k in table.content]
    for name, key in sorted(named, key=lambda pair: "@" in pair[0]):
        if name in recipients:
            raise UsageError(f"{table.origin(key)} is set twice")
        inherited, own = recipients.get(name.rpartition("@")[2], site), table.table(key)
        found = own.read(_THRESHOLDS | _list_readers(own))
        recipients[name] = _thresholds(found, inherited, table.origin(key))
        if (own_lists := _lists(found, own, can_verify)).entries:
            lists[name] = own_lists
    return recipients, lists


def _lists(found: dict[str, Any], table: Table, can_verify: bool) -> Lists:
    allowed: dict[ListEntry, bool] = {}
    for key, allow in (("deny", False), ("allow", True)):
        entries = [*found.get(key, ())]
        for path in found.get(f"{key}_files", ()):
            entries += _list_file(path)
        for entry in entries:
            if allowed.setdefault(entry, allow) != allow:
                raise UsageError(f"{table.origin(key)}: {entry} is on the deny list too")
            if allow and isinstance(entry, str) and not can_verify:
                raise UsageError(
                    f"{table.origin(key)}: anyone can forge the sender {entry}; set resolver, or "
                    "set policy.verifier to the name in your verifier's Authentication-Results "
                    "headers"
                )
    return Lists(allowed)


def _list_file(path: Path) -> Iterator[ListEntry]:
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if entry := _COMMENT.sub("", line).strip():
            yield read_value(values.list_entry, entry, f"{path}, line {number}")

"""Show and change the allow and deny lists."""

from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Literal

from msgspec import Struct

from filterlib.features.evidence import FREE_MAIL, SUFFIXES, site
from postsift.address import Network
from postsift.config import values
from postsift.envelope import split_mailbox
from postsift.policy.identity import OwnDomains
from postsift.policy.lists import ListEntry, Lists
from postsift.store import history, list_entries
from postsift.store.audit import Deed
from postsift.web.jobs import inputs, messages
from postsift.web.jobs.caller import (
    Caller,
    ConflictError,
    Done,
    JobError,
    MissingError,
    NotPermittedError,
    UnconfirmedError,
)
from postsift.web.jobs.inputs import ById, Input, Line, Paged, PageOf
from postsift.web.text import harmless
from postsift.wording.phrase import Phrase

MAX_ENTRIES = 20_000  # Every daemon reads all of them after each change.
RECENT_MESSAGES = 20  # that are asked whether a domain is ours

ListName = Literal["allow", "deny"]

CANNOT_VERIFY = Phrase(
    "Allowing a sender would have no effect here: anyone can forge an address, and this site has "
    "neither a resolver nor a verifier to check it. Teach the filter instead.",
    "在本站把发件人加入白名单不会生效：地址任何人都能伪造，而本站既未设置 resolver 也未设置 "
    "verifier，无法验证。请改用“学习为正常邮件”。",
)


class ListQuery(Paged):
    text: Line = ""


class EntryKey(Input):
    entry: Line
    recipient: Line = ""


class NewEntry(EntryKey, kw_only=True):
    list: ListName
    confirm: bool = False


class SenderEntry(ById):
    list: ListName
    confirm: bool = False


class ListRow(Struct):
    """An empty `recipient` is the whole site. `warning` says why an entry has no effect."""

    entry: str
    list: ListName
    recipient: str
    source: Literal["console", "settings"]
    time: float | None = None
    author: str = ""
    can_remove: bool = False
    warning: str = ""


def _is_address(entry: ListEntry) -> bool:
    return isinstance(entry, str) and "@" in entry


def _in_settings(caller: Caller) -> dict[str, Lists]:
    return {"": caller.config.policy.lists, **caller.config.policy.recipient_lists}


def _is_in_settings(caller: Caller, entry: ListEntry, recipient: str) -> bool:
    return entry in _in_settings(caller).get(recipient, Lists()).entries


def _name(allowed: bool) -> ListName:
    return "allow" if allowed else "deny"


def _rows(caller: Caller) -> Iterator[ListRow]:
    for entry, allowed, recipient, time, author in list_entries.read(caller.state):
        row = ListRow(harmless(str(entry)), _name(allowed), recipient, "console", time, author)
        row.can_remove = caller.is_administrator or _is_address(entry)
        if _is_in_settings(caller, entry, recipient):
            row.warning = caller.tell("The settings file overrides it.", "以配置文件中的条目为准。")
        elif allowed and isinstance(entry, str) and not caller.site.can_verify:
            row.warning = caller.tell(
                "No effect: senders cannot be verified.", "不生效：无法验证发件人。"
            )
        yield row
    for recipient, lists in _in_settings(caller).items():
        for entry, allowed in lists.entries.items():
            yield ListRow(str(entry), _name(allowed), recipient, "settings")


def entries(caller: Caller, query: ListQuery) -> PageOf[ListRow]:
    """List the console's entries, newest first, and then the read-only ones of the settings."""
    text = query.text.strip().lower()
    return PageOf.cut([r for r in _rows(caller) if text in f"{r.entry} {r.recipient}"], query)


def _read_key(caller: Caller, key: EntryKey) -> tuple[ListEntry, str]:
    try:
        entry = values.list_entry(inputs.without_name(key.entry))
    except ValueError as error:
        raise JobError(
            "“{}” cannot be listed: {}.",
            "“{}”不是有效的邮箱地址、域名或网段（如 192.0.2.0/24）。",
            key.entry,
            error,
        ) from None
    if not (_is_address(entry) or caller.is_administrator):
        raise NotPermittedError(
            "Only an administrator can change entries for a whole domain or a network.",
            "只有管理员才能修改整个域名或网段的条目。",
        )
    return entry, inputs.mailbox_or_domain(key.recipient)


def add(caller: Caller, new: NewEntry) -> Done:
    """Allow or deny an address. An administrator may also give a domain or a network.

    With `recipient`, it counts only for mail to that address or domain. An entry that covers the
    site's own mail, a free mail service or a wide network needs `confirm`."""
    return _put(caller, *_read_key(caller, new), new.list == "allow", new.confirm)


def add_sender(caller: Caller, new: SenderEntry) -> Done:
    """Allow or deny the address in one message's From, for the whole site."""
    verdict = messages.locate(caller, new.id).verdict
    if not (sender := verdict.author or verdict.envelope.sender):
        raise ConflictError("This message names no sender.", "这封邮件没有发件人地址。")
    # `mailbox` refuses a sender such as *@example.org, which as an entry means the whole domain.
    address = inputs.mailbox(sender)
    recipients = () if verdict.envelope.login else verdict.envelope.recipients
    ours = frozenset(split_mailbox(recipient)[1] for recipient in recipients)
    return _put(caller, address, "", new.list == "allow", new.confirm, ours)


def _put(
    caller: Caller,
    entry: ListEntry,
    recipient: str,
    allowed: bool,
    is_confirmed: bool,
    ours: frozenset[str] = frozenset(),
) -> Done:
    if allowed and isinstance(entry, str) and not caller.site.can_verify:
        raise ConflictError(*CANNOT_VERIFY)
    if _is_in_settings(caller, entry, recipient):
        raise ConflictError(
            "{} is listed in the settings file, and can be changed only there.",
            "{} 已写在配置文件中，只能在那里修改。",
            entry,
        )
    if len(list_entries.read(caller.state)) >= MAX_ENTRIES:
        raise ConflictError(
            "The lists are full, at {} entries.", "名单已满，上限为 {} 条。", MAX_ENTRIES
        )
    if not is_confirmed and (risk := _risk(caller, entry, allowed, ours)):
        raise UnconfirmedError(*risk, entry)
    with caller.audited(Deed.ALLOW if allowed else Deed.DENY, str(entry), recipient):
        list_entries.put(caller.state, entry, allowed, recipient, caller.name)
    if not allowed:
        return Done(caller.tell("{} is now on the deny list.", "已将 {} 加入黑名单。", entry))
    if not isinstance(entry, str):
        return Done(caller.tell("{} is now on the allow list.", "已将 {} 加入白名单。", entry))
    return Done(
        caller.tell(
            "{} is now on the allow list. That counts for mail that SPF or DKIM verifies.",
            "已将 {} 加入白名单，仅对通过 SPF 或 DKIM 验证的邮件生效。",
            entry,
        )
    )


def _risk(caller: Caller, entry: ListEntry, allowed: bool, ours: frozenset[str]) -> Phrase | None:
    if not isinstance(entry, str):
        return _network_risk(caller, entry)
    domain = entry.rpartition("@")[2]
    if not allowed and _is_ours(caller, entry, ours):
        return Phrase(
            "{} belongs to this site. Denying it would also stop real mail from your own users.",
            "{} 属于本站。加入黑名单后，本站用户的正常邮件也会被拦截。",
        )
    if entry == domain and site(domain)[0] in FREE_MAIL:
        return Phrase(
            "{} is a free mail service. The entry would cover all of its many users.",
            "{} 是免费邮箱服务，这一条目会作用于它的所有用户。",
        )
    if entry == domain and not SUFFIXES.privatesuffix(domain):
        return Phrase(
            "{} is a public suffix. The entry would cover every domain under it.",
            "{} 是公共后缀，这一条目会作用于其下的所有域名。",
        )
    return None


def _network_risk(caller: Caller, network: Network) -> Phrase | None:
    own = [one for one in caller.config.policy.own_networks if one.version == network.version]
    if network.prefixlen < {4: 16, 6: 32}[network.version]:
        return Phrase(
            "{} is a very wide network. The entry would cover many unrelated senders.",
            "{} 是一个很大的网段，这一条目会作用于大量互不相关的发件方。",
        )
    if not network.is_global or any(map(network.overlaps, own)):
        return Phrase(
            "{} may hold this site's own servers. The entry would cover all that they pass on.",
            "{} 可能包含本站自己的服务器，这一条目会作用于它们转来的所有邮件。",
        )
    return None


def _is_ours(caller: Caller, entry: str, recipients_domains: frozenset[str]) -> bool:
    """A site that has not named its domains is known by the mail that it receives."""
    config, domain = caller.config, entry.rpartition("@")[2]
    named = config.policy.own_domains.union(*(one.domains for one in config.listeners))
    own = OwnDomains(named or recipients_domains)
    if own.has_domain(domain) or any(map(OwnDomains([entry]).has_domain, own)):
        return True
    if named:
        return False
    with closing(caller.site.verdicts(history.Search(recipient=domain))) as found:
        return any(not verdict.envelope.login for verdict in islice(found, RECENT_MESSAGES))


def remove(caller: Caller, key: EntryKey) -> Done:
    """Remove an entry that was made in the console."""
    entry, recipient = _read_key(caller, key)
    with caller.audited(Deed.UNLIST, str(entry), recipient):
        if not list_entries.remove(caller.state, entry, recipient):
            raise MissingError(
                "{} is not among the console's entries.", "{} 不在控制台添加的条目中。", entry
            )
    return Done(caller.tell("{} was removed.", "已移除 {}。", entry))

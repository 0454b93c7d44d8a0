"""A site's rules: thresholds, lists, points and how mail is marked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from filterlib import TAG_SCORE
from postsift.address import Network
from postsift.envelope import Envelope, mailbox_keys
from postsift.policy.aliases import Aliases
from postsift.policy.identity import OwnDomains, ProtectedPeople
from postsift.policy.lists import ListEntry, Lists, Match, StoredEntry
from postsift.policy.rules import Rules
from postsift.senders.zones import Zone
from postsift.symbols import Symbol
from postsift.verdict import NEVER, Finding

# People must be able to report a mistake of the filter (RFC 5321 section 4.5.1, RFC 2142).
_ROLE_MAILBOXES = ("postmaster@", "abuse@")


class Thresholds(NamedTuple):
    tag_at: float = TAG_SCORE
    reject_at: float = NEVER
    refusable: bool = True  # if False, not even the deny list can refuse this recipient's mail
    hold_at: float = NEVER


class DnsList(NamedTuple):
    zone: Zone
    name: str = ""  # of its finding, if not the built-in one
    points: float | None = None


@dataclass(frozen=True)
class Policy:
    thresholds: Thresholds = field(default_factory=Thresholds)
    recipients: Mapping[str, Thresholds] = field(default_factory=dict)
    outgoing: Thresholds | None = None  # for logged-in users, in place of the two above
    recipients_per_hour: int | None = None  # for each login
    lists: Lists = field(default_factory=Lists)
    recipient_lists: Mapping[str, Lists] = field(default_factory=dict)
    aliases: Aliases = field(default_factory=Aliases)
    rules: Rules = field(default_factory=Rules)
    points: Mapping[str, float] = field(default_factory=dict)  # in place of the symbols' own
    verifier: str = ""
    arc_sealers: Sequence[str] = ()
    dns_lists: Sequence[DnsList] = ()
    own_domains: OwnDomains = field(default_factory=OwnDomains)
    own_networks: Sequence[Network] = ()
    protected_names: ProtectedPeople | None = None
    hold_files: frozenset[str] = frozenset()
    refuse_files: frozenset[str] = frozenset()
    report_spam_to: str = "spam"
    report_ham_to: str = "ham"
    quarantine: bool = False
    scan_authenticated: bool = False
    subject_prefix: str = ""
    trial: bool = False

    @property
    def _all_thresholds(self) -> list[Thresholds]:
        return [self.thresholds, *self.recipients.values(), *filter(None, [self.outgoing])]

    @property
    def has_reject_at(self) -> bool:
        return any(thresholds.reject_at != NEVER for thresholds in self._all_thresholds)

    @property
    def has_hold_at(self) -> bool:
        return any(thresholds.hold_at != NEVER for thresholds in self._all_thresholds)

    @property
    def rejects(self) -> bool:
        """Whether a score can get a message refused."""
        return self.has_reject_at and not (self.trial or self.quarantine)

    def finding(self, symbol: Symbol, *particulars: object) -> Finding:
        """With its default points, a symbol never gets a message refused. A site's points may."""
        detail = symbol.detail.format(*particulars)
        if (points := self.points.get(symbol.name)) is not None:
            return Finding(symbol.name, points, detail)
        return Finding(symbol.name, symbol.points, detail, True, None, symbol.always_tags)

    def tag_at_for(self, user: str) -> float:
        return self._of_recipient(user).tag_at

    def thresholds_for(self, envelope: Envelope) -> Thresholds:
        """Tagging follows the strictest recipient; rejecting or holding needs all to agree."""
        if envelope.login:
            return self._of_login(envelope)
        each = [self._of_recipient(recipient) for recipient in envelope.recipients]
        if len(each) <= 1:
            return each[0] if each else self.thresholds
        return _combined(each)

    def spares_all(self, envelope: Envelope) -> bool:
        """Whether no recipient's mail may be refused."""
        if envelope.login or not envelope.recipients:
            return not self.thresholds_for(envelope).refusable
        return not any(self._of_recipient(one).refusable for one in envelope.recipients)

    def _of_login(self, envelope: Envelope) -> Thresholds:
        """A stolen account gains nothing by adding a postmaster to its recipients."""
        keys = [*map(mailbox_keys, envelope.recipients)]
        found = self.outgoing or _combined([*map(self._configured, keys)] or [self.thresholds])
        are_ours = all(not domain or self.own_domains.has_domain(domain) for *_, domain in keys)
        if keys and are_ours and all(plain.startswith(_ROLE_MAILBOXES) for _, plain, _ in keys):
            return Thresholds(found.tag_at, refusable=False)
        return found

    def _of_recipient(self, recipient: str) -> Thresholds:
        _, plain, domain = keys = mailbox_keys(recipient)
        found = self._configured(keys)
        # Without `own_domains`, the recipient of incoming mail is taken to be ours.
        if plain.startswith(_ROLE_MAILBOXES) and (
            not (domain and self.own_domains) or self.own_domains.has_domain(domain)
        ):
            return Thresholds(found.tag_at, refusable=False)
        return found

    def _configured(self, keys: Sequence[str]) -> Thresholds:
        return next((self.recipients[k] for k in keys if k in self.recipients), self.thresholds)

    def match_lists(
        self, raw: bytes, envelope: Envelope, why_unverified: Callable[[], str]
    ) -> Match:
        """A recipient's own entries come before the site's, and count if all recipients agree."""
        site = self.lists.match(raw, envelope, why_unverified)
        if not self.recipient_lists or not envelope.recipients:
            return site
        keys = [
            [k for k in mailbox_keys(r) if k in self.recipient_lists] for r in envelope.recipients
        ]
        matches = {
            key: self.recipient_lists[key].match(raw, envelope, why_unverified)
            for key in {key for found in keys for key in found}
        }
        each = [
            next(filter(None, (matches[key].listing for key in found)), site.listing)
            for found in keys
        ]
        unverified = site.unverified or max((m.unverified for m in matches.values()), default="")
        if len({listing and listing.allowed for listing in each}) == 1:
            return Match(each[0], unverified)
        return Match(site.listing if site.listing and site.listing.allowed else None, unverified)

    def with_entries(self, stored: Iterable[StoredEntry]) -> "Policy":
        """Add the console's entries to the lists. An entry of the settings overrides them."""
        added: dict[str, dict[ListEntry, bool]] = {}
        for entry in stored:
            added.setdefault(entry.recipient, {})[entry.entry] = entry.allowed
        if not added:
            return self
        lists = {"": self.lists, **self.recipient_lists}
        for recipient, entries in added.items():
            lists[recipient] = Lists({**entries, **lists.get(recipient, Lists()).entries})
        return replace(self, lists=lists.pop(""), recipient_lists=lists)


def _combined(each: Sequence[Thresholds]) -> Thresholds:
    tag_at, reject_at, refusable, hold_at = zip(*each, strict=True)
    return Thresholds(min(tag_at), max(reject_at), all(refusable), max(hold_at))

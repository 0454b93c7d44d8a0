"""Hold what a site says about itself: its domains, and the people whose names it protects."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import TYPE_CHECKING

from postsift.envelope import MAX_DOMAIN_CHARACTERS, mailbox_keys, split_mailbox

if TYPE_CHECKING:
    from filterlib.lookalikes.domains import DomainIndex


class OwnDomains(frozenset[str]):
    """Folded domains. Each stands for its subdomains too."""

    def has_domain(self, domain: str) -> bool:
        labels = domain[-MAX_DOMAIN_CHARACTERS:].split(".")
        return any(".".join(labels[i:]) in self for i in range(len(labels)))

    def has_address(self, address: str) -> bool:
        return self.has_domain(split_mailbox(address)[1])

    def imitated(self, domain: str) -> str:
        """The one of ours that `domain` looks like, or ""."""
        return self._index.imitated(domain) if self else ""

    @cached_property
    def _index(self) -> "DomainIndex":
        from filterlib.lookalikes.domains import DomainIndex  # only some sites need it

        return DomainIndex(self)


class ProtectedPeople:
    def __init__(self, addresses: Mapping[str, Collection[str]]) -> None:
        """Each name has that person's folded addresses or domains. Raise ValueError."""
        from filterlib.lookalikes.names import ProtectedNames  # only some sites need it

        self._addresses = addresses
        self._names = ProtectedNames(addresses)

    def claimed(self, display_name: str) -> list[str]:
        return self._names.claimed(display_name)

    def is_address_of(self, names: list[str], address: str) -> bool:
        keys = mailbox_keys(address)
        return any(key in self._addresses[name] for name in names for key in keys)

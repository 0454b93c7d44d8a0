"""Match a message against the allow and deny lists."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from postsift.address import IP, Network
from postsift.envelope import MAX_DOMAIN_CHARACTERS, Envelope, mailbox_keys
from postsift.policy.structured import author, shown_authors

ListEntry = Network | str  # a client network, or a folded address or domain


class Listing(NamedTuple):
    allowed: bool
    entry: ListEntry


class StoredEntry(NamedTuple):
    """An entry that was made in the console, and is kept in the state."""

    entry: ListEntry
    allowed: bool
    recipient: str = ""  # a folded address or domain; "" for the whole site
    time: float = 0.0
    author: str = ""


class Match(NamedTuple):
    listing: Listing | None = None  # the entry that counts
    unverified: str = ""  # an allow entry that matched but did not count, and why


_NO_MATCH = Match()


class Lists:
    """The allow and deny lists.

    The most specific network entry and the most specific sender entry count. If those two disagree,
    the allow entry wins.

    An allow entry is ignored if its sender is not verified."""

    def __init__(self, allowed: Mapping[ListEntry, bool] | None = None) -> None:
        self.entries = allowed or {}
        listings = [Listing(allow, entry) for entry, allow in self.entries.items()]
        self.allowed = [listing.entry for listing in listings if listing.allowed]
        self.denied = [listing.entry for listing in listings if not listing.allowed]
        self._senders: dict[str, Listing] = {}
        # Keyed by IP version, then by the number of host bits (fewest first), then by the prefix.
        self._networks: dict[int, dict[int, dict[int, Listing]]] = {4: {}, 6: {}}
        networks = []
        for listing in listings:
            if isinstance(listing.entry, str):
                self._senders[listing.entry] = listing
            else:
                networks.append((listing.entry, listing))
        for network, listing in sorted(networks, key=lambda pair: -pair[0].prefixlen):
            bits = network.max_prefixlen - network.prefixlen
            same_size = self._networks[network.version].setdefault(bits, {})
            same_size[int(network.network_address) >> bits] = listing

    def match(self, raw: bytes, envelope: Envelope, why_unverified: Callable[[], str]) -> Match:
        by_client = self._of_client(envelope.client) if envelope.client else None
        if not self._senders or (by_client and by_client.allowed):
            return Match(by_client) if by_client else _NO_MATCH
        address = author(raw)
        # Mail programs may show a malformed, quoted or encoded address as another one.
        is_plain = address and '"' not in address and "=?" not in address
        shown = "" if is_plain else "".join([one.address for one in shown_authors(raw)[:1]])
        by_author = [*self._of_sender(address or shown)]
        unverified = ""
        if by_author and by_author[0].allowed:
            if not (reason := why_unverified()):
                return Match(by_author[0])
            unverified = f"{by_author[0].entry} is on the allow list, but {reason}"
        by_sender = [*self._of_sender(envelope.sender or "")]
        if by_sender and by_sender[0].allowed and not unverified:
            unverified = (
                f"{by_sender[0].entry} is on the allow list, but is not the address in From"
            )
        found = (by_client, *by_author, *(self._of_sender(shown) if shown else ()), *by_sender)
        return Match(
            next((listing for listing in found if listing and not listing.allowed), None),
            unverified,
        )

    def _of_client(self, client: IP) -> Listing | None:
        for bits, same_size in self._networks[client.version].items():
            if listing := same_size.get(int(client) >> bits):
                return listing
        return None

    def _of_sender(self, address: str) -> Iterator[Listing]:
        """Every entry that matches this address, most specific first."""
        *keys, domain = mailbox_keys(address)
        labels = domain[-MAX_DOMAIN_CHARACTERS:].split(".")
        keys += (".".join(labels[i:]) for i in range(len(labels)))
        return (self._senders[key] for key in keys if key in self._senders)

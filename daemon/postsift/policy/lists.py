"""Match a message against the allow and deny lists."""

from collections.abc import Mapping
from typing import NamedTuple

from filterlib.reading.headers import parse_address
from postsift.address import IP, Network
from postsift.envelope import MAX_DOMAIN_CHARACTERS, Envelope, mailbox_keys
from postsift.policy.authentication import FROM, author, is_verified

Entry = Network | str  # a client network, or a folded address or domain


class Listing(NamedTuple):
    allowed: bool
    entry: Entry


class Lists:
    """Among networks, and among senders, the closest entry counts. Then allowing beats denying."""

    def __init__(self, allowed: Mapping[Entry, bool] | None = None, verifier: str = "") -> None:
        self.allowed = [entry for entry, allow in (allowed or {}).items() if allow]
        self._verifier = verifier
        self._senders: dict[str, Listing] = {}
        # By IP version, then by the number of host bits, then by the remaining bits.
        self._networks: dict[int, dict[int, dict[int, Listing]]] = {4: {}, 6: {}}
        for entry, allow in (allowed or {}).items():
            if isinstance(entry, str):
                self._senders[entry] = Listing(allow, entry)
            else:
                bits = entry.max_prefixlen - entry.prefixlen
                same_size = self._networks[entry.version].setdefault(bits, {})
                same_size[int(entry.network_address) >> bits] = Listing(allow, entry)

    def match(self, raw: bytes, envelope: Envelope) -> Listing | None:
        by_client = self._of_client(envelope.client) if envelope.client else None
        if not self._senders or (by_client and by_client.allowed):
            return by_client
        address = author(raw)
        by_author = self._of_sender(address)
        if (
            by_author
            and by_author.allowed
            and not envelope.unverified
            and is_verified(raw, address, self._verifier)
        ):
            return by_author
        if not address:  # Malformed: good enough to deny by, as a mail client would show it.
            _, local, domain = parse_address("".join(FROM.values(raw, 1)).encode())
            by_author = self._of_sender(f"{local}@{domain}")
        found = (by_client, by_author, self._of_sender(envelope.sender or ""))
        return next((listing for listing in found if listing and not listing.allowed), None)

    def _of_client(self, client: IP) -> Listing | None:
        for bits, same_size in sorted(self._networks[client.version].items()):
            if listing := same_size.get(int(client) >> bits):
                return listing
        return None

    def _of_sender(self, address: str) -> Listing | None:
        *keys, domain = mailbox_keys(address)
        labels = domain[-MAX_DOMAIN_CHARACTERS:].split(".")
        keys += (".".join(labels[i:]) for i in range(len(labels)))
        return next((self._senders[key] for key in keys if key in self._senders), None)

"""Define a message's envelope, and normalise addresses and domains for comparison."""

import re
from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from postsift.address import IP

MAX_DOMAIN_CHARACTERS = 255  # RFC 5321 section 4.5.3.1.2

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]*[a-z0-9_])?"
_DOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")
_PRIVATE_TLDS = "corp example home internal invalid lan local localdomain localhost test".split()


class Trust(IntEnum):
    """Which Authentication-Results fields of a message can be trusted as the site's own."""

    NONE = 0  # the message may come straight from its sender
    # An MTA has put its Received field on top of all that the sender wrote.
    ABOVE_RECEIVED = 1
    TOPMOST = 2  # the verifier is known to have put its field on top


class Envelope(NamedTuple):
    """Each front end fills in what its protocol tells it."""

    client: IP | None = None
    sender: str | None = None  # empty for the null sender
    recipients: Sequence[str] = ()
    helo: str = ""  # the name that the client gave itself
    client_name: str = ""  # the client's name in DNS, if the MTA has looked it up and confirmed it
    login: str = ""  # empty unless the client has logged in
    trust: Trust = Trust.NONE
    queue_id: str = ""
    has_own_received: bool = False  # whether the message's top Received field is our MTA's


def fold_domain(domain: str) -> str:
    """Normalise a domain to lower case and Punycode.

    IDNA's mappings are left out on purpose: they would equate domains that DNS keeps apart."""
    domain = domain.lower().removesuffix(".")
    if domain.isascii() or len(domain) > MAX_DOMAIN_CHARACTERS:
        return domain
    return ".".join(
        label if label.isascii() else "xn--" + label.encode("punycode").decode()
        for label in domain.split(".")
    )


def is_domain(folded: str) -> bool:
    return len(folded) <= MAX_DOMAIN_CHARACTERS and _DOMAIN.fullmatch(folded) is not None


def is_top_level_domain(label: str) -> bool:
    """Whether `label` is a public top-level domain, or one that sites commonly use internally."""
    from filterlib.features.evidence import SUFFIXES  # slow to import

    return label in _PRIVATE_TLDS or bool(SUFFIXES.publicsuffix(f"a.co.{label}", False))


def split_mailbox(address: str) -> tuple[str, str]:
    """Return the local part and the domain, folded. `postmaster` alone has no domain."""
    local, at, domain = address.rpartition("@")
    if not at:
        local, domain = domain, ""
    return local.strip('"').lower(), fold_domain(domain)


def mailbox_keys(address: str) -> tuple[str, str, str]:
    """An address's lookup keys, most specific first: itself, without `+detail`, and its domain."""
    local, domain = split_mailbox(address)
    return f"{local}@{domain}", f"{local.partition('+')[0]}@{domain}", domain


def mailbox_names(address: str) -> tuple[str, ...]:
    """The names that the owner of an address may log in with, most specific first.

    They are the address and its local part, each with and without `+detail`."""
    local, domain = split_mailbox(address)
    locals_ = local, local.partition("+")[0]
    return (*(f"{part}@{domain}" for part in locals_), *locals_) if domain else locals_

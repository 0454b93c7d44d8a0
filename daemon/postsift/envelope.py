"""What a mail server says about a message, and the form in which addresses are compared."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from postsift.address import IP

MAX_DOMAIN_CHARACTERS = 255  # RFC 5321 section 4.5.3.1.2

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]*[a-z0-9_])?"
_DOMAIN = re.compile(rf"{_LABEL}(?:\.{_LABEL})*")


class Envelope(NamedTuple):
    """Each front end fills in what its protocol tells it."""

    client: IP | None = None
    sender: str | None = None  # empty for the null sender
    recipients: Sequence[str] = ()
    authenticated: bool = False
    unverified: bool = False  # no verifier can have seen the message before us
    queue_id: str = ""


def fold_domain(domain: str) -> str:
    """Give one spelling to a domain in any case, in Unicode or in Punycode.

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


def split_mailbox(address: str) -> tuple[str, str]:
    """Return the local part and the domain, folded. `postmaster` alone has no domain."""
    local, at, domain = address.rpartition("@")
    if not at:
        local, domain = domain, ""
    return local.strip('"').lower(), fold_domain(domain)


def mailbox_keys(address: str) -> tuple[str, str, str]:
    """The entries that name an address, closest first: itself, without `+detail`, its domain."""
    local, domain = split_mailbox(address)
    return f"{local}@{domain}", f"{local.partition('+')[0]}@{domain}", domain

"""Find the registered domain of a host."""

from filterlib.features.evidence import site


def registered_domain(host: str) -> str:
    """The public suffix and one more label: DMARC's organisational domain (RFC 7489 section 3.2).

    A public suffix is returned as it is."""
    owner, suffix = site(host)
    return f"{owner}.{suffix}" if suffix else owner

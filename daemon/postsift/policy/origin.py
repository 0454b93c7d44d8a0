"""Find where a message entered the site, from its envelope and our own servers' Received fields."""

import re
from collections.abc import Sequence
from ipaddress import ip_network
from typing import NamedTuple

from postsift.address import IP, Network, parse_ip, within
from postsift.envelope import Envelope
from postsift.headers import RECEIVED, Field

MAX_HOPS = 10

_THIS_HOST = (ip_network("127.0.0.1/32"), ip_network("::1/128"))
_PRIVATE = tuple(
    map(ip_network, "10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16".split())
) + tuple(map(ip_network, ("fc00::/7", "fe80::/10")))

_RETURN_PATH = Field(rb"return-path")
_IP = r"(?P<ip>(?:ipv6:)?[0-9a-f.:]{3,45})"
# The client chooses its HELO name, which may look like an address. Each pattern skips that name.
_CLIENTS = [
    re.compile(rf"\s*+from\s++{pattern}", re.IGNORECASE)
    for pattern in (
        rf"(?P<helo>\S++)\s++\((?:[^\s()=]++\s++)?\[{_IP}\]",  # Postfix, Sendmail; Exim with a name
        rf"(?P<helo>\S++)\s++\({_IP}\)",  # Exchange
        rf"\S++\s++\(helo\s++(?P<helo>[^\s()]++)\)\s++\({_IP}\)",  # qmail
        rf"(?P<helo>\[{_IP}\])",  # Exim without a name
    )
]
_EXIM_HELO = re.compile(r"[( ]helo=([^\s)]++)")
_COMMENT = re.compile(r"\([^()]*+\)")
_BY = re.compile(r"(?:^|\s)by\s")
_PROTOCOL = re.compile(r"(?:^|\s)by\s[^<\"]*?\swith\s++(?:microsoft\s++)?(\w++)")
_AUTHENTICATED = re.compile(r"(?:utf8)?e?smtps?a")  # RFC 3848, RFC 6531
_LOGIN_COMMENT = re.compile(r"\s\(authenticated (?:sender:|bits=)")  # Postfix, Sendmail
_FETCHED = re.compile(r"https?|pop\d?|imap\d?")  # by webmail or by fetchmail


class Origin(NamedTuple):
    client: IP | None = None
    helo: str = ""
    is_outside: bool = False
    has_logged_in: bool = False


def find_origin(raw: bytes, envelope: Envelope, own_networks: Sequence[Network]) -> Origin:
    """A Received field is believed only if one of our own servers is known to have written it.

    A private address that is not among `own_networks` is inside, but its fields are not read."""
    client = envelope.client
    if envelope.login:
        return Origin(client, envelope.helo, has_logged_in=True)
    origin = _at(client, envelope.helo, own_networks) if client else Origin(is_outside=True)
    relays = (*own_networks, *_THIS_HOST)
    is_relayed = not client or within(client, relays if envelope.has_own_received else own_networks)
    for value in RECEIVED.values(raw, MAX_HOPS) if is_relayed or envelope.has_own_received else ():
        hop = _hop(value, own_networks)
        if not is_relayed:  # XFORWARD names the client, but only this field shows its login.
            if hop:
                return hop if hop.has_logged_in and hop.client == client else origin
        elif not hop:
            origin = origin._replace(is_outside=False)
        elif hop.has_logged_in or not hop.client or not within(hop.client, relays):
            return hop
        else:
            origin = hop
    return origin


def _at(client: IP, helo: str, own_networks: Sequence[Network]) -> Origin:
    return Origin(client, helo, not within(client, (*own_networks, *_THIS_HOST, *_PRIVATE)))


def _hop(value: str, own_networks: Sequence[Network]) -> Origin | None:
    """None for a step within one server, such as the final delivery or a local program's mail.

    The sender chooses the addresses that the field quotes, so nothing is looked for among them."""
    text = value.lower()
    protocol = _PROTOCOL.search(_COMMENT.sub(" ", text))
    name = protocol[1] if protocol else ""
    if "lmtp" in name or name == "local" or text.lstrip().startswith(("by", "(")):
        return None
    found = next(filter(None, (pattern.match(text) for pattern in _CLIENTS)), None)
    if not found or not (client := parse_ip(found["ip"])) or _FETCHED.fullmatch(name):
        return Origin()
    before_by = _BY.split(text, 1)[0]
    helo = _EXIM_HELO.search(before_by)
    hop = _at(client, helo[1] if helo else found["helo"], own_networks)
    if _AUTHENTICATED.fullmatch(name) or _LOGIN_COMMENT.search(before_by):
        return hop._replace(is_outside=False, has_logged_in=True)
    return hop


def envelope_sender(raw: bytes, envelope: Envelope) -> str | None:
    """After final delivery, the MTA has put the sender in Return-Path, above its Received field."""
    if envelope.sender is not None or not raw[:12].lower().startswith((b"return-path:", b"from ")):
        return envelope.sender
    paths = _RETURN_PATH.values(raw, 1)
    return paths[0].strip().removeprefix("<").removesuffix(">") if paths else None

"""Refuse to serve with settings that could lose, bounce, duplicate or openly relay mail."""

import argparse
from collections.abc import Iterator

from postsift.address import LOOPBACK, Network
from postsift.config.schema import Config, Listener, ListenerKind, PassClient
from postsift.errors import UsageError
from postsift.reach import reaches

# A network with a shorter prefix is too wide for one site, so it includes untrusted hosts.
_MIN_SITE_PREFIX_BITS = {4: 16, 6: 48}


def check(config: Config) -> None:
    """Raise UsageError for the first fault."""
    if config.limits.spool_bytes < config.limits.message_bytes:
        raise UsageError("limits.spool_bytes must hold at least one limits.message_bytes")
    if not config.state and config.policy.has_hold_at:
        raise UsageError("hold_at needs somewhere to keep the mail: give --state DIR (state)")
    if not config.state and config.web_listeners:
        raise UsageError("the console shows what is in the state folder: give --state DIR (state)")
    for listener in config.listeners:
        for fault in _faults(listener, config):
            raise UsageError(f"{listener}: {fault}")


def check_flags(args: argparse.Namespace, config: Config) -> None:
    """Refuse a flag that would do nothing."""
    if args.relay and not any(listener.is_proxy for listener in config.listeners):
        raise UsageError("--relay needs an SMTP or LMTP listener: add --smtp or --lmtp")
    kinds = {listener.kind for listener in config.listeners}
    if args.before_queue and ListenerKind.SMTP not in kinds:
        raise UsageError("--before-queue needs an SMTP listener: add --smtp, or drop the flag")
    if args.tell_peers and ListenerKind.SPAMD not in kinds:
        raise UsageError("--tell-peers needs a spamd listener: add --spamd, or drop the flag")


def _faults(listener: Listener, config: Config) -> Iterator[str]:
    address = listener.listen
    is_shared = [other.listen for other in config.listeners].count(address) > 1
    if is_shared and (address.path or address.port):  # Port 0 gives each a port of its own.
        yield "another listener has the same address"
    if listener.socket_owner and not listener.listen.path:
        yield "socket_owner needs a unix: address"
    if not listener.peers:
        yield "peers is empty, so nobody could connect"
    if listener.is_proxy:
        yield from _pairing_faults(listener, config)
        yield from _exposure_faults(listener)
        yield from _tls_faults(listener)


def _pairing_faults(listener: Listener, config: Config) -> Iterator[str]:
    if listener.kind is ListenerKind.SMTP and listener.relay.lmtp:
        yield (
            f"cannot relay to {listener.relay}: LMTP answers for each recipient and SMTP once "
            "for all, so a partial failure would lose or duplicate mail; listen with --lmtp"
        )
    if any(reaches(listener.relay.address, other.listen) for other in config.listeners):
        yield f"relay {listener.relay} is this daemon itself, so mail would loop"
    if config.policy.rejects and not (listener.can_refuse or listener.tag_only):
        declare = "declare it --before-queue if that is true, " * (
            listener.kind is ListenerKind.SMTP
        )
        yield (
            "--reject-at (reject_at) cannot apply after the queue, where a refusal bounces to a "
            f"sender who is probably forged; {declare}drop reject_at, "
            "or set tag_only on this listener"
        )


def _is_wider_than_a_site(network: Network) -> bool:
    return network.prefixlen < _MIN_SITE_PREFIX_BITS[network.version] and network not in LOOPBACK


def _exposure_faults(listener: Listener) -> Iterator[str]:
    proxy_peers = listener.peers if listener.proxy_protocol else ()
    for network in filter(_is_wider_than_a_site, (*(listener.trusted_peers or ()), *proxy_peers)):
        yield f"{network} is too wide to be trusted with naming the client"
    if listener.network_facing:
        if not listener.domains:
            yield "without domains, the list of recipient domains, it would be an open relay"
        if listener.pass_client is None:
            yield (
                'set pass_client to "proxy" or "xclient" so that the MTA sees the real client, '
                'or to "none" if the MTA takes neither'
            )
        return
    if listener.proxy_protocol or listener.pass_client not in (None, PassClient.XCLIENT):
        yield 'proxy_protocol, and any pass_client but "xclient", need network_facing = true'
    advice = "name your mail servers with --peers (peers), or set network_facing = true with "
    advice += "domains and pass_client"
    if any(map(_is_wider_than_a_site, listener.peers)) and not listener.listen.is_local:
        yield f"it is open to strangers, which would make an open relay; {advice}"
    if listener.peers is LOOPBACK and not listener.listen.is_local:
        yield f"strangers can reach it, which could make an open relay; {advice}"


def _tls_faults(listener: Listener) -> Iterator[str]:
    if listener.tls_key and not listener.tls_certificate:
        yield "tls_key needs tls_certificate"
    if (listener.relay_tls_name or listener.relay_tls_ca) and not listener.relay_tls:
        yield "relay_tls_name and relay_tls_ca need relay_tls = true"
    if listener.relay_tls and listener.relay.address.path and not listener.relay_tls_name:
        yield "relay_tls to a Unix socket needs relay_tls_name"

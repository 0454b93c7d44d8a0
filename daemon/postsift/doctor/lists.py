"""Find allow and deny entries that no listener could ever match."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from postsift.address import Network, parse_ip
from postsift.config.schema import Config, Listener, ListenerKind
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.envelope import Trust, is_top_level_domain
from postsift.policy.lists import ListEntry

MAX_SHOWN_ENTRIES = 5


def check(config: Config) -> Iterator[Diagnosis]:
    listeners = config.mail_listeners
    lists = config.policy.lists, *config.policy.recipient_lists.values()
    allowed = [entry for one in lists for entry in one.allowed]
    denied = [entry for one in lists for entry in one.denied]
    yield from _check_list("allow", allowed, listeners, not config.resolver)
    yield from _check_list("deny", denied, listeners, False)


def _check_list(
    name: str, entries: Sequence[ListEntry], listeners: Sequence[Listener], needs_verifier: bool
) -> Iterator[Diagnosis]:
    unmatchable: dict[tuple[str, str], list[ListEntry]] = defaultdict(list)
    for entry in entries:
        obstacles = [_obstacle(entry, needs_verifier, listener) for listener in listeners]
        if all(obstacles) and obstacles[0]:
            unmatchable[obstacles[0]].append(entry)
    for (reason, remedy), found in unmatchable.items():
        names = ", ".join(map(str, found[:MAX_SHOWN_ENTRIES]))
        more = f" and {len(found) - MAX_SHOWN_ENTRIES} more" * (len(found) > MAX_SHOWN_ENTRIES)
        yield Diagnosis(Level.FAIL, f"{name} list: {names}{more} can never match: {reason}", remedy)
    if entries and not unmatchable:
        yield Diagnosis(Level.OK, f"{name} list: every entry can match")


def _obstacle(entry: ListEntry, needs_verifier: bool, listener: Listener) -> tuple[str, str] | None:
    """Why this listener cannot match the entry, and what to do about it."""
    if isinstance(entry, str):
        if not is_top_level_domain(ending := entry.rpartition("@")[2].rpartition(".")[2]):
            return (
                f"no domain ends in .{ending}",
                "The lists take senders and networks, not file names or words.",
            )
        if not needs_verifier or listener.trust is not Trust.NONE:
            return None
        if listener.kind is ListenerKind.SPAMD:
            return (
                "a sender must be verified first, and spamd clients ask before any verifier",
                "Set resolver, so that postsift verifies senders itself. If spamc runs at "
                "delivery, after the verifier, set after_verifier = true on this listener.",
            )
        return (
            "a sender must be verified first, and here postsift sees mail before any verifier",
            "Set resolver, so that postsift verifies senders itself.",
        )
    if listener.kind is ListenerKind.SPAMD:
        return (
            "spamd's protocol does not carry the client's address",
            "Let the MTA itself pass or refuse these clients.",
        )
    sees_only_peers = not (listener.proxy_protocol or listener.trusted_peers)
    if listener.network_facing and sees_only_peers and not _can_connect(entry, listener):
        return (
            f"no such client can connect to the {listener}",
            "Widen peers, or listen on that version of IP too.",
        )
    return None


def _can_connect(network: Network, listener: Listener) -> bool:
    own = parse_ip(listener.listen.host)
    peers = [peer for peer in listener.peers if peer.version == network.version]
    return (not own or own.version == network.version) and any(map(network.overlaps, peers))

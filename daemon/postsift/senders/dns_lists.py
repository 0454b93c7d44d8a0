"""Ask DNS lists (RFC 5782) about a message's client, senders and links, and test a list."""

import ipaddress
import random
import unicodedata
from collections.abc import Iterable, Sequence

from filterlib.features.evidence import HOST_CHARS, SUFFIXES
from postsift.address import IP, parse_ip, within
from postsift.envelope import fold_domain, is_domain, is_top_level_domain
from postsift.senders.answers import Answer, Query
from postsift.senders.domains import registered_domain
from postsift.senders.lookups import Lookups
from postsift.senders.resolver import Resolver
from postsift.senders.zones import Zone

MAX_SENDER_DOMAINS = 4
MAX_LINK_QUERIES = 10  # to each list
MAX_LINK_HOSTS = 500
MAX_UNICODE_HOSTS = 20  # Punycode is slow to write
LINKS_AT_EACH_END = 2

_CODES = ipaddress.ip_network("127.0.0.0/8")
# Lists answer with these when they refuse a query.
_ERROR_CODES = tuple(
    map(ipaddress.ip_network, ("127.255.255.0/24", "127.0.0.1", "127.0.0.255", "127.0.1.255"))
)
# The entries of which a list must hold one, and the entry that it must not hold (section 5).
# After "test" come the test entries of Spamhaus DBL, URIBL and SURBL.
_TEST_ENTRIES = {
    "client": (["2.0.0.127"], "1.0.0.127"),
    "domain": (["test", "dbltest.com", "test.uribl.com", "test.surbl.org"], "invalid"),
}


def _query(entry: str, zone: Zone) -> Query:
    return Query(f"{entry}.{fold_domain(zone.zone)}", "A")


def _codes(answer: Answer) -> list[IP]:
    return [ip for record in answer.records if (ip := parse_ip(record))]


def _error_code(answer: Answer) -> IP | None:
    return next((ip for ip in _codes(answer) if ip not in _CODES or within(ip, _ERROR_CODES)), None)


def _registered_domains(hosts: Iterable[str]) -> list[str]:
    """Each host's registered domain in Punycode, once. IP addresses and junk have none."""
    domains: dict[str, None] = {}
    unicode_hosts = 0
    for host in hosts:
        host = host[-HOST_CHARS:]
        if not host.isascii():
            unicode_hosts += 1
            if unicode_hosts > MAX_UNICODE_HOSTS:
                continue
            # A browser reads full-width letters and the ideographic full stop as ASCII.
            host = unicodedata.normalize("NFKC", host).replace("。", ".")
        domain = registered_domain(host.removesuffix("."))
        if len(domain.partition(".")[0]) <= 63:
            domains[fold_domain(domain)] = None
    return [
        domain
        for domain in domains
        if is_domain(domain)
        and SUFFIXES.is_private(domain)
        and is_top_level_domain(domain.rpartition(".")[2])
    ]


def _by_priority(hosts: Sequence[str]) -> list[str]:
    """The first and last hosts, then the others at random, so that no position hides a link."""
    hosts = list(dict.fromkeys(hosts))
    middle = hosts[LINKS_AT_EACH_END:-LINKS_AT_EACH_END]
    ends = hosts[:LINKS_AT_EACH_END] + hosts[-LINKS_AT_EACH_END:]
    return ends + random.sample(middle, min(len(middle), MAX_LINK_HOSTS - len(ends)))


class ListLookups:
    """The queries of one message. Any `client` is asked about, even a private address."""

    def __init__(
        self,
        zones: Sequence[Zone],
        client: IP | None,
        sender_domains: Sequence[str],
        link_hosts: Sequence[str],
    ) -> None:
        self._lookups = Lookups()
        entries = {}
        if client and any(zone.kind == "client" for zone in zones):
            entries["client"] = [client.reverse_pointer.rsplit(".", 2)[0]]
        if any(zone.kind == "domain" for zone in zones):
            entries["sender"] = _registered_domains(sender_domains[:MAX_SENDER_DOMAINS])
            entries["link"] = _registered_domains(_by_priority(link_hosts))
        self._queries = {
            (zone, where): [_query(name, zone) for name in names]
            for zone in zones
            for where, names in entries.items()
            if (zone.kind == "client") == (where == "client")
        }

    async def look_up(self, resolver: Resolver) -> None:
        """If this is cancelled, `listings` uses the answers that have arrived."""
        wanted = []
        for queries in self._queries.values():
            # Cached answers are free, so padding with well-known domains uses up no queries.
            new = [query for query in queries if not resolver.cache.get(query)]
            skipped = set(new[MAX_LINK_QUERIES:])
            wanted += [query for query in queries if query not in skipped]
        try:
            await self._lookups.fetch(resolver, wanted)
        finally:
            self._report_refusals(resolver)

    def _report_refusals(self, resolver: Resolver) -> None:
        refusals = {
            zone.zone: code
            for (zone, _), queries in self._queries.items()
            for answer in self._with_records(queries)
            if (code := _error_code(answer))
        }
        for name, code in refusals.items():
            # The zone's whole name is not given, because it can hold a subscriber's key.
            owner = registered_domain(fold_domain(name))
            resolver.on_error(f"a DNS list at {owner} answered {code}, which is an error code")

    def _with_records(self, queries: list[Query]) -> list[Answer]:
        return [answer for query in queries if (answer := self._lookups[query]).records]

    def listings(self) -> list[tuple[Zone, str]]:
        """Each zone that lists something, and what: "client", "sender" or "link"."""
        return [
            (zone, where)
            for (zone, where), queries in self._queries.items()
            if any(
                within(code, zone.codes or [_CODES])
                for answer in self._with_records(queries)
                if not _error_code(answer)
                for code in _codes(answer)
            )
        ]


async def probe(zone: Zone, resolver: Resolver) -> str:
    """Ask for the list's test entries. Return "" if all is well, or else name the problem."""
    listed, unlisted = _TEST_ENTRIES[zone.kind]
    queries = [_query(entry, zone) for entry in (unlisted, *listed)]
    lookups = Lookups()
    await lookups.fetch(resolver, queries)
    negative, *positives = answers = [lookups[query] for query in queries]
    if code := next(filter(None, map(_error_code, answers)), None):
        if code in _CODES:
            return (
                f"The list has blocked this resolver: it answers {code}, as lists do to public "
                "resolvers and to heavy users."
            )
        return f"The list is dead, or the resolver rewrites answers: {code} is outside {_CODES}."
    if negative.records:
        return "The list lists everything, even the test entry that must never be listed."
    is_listed = any(answer.records for answer in positives)
    if negative.failed or (not is_listed and any(answer.failed for answer in positives)):
        return "The list does not answer: it is dead, or the resolver cannot reach it."
    if not is_listed:
        return (
            "The list lists nothing, not even its test entry: its name is wrong, it has closed, "
            "or it ignores this resolver."
        )
    return ""

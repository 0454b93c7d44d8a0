"""Look up DNS records through recursive servers, with a cache and a bound on queries in flight."""

import asyncio
import functools
import math
import re
import time
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import dns.exception
import dns.flags
import dns.message
import dns.name
import dns.rcode
import dns.rdatatype
import dns.resolver

from postsift.address import SocketAddress, parse_ip
from postsift.senders import MAX_IN_FLIGHT
from postsift.senders.answers import UNANSWERED, Answer, AnswerCache, Query
from postsift.senders.domains import registered_domain
from postsift.senders.transport import ResponseError, exchange

RESOLV_CONF = Path("/etc/resolv.conf")
DNS_PORT = 53
TIMEOUT_SECONDS = 2.0  # for each try
TRIES = 2
MAX_TTL_SECONDS = 3600
MAX_NEGATIVE_TTL_SECONDS = 900
FAILURE_TTL_SECONDS = 5
SILENT_SERVER_SECONDS = 30  # for this long after a server did not respond, the others go first
MAX_CNAME_QUERIES = 3  # most servers follow the whole chain themselves
MAX_NAME_CHARACTERS = 253

# SPF's macros can put any printable character in a label.
_NAME = re.compile(r"[ -\-/-~]{1,63}(?:\.[ -\-/-~]{1,63})*")
_NO_SUCH_NAME = Answer(expires=math.inf)


class Resolver:
    """A stub resolver for one event loop. It uses no search domains and no hosts file.

    `servers` are IP addresses; without any, those of resolv.conf are read at the first query.
    `on_error` is told why a query failed, in words that hold no name from the mail."""

    def __init__(
        self, servers: Sequence[SocketAddress], on_error: Callable[[str], None] = lambda _: None
    ) -> None:
        for server in servers:
            if parse_ip(server.host) is None:
                raise ValueError(f"a DNS server must be given by its IP address, not as {server}")
        self.on_error = on_error
        self.cache = AnswerCache()
        self._servers = list(servers)
        self._silent_until: dict[SocketAddress, float] = {}
        self._in_flight: dict[Query, asyncio.Task[Answer]] = {}
        self._in_flight_by_domain: Counter[str] = Counter()

    def start(self, query: Query) -> Answer | asyncio.Task[Answer]:
        """Return the answer if no waiting is needed, or else the task that fetches it.

        Other callers share the task, so it must not be cancelled: wait for it with `Lookups`."""
        if known := self.cache.get(query) or self._in_flight.get(query):
            return known
        if len(query.name) > MAX_NAME_CHARACTERS or not _NAME.fullmatch(query.name):
            return _NO_SUCH_NAME
        # A domain may hold half as many queries as are still free. So a busy DNS list gets many,
        # and even several domains that never answer leave room for the rest.
        domain = registered_domain(query.name)
        if 2 * self._in_flight_by_domain[domain] >= MAX_IN_FLIGHT - len(self._in_flight):
            self.on_error("too many DNS queries are waiting for an answer")
            return UNANSWERED
        task = self._in_flight[query] = asyncio.create_task(self._fetch(query))
        self._in_flight_by_domain[domain] += 1
        task.add_done_callback(functools.partial(self._finish, query, domain))
        return task

    def close(self) -> None:
        """Abandon the queries in flight. Their sockets close when the loop next runs."""
        for task in self._in_flight.values():
            if not task.get_loop().is_closed():
                task.cancel()

    def _finish(self, query: Query, domain: str, _: asyncio.Task[Answer]) -> None:
        del self._in_flight[query]
        self._in_flight_by_domain[domain] -= 1
        if not self._in_flight_by_domain[domain]:
            del self._in_flight_by_domain[domain]

    async def _fetch(self, query: Query) -> Answer:
        problem = f"no DNS server is set, and none could be read from {RESOLV_CONF}"
        for server in (self._servers_in_order() * TRIES)[:TRIES]:
            try:
                async with asyncio.timeout(TIMEOUT_SECONDS):
                    answer = await _resolve(query, server)
            except ResponseError as error:
                problem = f"the DNS server {server} {error}"
            except OSError as error:  # a timeout is one too
                self._silent_until[server] = time.monotonic() + SILENT_SERVER_SECONDS
                problem = f"the DNS server {server} did not answer: {error.strerror or 'timed out'}"
            else:
                self._silent_until.pop(server, None)
                break
        else:
            answer = Answer(expires=time.monotonic() + FAILURE_TTL_SECONDS, failed=True)
            self.on_error(problem)
        self.cache.put(query, answer)
        return answer

    def _servers_in_order(self) -> list[SocketAddress]:
        self._servers = self._servers or _system_servers()
        now = time.monotonic()
        return sorted(self._servers, key=lambda server: self._silent_until.get(server, 0) > now)


def _system_servers() -> list[SocketAddress]:
    try:
        hosts = dns.resolver.Resolver(str(RESOLV_CONF)).nameservers
    except (dns.exception.DNSException, ValueError):
        return []
    return [SocketAddress(str(host), DNS_PORT) for host in hosts if parse_ip(str(host))]


async def _resolve(query: Query, server: SocketAddress) -> Answer:
    """Ask one server, and follow CNAME records where it has not."""
    ttl = MAX_TTL_SECONDS
    for _ in range(MAX_CNAME_QUERIES):
        response = await exchange(query, server)
        name, rrset, chain_ttl = _follow_cnames(response)
        ttl = min(ttl, chain_ttl)
        if rrset is not None:
            records = (_as_text(record, query.type) for record in rrset)
            return Answer(tuple(records), time.monotonic() + ttl)
        for zone in response.authority:
            if zone.rdtype == dns.rdatatype.SOA:  # RFC 2308 section 5
                ttl = min(ttl, MAX_NEGATIVE_TTL_SECONDS, zone.ttl, *[soa.minimum for soa in zone])
                return Answer((), time.monotonic() + ttl)
        if name is response.question[0].name or response.rcode() == dns.rcode.NXDOMAIN:
            if not response.flags & (dns.flags.RA | dns.flags.AA):
                raise ResponseError("is not a recursive server")
            return Answer()  # without a SOA record it may not be cached
        query = Query(_host(name), query.type)
        if not _NAME.fullmatch(query.name):
            return Answer()
    raise ResponseError("sent too long a chain of CNAME records")


def _follow_cnames(response: dns.message.QueryMessage) -> tuple[dns.name.Name, Any, int]:
    """The name at the end of the chain, its records or None, and the least TTL on the way."""
    if response.rcode() not in (dns.rcode.NOERROR, dns.rcode.NXDOMAIN):
        raise ResponseError(f"answered {dns.rcode.to_text(response.rcode())}")
    if not response.answer:  # as most answers of DNS lists are; dnspython is slowest on these
        return response.question[0].name, None, MAX_TTL_SECONDS
    try:
        chain = response.resolve_chaining()
    except dns.exception.DNSException as error:
        raise ResponseError("sent a CNAME loop or a contradictory response") from error
    return chain.canonical_name, chain.answer, min([rrset.ttl for rrset in response.answer])


def _host(name: dns.name.Name) -> str:
    return b".".join(name.labels[:-1]).lower().decode("latin-1")


def _as_text(record: Any, type_: str) -> str:
    if type_ == "TXT":
        return b"".join(record.strings).decode("latin-1")
    if type_ in ("MX", "PTR"):
        return _host(record.exchange if type_ == "MX" else record.target)
    return str(record.address)

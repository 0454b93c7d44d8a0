"""Check SPF (RFC 7208) with pyspf, which is given answers and never asks DNS itself."""

import functools
import math
import re
import socket
import time
from typing import Any

import spf as pyspf  # type: ignore[import-untyped]

from postsift.address import IP, format_ip
from postsift.auth_result import AuthResult
from postsift.envelope import MAX_DOMAIN_CHARACTERS, fold_domain, is_domain
from postsift.senders.answers import Answer, Query
from postsift.senders.lookups import Lookups
from postsift.senders.resolver import Resolver

# Past these three bounds of our own, the result is temperror.
MAX_QUERIES = 50  # the RFC allows 111, if each of ten `mx` terms has ten hosts
MAX_ANSWER_BYTES = 64 * 1024
MAX_CPU_SECONDS = 0.03
# A longer term is a permerror. Some of pyspf's patterns take quadratic time.
MAX_TERM_CHARACTERS = 512
MAX_LOCAL_PART_CHARACTERS = 256

_SENDER_MACRO = re.compile(r"%\{[slh]", re.IGNORECASE)
_PARSER = pyspf.query("", "", "")


class SpfCheck:
    """The check of MAIL FROM, or of HELO for the null sender."""

    def __init__(self, client: IP, helo: str, sender: str) -> None:
        local, at, domain = (sender or f"@{helo}").rpartition("@")
        domain = fold_domain(domain)
        self._client, self._helo = format_ip(client), helo[:MAX_DOMAIN_CHARACTERS]
        self._local = local[:MAX_LOCAL_PART_CHARACTERS] or "postmaster"
        if at and "." in domain and is_domain(domain):
            self.result = AuthResult("spf", "temperror", domain)  # until `look_up` has finished
        else:
            self.result = AuthResult("spf", "none")  # section 4.3

    async def look_up(self, resolver: Resolver, lookups: Lookups) -> None:
        if not (domain := self.result.domain):
            return
        # The outcome is cached beside the answers that it rests on, and expires with the first.
        key = Query(f"{self._client} {domain}", "SPF outcome")
        if not (outcome := resolver.cache.get(key)):
            evaluator = _Evaluator(self._client, self._local, domain, self._helo, resolver, lookups)
            outcome = Answer((await evaluator.evaluate(),), evaluator.expires)
            if outcome.records != ("temperror",) and not evaluator.depends_on_sender:
                resolver.cache.put(key, outcome)
        self.result = AuthResult("spf", outcome.records[0], domain)


class _UnfetchedError(Exception):
    def __init__(self, query: Query) -> None:
        self.query = query


class _Evaluator(pyspf.query):  # type: ignore[misc]
    """pyspf's evaluation, which is started again each time that it has had to wait for DNS.

    All public methods but `evaluate` override pyspf's."""

    def __init__(
        self, client: str, local: str, domain: str, helo: str, resolver: Resolver, lookups: Lookups
    ) -> None:
        super().__init__(client, f"{local}@{domain}", helo)
        # pyspf splits the address at its first "@", which may be inside a quoted local part.
        self.l, self.o, self.d = local, domain, domain
        self.expires = math.inf
        self.depends_on_sender = False
        self._resolver, self._lookups = resolver, lookups
        self._queries: set[Query] = set()
        self._answer_bytes = 0
        self._cpu_deadline = 0.0
        self._family = socket.AF_INET if self.A == "A" else socket.AF_INET6
        self._client_number = int(self.ipaddr)

    async def evaluate(self) -> str:
        cpu_left = MAX_CPU_SECONDS
        while True:
            self._cpu_deadline = time.thread_time() + cpu_left
            self.p = None  # the `p` macro, which pyspf would keep from the last run
            try:
                return str(self.check()[0])
            except _UnfetchedError as unfetched:
                query = unfetched.query
            except (ValueError, LookupError, AssertionError):  # from pyspf, for some bad records
                return "permerror"
            cpu_left = self._cpu_deadline - time.thread_time()
            await self._lookups.fetch(self._resolver, [query])

    def _check_cpu(self) -> None:
        if time.thread_time() > self._cpu_deadline:
            raise pyspf.TempError("too much work")

    def _start(self, names: tuple[str, ...], type_: str) -> list[Query]:
        queries = [Query(name.lower().removesuffix("."), type_) for name in names]
        self._queries.update(queries)
        if len(self._queries) > MAX_QUERIES:
            raise pyspf.TempError("too many queries")
        self._lookups.start(self._resolver, queries)
        return queries

    def _answer(self, query: Query) -> Answer:
        self._check_cpu()
        if query not in self._lookups.answers:
            raise _UnfetchedError(query)
        answer = self._lookups[query]
        self.expires = min(self.expires, answer.expires)
        self._answer_bytes += answer.size
        if self._answer_bytes > MAX_ANSWER_BYTES:
            raise pyspf.TempError("too many records")
        return answer

    def _records(self, query: Query) -> tuple[str, ...]:
        if (answer := self._answer(query)).failed:
            raise pyspf.TempError("no answer")
        return answer.records

    def check(self) -> Any:
        self._answer_bytes = 0
        return super().check()

    def dns(self, name: str, qtype: str, ignore_void: bool = False) -> tuple[str, ...]:
        records = self._records(*self._start((name,), qtype))
        if not records:
            self.void_lookups += 1
            if self.void_lookups > pyspf.MAX_VOID_LOOKUPS:
                raise pyspf.PermError("too many void lookups")
        return records

    def dns_txt(self, domainname: str) -> list[bytes]:
        return [record.encode("latin-1") for record in self.dns(domainname, "TXT")]

    def dns_spf(self, domain: str) -> str | None:
        record: str | None = super().dns_spf(domain)
        if record and max(map(len, record.split(" "))) > MAX_TERM_CHARACTERS:
            raise pyspf.PermError("a term is too long")
        return record

    def dns_mx(self, domainname: str) -> list[str]:
        """Unlike pyspf, do not count each host without an IPv6 address as a void lookup."""
        hosts = self.dns(domainname, "MX")
        if len(hosts) > pyspf.MAX_MX:
            raise pyspf.PermError("too many MX records")
        return [ip for query in self._start(hosts, self.A) for ip in self._records(query)]

    def validated_ptrs(self) -> list[str]:
        """Unlike pyspf, pass over a lookup that fails (section 5.5)."""
        (reverse,) = self._start((self.ipaddr.reverse_pointer,), "PTR")
        queries = self._start(self._answer(reverse).records[: pyspf.MAX_PTR], self.A)
        return [q.name for q in queries if self.cidrmatch(self._answer(q).records, self.cidrmax)]

    def get_explanation(self, spec: str) -> None:
        """The text of `exp=` is never shown, so it is not fetched."""

    def expand(self, s: str) -> str:
        self._check_cpu()
        self.depends_on_sender |= _SENDER_MACRO.search(s) is not None
        return str(super().expand(s))

    def validate_mechanism(self, mech: str) -> Any:
        if mech.startswith(("ip4:", "ip6:")):
            return _parse_network(mech)
        self._check_cpu()
        return super().validate_mechanism(mech)

    def cidrmatch(self, ipaddrs: tuple[str, ...], n: int) -> bool:
        """The same as pyspf's, without its slow objects of `ipaddress`."""
        for address in ipaddrs:
            number = int.from_bytes(socket.inet_pton(self._family, address))
            if not (number ^ self._client_number) >> (self.cidrmax - n):
                return True
        return False


@functools.lru_cache(maxsize=4096)
def _parse_network(term: str) -> Any:
    """Most terms are networks, which mean the same in every record and for every client."""
    return _PARSER.validate_mechanism(term)

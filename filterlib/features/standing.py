"""Evidence of whether the sender and the linked sites are established, or throwaway.

As in `evidence`, each piece is a phrase that names no domain."""

import functools
import re
from collections.abc import Callable

from filterlib.features import domains
from filterlib.features.domains import Domains
from filterlib.features.evidence import FREE_MAIL, WebLinks, occurs_in, site
from filterlib.reading.message import Message

SITES_JUDGED = 12
MIN_BRAND_LETTERS = 3

_LITTLE_KNOWN = "at a little-known domain"
_PLACEHOLDER = re.compile(r"(?:^|\.)example\.(?:com|net|org)$")  # RFC 2606
_NAME_WORD = re.compile(r"[a-z]++")
# Five consonants in a row, or digits between letters.
_RANDOM = re.compile(r"[bcdfgj-np-tvwxz]{5}|[a-z]\d++[a-z]++\d|\d[a-z]++\d++[a-z]")
_HOST = re.compile(r"(?:[a-z0-9_-]++\.)++[a-z][a-z0-9-]++")


class Judge:
    def __init__(self, known: Domains) -> None:
        self._kinds = functools.lru_cache(maxsize=4096)(known.kinds)
        # A cache of a method would form a cycle, and keep a replaced model in memory.
        self._of_host = functools.lru_cache(4096)(functools.partial(_judge_host, self._kinds))

    def of_message(self, message: Message, urls: WebLinks) -> list[str]:
        found: list[str] = []
        name, local, domain = message.sender
        domain, sender = domain[-100:], "no sender"
        if domain and not ("example." in domain and _PLACEHOLDER.search(domain)):
            _, sender, _ = self._of_host(domain)
            found.append(f"sender: {sender}")
            found += _shape_of_domain(domain, sender == _LITTLE_KNOWN)
            if _RANDOM.search(local[:64]):
                found.append(f"sender: random letters before the @, {sender}")
            if name and self._claims_brand(name[:60].lower(), domain):
                found.append("sender: a well-known name on another's domain")
                found.append(f"sender: a well-known name, {sender}")
        elif name and not domain:
            found.append("sender: no address")
        return found + self._of_links(urls, site(domain)[0], sender) if urls else found

    def _of_links(self, urls: WebLinks, own: str, sender: str) -> list[str]:
        """`own` is the owner of the sender's domain, and `sender` is its standing."""
        names = dict.fromkeys([url.host for url in urls.values()])
        hosts = dict.fromkeys([name[-100:].lower().rstrip(".,") for name in names])
        standings, elsewhere, has_random, found = set(), 0, False, []
        for host in hosts:
            owner, standing, is_random = self._of_host(host)
            if owner != own and elsewhere < SITES_JUDGED:
                elsewhere += 1
                standings.add(standing)
                has_random |= is_random
        # Every small firm's links are to little-known domains, so that counts for nothing.
        for standing in sorted(standings - {_LITTLE_KNOWN}):
            found.append(f"link: {standing}")
            if len(standings) == 1 and elsewhere == len(hosts):
                found.append(f"links: all {standing}")
                if sender != _LITTLE_KNOWN:
                    found.append(f"links: all {standing}; sender: {sender}")
        if has_random:
            found.append("link: to a domain of random letters")
        return found

    def _claims_brand(self, name: str, domain: str) -> bool:
        """Whether the name is or begins with a brand, which a little-known domain does not hold."""
        words = _NAME_WORD.findall(name)[:3]
        owner = site(domain)[0].replace("-", "")
        if occurs_in([word for word in words if len(word) >= MIN_BRAND_LETTERS], owner):
            return False
        brand = ""
        for word in words:
            brand += word
            if len(brand) >= MIN_BRAND_LETTERS and self._kinds(brand) & domains.BRAND:
                return True
        return False


def _shape_of_domain(domain: str, is_little_known: bool) -> list[str]:
    found = [] if _HOST.fullmatch(domain) else ["sender: not a valid domain"]
    if is_little_known:
        owner, suffix = site(domain)
        if _RANDOM.search(owner):
            found.append("sender: a domain of random letters")
        if _RANDOM.search(domain.removesuffix(f"{owner}.{suffix}")):
            found.append("sender: a subdomain of random letters")
    return found


def _judge_host(kinds_of: Callable[[str], int], host: str) -> tuple[str, str, bool]:
    """Its owner, its standing, and whether the owner's name is random letters."""
    owner, suffix = site(host)
    return owner, _standing(kinds_of, host, owner, suffix), bool(_RANDOM.search(owner))


def _standing(kinds_of: Callable[[str], int], host: str, owner: str, suffix: str) -> str:
    if owner in FREE_MAIL:
        return "at a free service"
    registered = f"{owner}.{suffix}"
    kinds = kinds_of(registered)
    if kinds & domains.SHORTENER:
        return "at a link shortener"
    # Social networks are listed as open hosting too. Only a tenant's own host name counts here.
    is_tenant = host.removeprefix("www.") != registered
    if kinds_of(suffix) & domains.OPEN_HOSTING or (
        is_tenant and (kinds | kinds_of(host)) & domains.OPEN_HOSTING
    ):
        return "on open hosting"
    if kinds & domains.UNIVERSITY:
        return "at a university"
    return "at a well-known domain" if kinds & domains.KNOWN else _LITTLE_KNOWN

"""DNS lists, served by rbldnsd behind unbound."""

from ipaddress import ip_network

import pytest
import uvloop

from postsift.address import parse_ip
from postsift.senders.dns_lists import MAX_LINK_QUERIES, ListLookups, probe
from postsift.senders.zones import Zone
from senders.support import asked_name, look_up, resolver_at, response
from servers.base import free_port
from servers.dns import rbldnsd, scripted, silent, unbound

CLIENTS, DOMAINS = Zone("bl.example", "client"), Zone("dbl.example", "domain")
ERROR_CODES = "127.255.255.254", "127.0.0.1", "127.0.1.255", "203.0.113.1"
ZONES = {
    "bl.example:ip4set": ["127.0.0.2", "192.0.2.1", "192.0.2.10 :127.0.0.10:"],
    "bl.example:ip6trie": ["2001:db8:bad::/48"],
    "dbl.example:dnset": ["test", "spam.example", "spam.co.uk", "xn--bcher-kva.example"],
    "uribl.example:dnset": ["test.uribl.com"],
    "blocked.example:ip4trie": ["0.0.0.0/0 :127.255.255.254:"],
    "parked.example:ip4trie": ["0.0.0.0/0 :203.0.113.1:"],
    "all.example:ip4trie": ["0.0.0.0/0"],
    "empty.example:ip4set": ["192.0.2.1"],
}


@pytest.fixture(scope="module")
def port():
    with rbldnsd(ZONES) as lists, silent() as dead:
        stubs = {zone.partition(":")[0]: lists for zone in ZONES} | {"dead.example": dead}
        with unbound(stubs=stubs) as port:
            yield port


def listings(server, zones=(CLIENTS, DOMAINS), client="", senders=(), links=(), deadline=None):
    lookups = ListLookups(zones, parse_ip(client), senders, links)
    uvloop.run(look_up(lookups, server, deadline))
    return lookups.listings()


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"client": "192.0.2.1"}, [(CLIENTS, "client")]),
        ({"client": "2001:db8:bad::1"}, [(CLIENTS, "client")]),
        ({"client": "192.0.2.2", "senders": ["", "good.example"], "links": ["good.co.uk"]}, []),
        ({"senders": ["news.SPAM.example."]}, [(DOMAINS, "sender")]),
        ({"links": ["a.b.spam.co.uk", "spam.example"]}, [(DOMAINS, "link")]),
        ({"links": ["www.Bücher.example"]}, [(DOMAINS, "link")]),
        ({"links": ["ｓｐａｍ。example"]}, [(DOMAINS, "link")]),
    ],
)
def test_listings(port, options, expected):
    assert listings(resolver_at(port), **options) == expected


def test_only_the_chosen_codes_count(port):
    zone = CLIENTS._replace(codes=(ip_network("127.0.0.10/31"),))
    assert listings(resolver_at(port), [zone], "192.0.2.10") == [(zone, "client")]
    assert listings(resolver_at(port), [zone], "192.0.2.1") == []


@pytest.mark.parametrize("code", ERROR_CODES)
def test_an_error_code_is_reported_and_never_a_listing(code):
    errors = []
    zone = Zone("secret.bl.example", "client", (ip_network("0.0.0.0/0"),))
    with scripted(lambda query, _: [response(query, code, "127.0.0.2")]) as port:
        assert listings(resolver_at(port, on_error=errors.append), [zone], "192.0.2.1") == []
    assert errors == [f"a DNS list at bl.example answered {code}, which is an error code"]


def test_a_dead_list_does_not_hide_the_others(port):
    zones = [Zone("dead.example", "client"), CLIENTS]
    assert listings(resolver_at(port), zones, "192.0.2.1", deadline=0.5) == [(CLIENTS, "client")]


def test_junk_is_not_sent_and_queries_are_bounded():
    junk = ["192.0.2.1", "[::1]", "0x7f.1", "", "localhost", "co.uk", "a b.com", "a.nosuchtld"]
    asked = []
    with scripted(lambda query, _: asked.append(asked_name(query)) or [response(query)]) as port:
        listings(resolver_at(port), senders=junk, links=[*junk, "x" * 64 + ".com", "\udcff"])
        assert asked == []
        listings(resolver_at(port), links=[f"d{n}.example" for n in range(5000)])
    assert len(asked) == MAX_LINK_QUERIES


def test_padding_does_not_hide_a_link(port):
    def is_found(server, before, after):
        return bool(listings(server, links=[*before, "spam.example", *after]))

    domains = [f"d{n}.example" for n in range(30)]
    assert is_found(resolver_at(port), domains, [])
    assert is_found(resolver_at(port), [], domains)
    hosts = [f"h{n}.pad.example" for n in range(200)]
    assert is_found(resolver_at(port), hosts[:100], hosts[100:])
    server = resolver_at(port)
    for _ in range(3):  # the padding becomes known
        listings(server, links=domains)
    assert is_found(server, domains[:15], domains[15:])


@pytest.mark.parametrize("zone", [CLIENTS, DOMAINS, Zone("uribl.example", "domain")])
def test_a_working_list_passes_the_probe(port, zone):
    assert uvloop.run(probe(zone, resolver_at(port))) == ""


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("blocked", "blocked this resolver"),
        ("parked", "is dead"),
        ("all", "lists everything"),
        ("empty", "lists nothing"),
        ("misspelt", "lists nothing"),
    ],
)
def test_the_probe_names_the_problem(port, name, problem):
    assert problem in uvloop.run(probe(Zone(f"{name}.example", "client"), resolver_at(port)))


def test_the_probe_notices_no_answer():
    assert "does not answer" in uvloop.run(probe(DOMAINS, resolver_at(free_port())))

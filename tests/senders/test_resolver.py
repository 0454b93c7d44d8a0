"""The resolver: records, the cache, failures and the bound on queries in flight."""

import asyncio
import time
from pathlib import Path
from types import SimpleNamespace

import dns.message
import dns.rcode
import pytest
import uvloop

from postsift.address import SocketAddress
from postsift.senders import answers, resolver, transport
from postsift.senders.answers import Answer, AnswerCache, Query
from postsift.senders.lookups import Lookups
from senders.support import asked_name, resolver_at, response
from servers.base import free_port
from servers.dns import scripted, silent, txt, unbound

HOST = Query("host.example", "A")


async def fetch(client, query=HOST):
    lookups = Lookups()
    await lookups.fetch(client, [query])
    return lookups[query]


def ask(client, query=HOST):
    return uvloop.run(fetch(client, query))


@pytest.fixture(scope="module")
def port():
    records = [
        "host.example. A 192.0.2.1",
        "host.example. AAAA 2001:db8::1",
        "host.example. MX 10 Mail.Example.",
        "1.2.0.192.in-addr.arpa. PTR host.example.",
        "alias.example. CNAME host.example.",
        "loop.example. CNAME loop.example.",
        txt("long.example", "x" * 3000),
        *(f"crowd.example. A 10.0.0.{n}" for n in range(transport.MAX_RESPONSE_RECORDS)),
    ]
    with unbound(records) as port:
        yield port


@pytest.mark.parametrize("run", [asyncio.run, uvloop.run])
@pytest.mark.parametrize(
    ("name", "type_", "records"),
    [
        ("host.example", "A", ["192.0.2.1"]),
        ("host.example", "AAAA", ["2001:db8::1"]),
        ("host.example", "MX", ["mail.example"]),
        ("1.2.0.192.in-addr.arpa", "PTR", ["host.example"]),
        ("alias.example", "A", ["192.0.2.1"]),
        pytest.param("long.example", "TXT", ["x" * 3000], id="over TCP"),
        ("host.example", "TXT", []),
        ("host", "A", []),
        ("a b\\c.example", "A", []),
    ],
)
def test_records(port, run, name, type_, records):
    answer = run(fetch(resolver_at(port), Query(name, type_)))
    assert (list(answer.records), answer.failed) == (records, False)


@pytest.mark.parametrize(("name", "cause"), [("loop", "CNAME"), ("crowd", "too large")])
def test_unusable_responses_fail(port, name, cause):
    errors = []
    assert ask(resolver_at(port, on_error=errors.append), Query(f"{name}.example", "A")).failed
    assert cause in errors[0]


@pytest.mark.parametrize("name", ["", ".", "a..b", "x" * 64, "a." * 127 + "a", "é.example", "a\0"])
def test_an_invalid_name_has_no_records_and_is_not_sent(name):
    answer = resolver_at(free_port()).start(Query(name, "A"))
    assert (answer.records, answer.failed) == ((), False)


@pytest.mark.parametrize(
    ("records", "options", "seconds"),
    [
        (["192.0.2.1"], {"ttl": 60}, 60),
        (["192.0.2.1"], {"ttl": 10**6}, resolver.MAX_TTL_SECONDS),
        ([], {"ttl": 20, "rcode": dns.rcode.NXDOMAIN}, 20),
        ([], {"rcode": dns.rcode.SERVFAIL}, resolver.FAILURE_TTL_SECONDS),
    ],
)
def test_an_answer_is_cached_for_its_ttl(monkeypatch, records, options, seconds):
    with scripted(lambda query, _: [response(query, *records, **options)]) as port:
        client = resolver_at(port)
        answer = ask(client)
    now = time.monotonic()
    monkeypatch.setattr(answers, "time", SimpleNamespace(monotonic=lambda: now + seconds - 2))
    assert client.start(HOST) is answer
    monkeypatch.setattr(answers, "time", SimpleNamespace(monotonic=lambda: now + seconds))
    assert client.cache.get(HOST) is None


@pytest.mark.parametrize("bound", [("MAX_CACHED_ANSWERS", 2), ("MAX_CACHED_BYTES", 2500)])
def test_a_full_cache_drops_what_was_used_longest_ago(monkeypatch, bound):
    monkeypatch.setattr(answers, *bound)
    cache, answer = AnswerCache(), Answer(("x" * 1000,), time.monotonic() + 60)
    for name in "aabc":
        cache.put(Query(name, "TXT"), answer)
        cache.get(Query("a", "TXT"))
    assert [name for name in "abc" if cache.get(Query(name, "TXT"))] == ["a", "c"]


def test_ids_and_ports_vary_and_stray_packets_are_ignored():
    seen = []

    def respond(query, port):
        seen.append((query.id, port, query.payload))
        right = response(query, "192.0.2.1")
        query.id ^= 1
        return [b"", response(query, "192.0.2.66"), right]

    with scripted(respond) as port:
        found = {ask(resolver_at(port)).records for _ in range(10)}
    ids, ports, payloads = map(set, zip(*seen, strict=True))
    assert (found, payloads) == ({("192.0.2.1",)}, {1232})
    assert len(ids) > 5 and len(ports) > 5


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (lambda query: [], "timed out"),
        (lambda query: [response(query, rcode=dns.rcode.SERVFAIL)], "SERVFAIL"),
        (lambda query: [response(query, "192.0.2.1")[:-3]], "malformed"),
        (lambda query: [response(query).replace(b"host", b"else")], "another question"),
        (lambda query: [dns.message.make_response(query).to_wire()], "not a recursive"),
    ],
)
def test_a_failure_is_retried_once_and_reported_without_the_name(monkeypatch, respond, cause):
    monkeypatch.setattr(resolver, "TIMEOUT_SECONDS", 0.3)
    errors, asked = [], []
    with scripted(lambda query, _: asked.append(query) or respond(query)) as port:
        assert ask(resolver_at(port, on_error=errors.append)).failed
    assert (len(asked), len(errors)) == (2, 1)
    assert cause in errors[0] and "example" not in errors[0]


def test_a_dead_server_is_passed_over(port, monkeypatch):
    monkeypatch.setattr(resolver, "TIMEOUT_SECONDS", 0.3)
    asked = []
    with scripted(lambda query, _: asked.append(query) or []) as dead:
        client = resolver_at(dead, port)
        assert ask(client).records and ask(client, Query("host.example", "MX")).records
    assert len(asked) == 1
    assert ask(resolver_at(free_port(), port)).records


def test_a_shared_query_survives_a_cancelled_waiter():
    async def two_waiters(client):
        first, second = (asyncio.create_task(fetch(client)) for _ in range(2))
        await asyncio.sleep(0)
        first.cancel()
        return await second

    asked = []
    with scripted(lambda query, _: asked.append(query) or [response(query, "192.0.2.1")]) as port:
        assert uvloop.run(two_waiters(resolver_at(port))).records == ("192.0.2.1",)
    assert len(asked) == 1


def test_slow_domains_leave_room_for_others(monkeypatch):
    monkeypatch.setattr(resolver, "MAX_IN_FLIGHT", 32)

    async def crowd(client):
        started = [client.start(Query(f"{n}.slow{n // 50}.example", "A")) for n in range(150)]
        assert 20 < sum(not isinstance(one, Answer) for one in started) < 32
        assert started[-1].failed
        return await fetch(client)

    def respond(query, _):
        return [] if "slow" in asked_name(query) else [response(query, "192.0.2.1")]

    with scripted(respond) as port:
        assert uvloop.run(crowd(resolver_at(port))).records


def test_descriptors_are_bounded_and_close_frees_them():
    def descriptors():
        return len(list(Path("/dev/fd").iterdir()))

    async def flood(client):
        before, lookups = descriptors(), Lookups()
        queries = [Query(f"d{n}.example", "A") for n in range(1000)]
        waiter = asyncio.create_task(lookups.fetch(client, queries))
        for _ in range(3):
            await asyncio.sleep(0)
        assert descriptors() - before == resolver.MAX_IN_FLIGHT
        client.close()
        await waiter
        assert descriptors() == before
        assert all(lookups[query].failed for query in queries)

    with silent() as port:
        uvloop.run(flood(resolver_at(port)))


def test_without_servers_resolv_conf_names_them(port, tmp_path, monkeypatch):
    monkeypatch.setattr(resolver, "RESOLV_CONF", tmp_path / "resolv.conf")
    monkeypatch.setattr(resolver, "DNS_PORT", port)
    errors = []
    client = resolver.Resolver([], errors.append)
    assert ask(client, Query("other.example", "A")).failed
    assert "resolv.conf" in errors[0]
    resolver.RESOLV_CONF.write_text("# ours\nsearch example\nnameserver 127.0.0.1\n")
    assert ask(client).records == ("192.0.2.1",)
    assert ask(client, Query("host", "A")).records == ()


def test_a_server_must_be_an_ip_address():
    with pytest.raises(ValueError, match="IP address"):
        resolver.Resolver([SocketAddress("dns.example", 53)])

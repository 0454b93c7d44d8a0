"""SPF's cache and bounds, DMARC, and the Authentication-Results field."""

import math
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from postsift.auth_result import AuthResult
from postsift.senders import spf
from postsift.senders.answers import Answer, Query
from senders.support import MAIL, key_record, outcomes, resolver_at, response, sign, verify
from servers.dns import scripted, silent, txt, unbound

GOOD, BAD = "192.0.2.1", "198.51.100.1"
TEXTS = {
    "shop.example": "v=spf1 include:out.example -all",
    "eu.shop.example": "v=spf1 redirect=shop.example",
    "strict.example": "v=spf1 redirect=shop.example",
    "eu.strict.example": "v=spf1 redirect=shop.example",
    "slow.shop.example": "v=spf1 include:dead.example -all",
    "users.example": "v=spf1 exists:%{l}.users.example -all",
    "mx.example": "v=spf1 mx -all",
    "ptr.example": "v=spf1 ptr -all",
    "many.example": "v=spf1 " + " ".join(f"mx:m{n}.example" for n in range(6)),
    "wide.example": "v=spf1 a:" + "a" * spf.MAX_TERM_CHARACTERS + ".example",
    "macro.example": "v=spf1 exists:%{l" + "r" * 3 + "}%{}",
    "_dmarc.shop.example": "v=DMARC1; p=reject; sp=quarantine",
    "_dmarc.own.shop.example": "v = DMARC1 ; P=None;",
    "_dmarc.strict.example": "v=DMARC1; p=reject; aspf=s; adkim=s",
    "_dmarc.pct.example": "v=DMARC1; p=reject; pct=50",
    "_dmarc.rua.example": "v=DMARC1; p=bogus; rua=mailto:a@rua.example",
    "_dmarc.bogus.example": "v=DMARC1; p=bogus",
    "_dmarc.two.example": "v=DMARC1; p=reject",
    "_dmarc.shop.co.uk": "v=DMARC1; p=reject",
    **{
        f"s._domainkey.{domain}": key_record()
        for domain in "shop.example eu.shop.example eu.strict.example other.co.uk".split()
    },
}
RECORDS = [
    *(txt(name, text) for name, text in TEXTS.items()),
    txt("out.example", "v=spf1 ip4:192.0.2.0/28 ip6:2001:db8::/64", ttl=30),
    txt("_dmarc.two.example", "v=DMARC1; p=none"),
    txt("_dmarc.shop.example", "site-verification=1"),
    "ann.users.example. A 127.0.0.2",
    "1.2.0.192.in-addr.arpa. PTR out.ptr.example.",
    f"out.ptr.example. A {GOOD}",
    *(f"mx.example. MX {n} h{n}.example." for n in range(5)),
    "h4.example. AAAA 2001:db8::1",
    *(f"m{n}.example. MX 1 h{n}-{m}.example." for n in range(6) for m in range(10)),
]


@pytest.fixture(scope="module")
def port():
    with silent() as dead:
        stubs = dict.fromkeys(["dead.example", "dead._domainkey.shop.example"], dead)
        with unbound(RECORDS, stubs) as port:
            yield port


@pytest.mark.parametrize(
    ("client", "sender", "result"),
    [
        (GOOD, "ann@Shop.Example.", "pass"),
        ("2001:db8::5", "ann@shop.example", "pass"),
        (BAD, "ann@shop.example", "fail"),
        (GOOD, '"ann@shop.example"@other.example', "none"),
        (GOOD, "MAILER-DAEMON", "none"),
        (GOOD, "ann@ptr.example", "pass"),
        ("2001:db8::1", "ann@mx.example", "pass"),
        (GOOD, "ann@many.example", "temperror"),
        (GOOD, "ann@wide.example", "permerror"),
        (GOOD, "ann@macro.example", "permerror"),
        (GOOD, "安\udcff@users.example", "fail"),
    ],
)
def test_spf(port, client, sender, result):
    assert outcomes(verify(resolver_at(port), client=client, sender=sender), "spf") == [result]


def test_an_spf_outcome_is_cached_for_its_shortest_ttl_unless_it_names_the_sender(port):
    server = resolver_at(port)
    for sender, result in [
        ("ann@shop.example", "pass"),
        ("ann@users.example", "pass"),
        ("eve@users.example", "fail"),
    ]:
        assert outcomes(verify(server, client=GOOD, sender=sender), "spf") == [result]
    outcome = server.cache.get(Query(f"{GOOD} shop.example", "SPF outcome"))
    assert 0 < outcome.expires - time.monotonic() <= 30


def test_spf_gives_up_when_it_has_used_its_time(port, monkeypatch):
    monkeypatch.setattr(spf, "MAX_CPU_SECONDS", -1)
    verified = verify(resolver_at(port), client=GOOD, sender="ann@shop.example")
    assert outcomes(verified, "spf") == ["temperror"]


@pytest.mark.parametrize(
    ("author", "mail_from", "signer", "result", "policy"),
    [
        ("shop.example", "shop.example", None, "pass", "reject"),
        ("shop.example", "eu.shop.example", None, "pass", "reject"),
        ("shop.example", "strict.example", None, "fail", "reject"),
        ("shop.example", "other.example", "eu.shop.example", "pass", "reject"),
        ("shop.example", None, "shop.example", "pass", "reject"),
        ("shop.example", None, "other.co.uk", "none", "reject"),
        ("a.b.shop.example", "other.example", None, "fail", "quarantine"),
        ("own.shop.example", "other.example", None, "fail", "none"),
        ("strict.example", "strict.example", None, "pass", "reject"),
        ("strict.example", "eu.strict.example", "eu.strict.example", "fail", "reject"),
        ("shop.co.uk", "other.example", "other.co.uk", "fail", "reject"),
        ("pct.example", "other.example", None, "fail", "quarantine"),
        ("rua.example", "other.example", None, "fail", "none"),
        ("bogus.example", "other.example", None, "none", ""),
        ("two.example", "other.example", None, "none", ""),
        ("other.example", "other.example", None, "none", ""),
        ("", "shop.example", "shop.example", "permerror", ""),
    ],
)
def test_dmarc(port, author, mail_from, signer, result, policy):
    raw = sign(domain=signer) if signer else MAIL
    sender = mail_from and f"ann@{mail_from}"
    verified = verify(resolver_at(port), raw, GOOD, sender=sender, author_domain=author)
    assert verified.results[-1] == AuthResult("dmarc", result, author, policy)


@pytest.mark.parametrize(
    ("author", "mail_from", "signing", "results"),
    [
        ("shop.example", "slow.shop.example", {}, ["temperror", "pass", "pass"]),
        ("shop.example", "slow.shop.example", None, ["temperror", "none", "temperror"]),
        ("shop.example", "dead.example", {"domain": "dead.example"}, ["temperror"] * 2 + ["fail"]),
        ("shop.example", "shop.example", {"selector": "dead"}, ["fail"] + ["temperror"] * 2),
        ("dead.example", "shop.example", None, ["fail", "none", "temperror"]),
    ],
)
def test_at_the_deadline_only_aligned_failures_spare_dmarc(
    port, author, mail_from, signing, results
):
    raw = MAIL if signing is None else sign(**signing)
    options = {"sender": f"ann@{mail_from}", "author_domain": author}
    verified = verify(resolver_at(port), raw, BAD, deadline=0.4, **options)
    assert [one.result for one in verified.results] == results


def test_a_warm_cache_needs_no_query():
    asked = []
    with scripted(lambda query, _: asked.append(query) or [response(query)]) as port:
        server = resolver_at(port)
        first, second = (verify(server, sign(), GOOD, sender="a@shop.example") for _ in range(2))
    assert (first, len(asked)) == (second, 3)


def test_the_header_field(port):
    verified = verify(resolver_at(port), sign(), GOOD, sender="", helo="EU.shop.example")
    assert verified.header("mx.site.example") == (
        b" mx.site.example;\n\tspf=pass smtp.helo=eu.shop.example;\n"
        b"\tdkim=pass header.d=shop.example;\n\tdmarc=pass (p=reject) header.from=shop.example"
    )


def test_mail_cannot_write_in_the_header_field(port):
    junk = "x.example;\r\n dkim=pass"
    verified = verify(resolver_at(port), MAIL, GOOD, sender=f"a@{junk}", author_domain=junk)
    assert verified.header("mx") == b" mx;\n\tspf=none;\n\tdkim=none;\n\tdmarc=permerror"


PIECES = (
    "a mx ptr all include exists ip4 ip6 redirect= exp= : / // 33 . - %{ } % p l d 0 r x.example"
)


@given(st.lists(st.sampled_from([*PIECES.split(), " ", "\n", "\xff", GOOD, "::1"]), max_size=12))
def test_no_spf_record_raises(port, pieces):
    server = resolver_at(port)
    server.cache.put(Query("x.example", "TXT"), Answer(("v=spf1 " + "".join(pieces),), math.inf))
    (result,) = outcomes(verify(server, client=GOOD, sender="a@x.example", author_domain=""), "spf")
    assert result in ("pass", "fail", "neutral", "permerror")

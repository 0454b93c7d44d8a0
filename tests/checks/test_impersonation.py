"""Mail that poses as ours or as someone's whom we know, and the credit for real correspondents."""

import pytest

from servers.base import wait_for
from servers.mail import PLAIN, message

SITE = """
own_domains = ["hengtai.example"]
verifier = "mx"
protected_names = { "Chen Ming" = ["boss@hengtai.example", "chen.home@gmail.com"] }
"""
WEBER = "m.weber@weber-antriebe.example"
LIST = "List-Id: <dev.list.example>\r\n"


def passed(domain, result="pass"):
    return f"Authentication-Results: mx; dkim=none; spf={result} smtp.mailfrom={domain}\r\n"


STRICT = passed("evil.example")[:-2] + "; dmarc=fail (p=reject dis=none)\r\n"


def posing(verdict):
    return [name for name in verdict if not name.startswith(("SENDER_", "SPF_", "DMARC_"))]


@pytest.mark.parametrize(
    ("sender", "headers", "symbol"),
    [
        ("it@hengtai.example", "", "OWN_DOMAIN_FORGED"),
        ("it@mail.HENGTAI.example.", "", "OWN_DOMAIN_FORGED"),
        ("it@hengtai.example", passed("evil.example"), "OWN_DOMAIN_FORGED"),
        ("it@hengtai.example", passed("evil.example", "temperror"), "OWN_DOMAIN_FORGED"),
        ("it@hengtai.example", LIST, "OWN_DOMAIN_FORGED"),
        (
            "it@hengtai.example",
            "From: x@evil.example\r\n" + passed("evil.example"),
            "OWN_DOMAIN_FORGED",
        ),
        ("it@hengtai.example, x@evil.example", "", "OWN_DOMAIN_FORGED"),
        ("it@hengtai.example", passed("bounce.hengtai.example"), None),
        ("it@hengtai.example", passed("hengtai.example", "temperror"), None),
        ("Chen Ming <ceo8821@gmail.com>", passed("gmail.com"), "PROTECTED_NAME"),
        ("=?utf-8?b?6ZmI5piO?= <ceo8821@163.com>", "", "PROTECTED_NAME"),
        ("Chen Ming <noreply@gmail.com>", passed("gmail.com"), "PROTECTED_NAME"),
        ("Chen Ming <chen.home@gmail.com>", passed("gmail.com", "fail"), "PROTECTED_NAME"),
        ("Chen Ming <notifications@github.com>", "Reply-To: x@evil.example\r\n", "PROTECTED_NAME"),
        ("Chen Ming <notifications@github.com>", passed("github.com"), None),
        ("Chen Ming <chen.home@gmail.com>", passed("gmail.com"), None),
        ("x@evil.example, Chen Ming <y@evil.example>, z@evil.example", "", "PROTECTED_NAME"),
        ("Chen Ming <chen.home@gmail.com>", STRICT + LIST, "PROTECTED_NAME"),
        ("it@hengtai.example", STRICT + LIST, "OWN_DOMAIN_FORGED"),
        ("it@hengtai。example", "", "OWN_DOMAIN_FORGED"),
        ('"boss@hengtai.example" <x@evil.example>', passed("evil.example"), "OWN_ADDRESS_AS_NAME"),
        ('"boss@hengtai.example via Dev" <dev@list.example>', "", None),
        ("Chen Mingyu <cmy@gmail.com>", "", None),
        ("it@hengtal.example", passed("hengtal.example"), "LOOKALIKE_DOMAIN"),
        ("it@other.example", "Reply-To: it@hengta1.example\r\n", "LOOKALIKE_DOMAIN"),
    ],
)
def test_mail_from_outside(judge, sender, headers, symbol):
    verdict = judge(message(PLAIN, headers, sender=sender), SITE)
    assert posing(verdict.symbols) == [symbol] * bool(symbol)
    assert verdict.action == ("tag" if symbol else "accept")


@pytest.mark.parametrize(
    "envelope", [{"client": "10.0.0.5"}, {"client": "198.51.100.1"}, {"login": "boss"}]
)
def test_our_own_mail_needs_no_proof(judge, envelope):
    policy = SITE + 'own_networks = ["198.51.100.1"]\nscan_authenticated = true'
    raw = message(sender="Chen Ming <boss@hengtai.example>")
    assert judge(raw, policy, **envelope).symbols == []


@pytest.fixture
def site(milter, state_setting):
    """A site whose user has written to a supplier and to a list. `symbols` scans a message."""
    daemon = milter(SITE, f'state = "{state_setting}"')
    daemon.symbols = lambda *parts, **named: posing(
        filter(None, daemon.filter(message(*parts, **named))[1].get("tests", "").split(","))
    )
    away = message(headers="Auto-Submitted: auto-replied\r\n")
    daemon.filter(away, "anna", recipients=["spammer@evil.example"])
    daemon.filter(
        message(sender="anna@hengtai.example"), "anna", recipients=[WEBER, "dev@list.example"]
    )
    wait_for(lambda: daemon.symbols(sender="x@weber-antrlebe.example") == ["LOOKALIKE_DOMAIN"])
    return daemon


def test_a_correspondent_gets_a_credit_only_if_verified(site):
    proof = passed("weber-antriebe.example")
    assert site.symbols(PLAIN, proof, sender=WEBER.upper()) == ["KNOWN_CORRESPONDENT"]
    assert site.symbols(PLAIN, sender=WEBER) == []
    assert site.symbols(PLAIN, proof, sender="other@weber-antriebe.example") == []
    assert site.symbols(PLAIN, passed("evil.example"), sender="spammer@evil.example") == []
    reply = proof + "In-Reply-To: <1@example.com>\r\n"
    assert site.symbols(PLAIN, reply, sender=f"Chen Ming <{WEBER}>") == [
        "REPLY",
        "KNOWN_CORRESPONDENT",
    ]


def test_our_own_post_may_come_back_from_a_list_that_we_write_to(site):
    ours, to_list = "anna@hengtai.example", "Cc: dev@list.example\r\n"
    assert site.symbols(PLAIN, to_list, "Re: [dev] the patch", ours) == ["OWN_DOMAIN_BY_LIST"]
    assert site.symbols(PLAIN, to_list, "Pay this", ours) == ["OWN_DOMAIN_FORGED"]
    assert site.symbols(PLAIN, to_list, sender="boss@hengtai.example") == ["OWN_DOMAIN_FORGED"]
    renamed = "Message-ID: <new@list.example>\r\n" + to_list + LIST
    assert site.symbols(PLAIN, passed("list.example") + renamed, sender=ours) == [
        "OWN_DOMAIN_BY_LIST"
    ]
    assert site.symbols(PLAIN, passed("evil.example") + renamed, sender=ours) == [
        "OWN_DOMAIN_FORGED"
    ]


def test_the_reference_frauds_are_tagged(site, reference):
    folder = reference("cases/fraud")
    names = [
        "boss-*",
        "own-*",
        "look-*",
        *(f"*-{kind}" for kind in ("exe", "iso", "pdfexe", "zip")),
    ]
    paths = [path for name in names for path in folder.glob(f"{name}.eml")]
    for path in paths:
        raw = b"\r\n".join(path.read_bytes().splitlines())
        assert site.filter(raw)[1]["action"] == "tag", path.name
    assert len(paths) == 9

"""Where a message came from, by its envelope and by our own servers' Received fields."""

from ipaddress import ip_network

import pytest

from postsift.address import parse_ip
from postsift.envelope import Envelope
from postsift.policy.origin import find_origin

GATEWAY = [ip_network("198.51.100.0/24")]


def postfix(address, protocol="ESMTP", helo="helo.example", more=""):
    return f"from {helo} (name.example [{address}])\r\n\t{more}by mx (Postfix) with {protocol} id 1"


def origin(*fields, client="", stamped=True, own=GATEWAY):
    raw = "".join(f"Received: {field}\r\n" for field in fields).encode() + b"\r\n"
    found = find_origin(raw, Envelope(parse_ip(client), has_own_received=stamped), own)
    where = "login" if found.has_logged_in else "outside" if found.is_outside else "inside"
    return str(found.client or ""), where


@pytest.mark.parametrize(
    ("field", "client", "where"),
    [
        (postfix("192.0.2.7"), "192.0.2.7", "outside"),
        (postfix("IPv6:2001:db8::7", "ESMTPS"), "2001:db8::7", "outside"),
        (postfix("192.0.2.7", helo="[10.0.0.1]"), "192.0.2.7", "outside"),
        (postfix("192.0.2.7", "ESMTPSA"), "192.0.2.7", "login"),
        (postfix("192.0.2.7", more='(Client CN "x by y with ESMTPA") '), "192.0.2.7", "outside"),
        (postfix("192.0.2.7") + ' for <"a with ESMTPA b"@example.org>', "192.0.2.7", "outside"),
        (postfix("10.1.2.3"), "10.1.2.3", "inside"),
        ("from name ([192.0.2.7]:25 helo=[10.0.0.1]) by mx with esmtps", "192.0.2.7", "outside"),
        ("from [192.0.2.7] (port=25 helo=[10.0.0.1]) by mx with esmtp", "192.0.2.7", "outside"),
        ("from [192.0.2.7] (helo=[10.0.0.1]) by mx with esmtpa", "192.0.2.7", "login"),
        ("from a (192.0.2.7) by mx (10.0.0.1) with Microsoft SMTP Server", "192.0.2.7", "outside"),
        (postfix("192.0.2.7") + ' for <"a (authenticated bits=0)"@x>', "192.0.2.7", "outside"),
        (postfix("192.0.2.7", more="(Authenticated sender: bob) "), "192.0.2.7", "login"),
        ("from [192.0.2.7] (helo=a) by mx with utf8esmtp", "192.0.2.7", "outside"),
        ("from [192.0.2.7] (helo=a) by mx with utf8esmtpsa", "192.0.2.7", "login"),
        ("from unknown (HELO a) (192.0.2.7) by mx with SMTP", "192.0.2.7", "outside"),
        ("from home (home [192.0.2.7]) by webmail (Horde) with HTTPS", "", "inside"),
    ],
)
def test_each_mtas_own_field(field, client, where):
    assert origin(field, postfix("203.0.113.9")) == (client, where)


@pytest.mark.parametrize(
    "field", ["by mx (Postfix, from userid 0) id 1", "from root by mx with local (Exim 4.96)"]
)
def test_a_local_program_sends_from_inside_unless_it_passes_mail_on(field):
    assert origin(field) == ("", "inside")
    assert origin(field, postfix("192.0.2.7")) == ("192.0.2.7", "outside")


def test_our_own_relays_are_looked_through():
    delivery = "from mx ([192.0.2.1]) by store with LMTP id 1"
    hops = postfix("127.0.0.1"), postfix("198.51.100.1"), postfix("192.0.2.7")
    assert origin(delivery, *hops, postfix("10.0.0.1", "ESMTPA")) == ("192.0.2.7", "outside")
    assert origin(hops[0], hops[2], client="198.51.100.1", stamped=False) == (
        "192.0.2.7",
        "outside",
    )


@pytest.mark.parametrize(
    ("client", "where"), [("192.0.2.7", "outside"), ("10.0.0.1", "inside"), ("127.0.0.1", "inside")]
)
def test_a_milter_believes_no_field_of_a_client_that_is_not_listed(client, where):
    for forged in postfix(client, "ESMTPSA"), postfix("203.0.113.9"):
        assert origin(forged, client=client, stamped=False) == (client, where)


def test_a_proxy_learns_of_a_login_from_the_mtas_field():
    assert origin(postfix("192.0.2.7", "ESMTPSA"), client="192.0.2.7") == ("192.0.2.7", "login")
    forged = postfix("192.0.2.7"), postfix("192.0.2.7", "ESMTPSA")
    assert origin(*forged, client="192.0.2.7") == ("192.0.2.7", "outside")

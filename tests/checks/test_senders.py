"""SPF, DKIM, DMARC and DNS lists in each front end, against unbound and rbldnsd."""

import socket
import threading

import pytest

from postsift.cli import main
from senders.support import key_record, sign
from servers.base import wait_for
from servers.client import Client, send
from servers.dns import rbldnsd, silent, txt, unbound
from servers.mail import GTUBE, PLAIN, ObedientModel, message, padded, parsed
from servers.postfix import STRANGER, postfix
from servers.postsift import in_thread, load
from servers.sink import Sink
from servers.spamd import exchange, request

ANN = "ann@shop.example"
THEIRS, OTHER = "192.0.2.25", "192.0.2.66"
MAIL = message(sender=ANN)
LISTS = """
[[policy.dns_lists]]
zone = "bl.example"
kind = "client"
[[policy.dns_lists]]
zone = "0123456789abcdef0123456789.dbl.example"
kind = "domain"
name = "BAD_DOMAIN"
points = 7
"""


@pytest.fixture(scope="module")
def resolver():
    zones = {
        "bl.example:ip4set": ["127.0.0.2", "203.0.113.1", "203.0.113.2 :127.255.255.254:"],
        "0123456789abcdef0123456789.dbl.example:dnset": ["test", "bad.example"],
        "blocked.example:dnset": [":127.0.0.1:", "test", "bad.example"],
    }
    records = [
        txt("shop.example", f"v=spf1 ip4:{THEIRS} -all"),
        txt("list.example", f"v=spf1 ip4:{OTHER} -all"),
        txt("s._domainkey.shop.example", key_record()),
        txt("_dmarc.shop.example", "v=DMARC1; p=reject"),
    ]
    with rbldnsd(zones) as lists, unbound(records, {z.split(":")[0]: lists for z in zones}) as port:
        yield f'resolver = "127.0.0.1:{port}"'


@pytest.mark.parametrize(
    ("raw", "client", "sender", "symbols"),
    [
        (MAIL, THEIRS, ANN, "SENDER_VERIFIED"),
        (sign(MAIL), OTHER, ANN, "SENDER_VERIFIED"),  # forwarded
        (MAIL, OTHER, ANN, "SENDER_UNVERIFIED SPF_FAIL DMARC_FAIL"),
        (MAIL, OTHER, "x@list.example", "SENDER_UNVERIFIED DMARC_FAIL"),
        (sign(MAIL) + b"Footer\r\n", OTHER, ANN, "SENDER_UNVERIFIED SPF_FAIL DKIM_FAIL DMARC_FAIL"),
        (
            b"List-Id: <a.list.example>\r\n" + sign(MAIL) + b"Footer\r\n",
            OTHER,
            "x@list.example",
            "",
        ),
        (MAIL, "10.0.0.9", ANN, ""),
    ],
)
def test_points_and_good_mail_survives_them_all(judge, resolver, raw, client, sender, symbols):
    verdict = judge(raw, top=resolver, client=client, sender=sender)
    assert (verdict.symbols, verdict.action) == (symbols.split(), "accept")


def test_a_verifiers_results_are_used_in_place_of_our_own(judge, resolver):
    field = "Authentication-Results: mx; dkim=none; spf=fail smtp.mailfrom=shop.example"
    options = {"policy": 'verifier = "mx"', "client": THEIRS, "sender": ANN}
    for top in "", resolver:
        verdict = judge(f"{field}\r\n".encode() + MAIL, top=top, **options)
        assert verdict.symbols == ["SENDER_UNVERIFIED", "SPF_FAIL"]
    assert judge(MAIL, top=resolver, **options).symbols == ["SENDER_VERIFIED"]
    only_dkim = b"Authentication-Results: mx; dkim=none\r\n" + MAIL
    assert judge(only_dkim, **options).symbols == []


@pytest.fixture
def daemon(stack, tmp_path, resolver):
    def start(listener):
        toml = f'{resolver}\nhostname = "mx.example.org"\npolicy.allow = ["{ANN}"]\n{listener}'
        return stack.enter_context(in_thread(load(tmp_path, toml)))

    return start


FORGED = "Authentication-Results: (x) MX.example.org; dkim=pass header.d=shop.example\r\n"
FOREIGN = "Authentication-Results: other.example; spf=none\r\n"
SPAM = message(GTUBE, FORGED + FOREIGN + FORGED, sender=ANN)


def results(raw):
    return [" ".join(value.split()) for value in parsed(raw).get_all("Authentication-Results")]


@pytest.mark.parametrize("size", [1000, 600_000])
def test_a_real_postfix_gets_our_field_in_place_of_forged_ones(daemon, size):
    milter = daemon('[[milter]]\nlisten = "127.0.0.1:0"')
    with postfix(f"smtpd_milters = inet:127.0.0.1:{milter.address('milter')}") as mta:
        for raw, result in (sign(padded(SPAM, size)), "pass"), (padded(SPAM, size), "none"):
            send(mta.port, raw, ANN, source=STRANGER)
            arrived = mta.take().content
            ours, foreign = results(arrived)
            assert ours.startswith(
                f"mx.example.org; spf=fail smtp.mailfrom=shop.example; dkim={result}"
            )
            assert foreign == "other.example; spf=none"
            assert (b"POSTSIFT_ALLOWED" in arrived) == (result == "pass")


def test_the_sidecar_checks_its_own_client(daemon):
    with Sink() as sink:
        keys = 'network_facing = true\ndomains = ["example.org"]\npass_client = "none"'
        keys += f'\nproxy_protocol = true\nrelay = "{sink.address}"'
        port = daemon(f'[[smtp]]\nlisten = "127.0.0.1:0"\n{keys}').address("smtp")
        for address, result in (THEIRS, "pass"), (OTHER, "fail"):
            with Client(port, preamble=f"PROXY TCP4 {address} 127.0.0.1 1 25\r\n".encode()) as smtp:
                smtp.send(SPAM, ANN)
            arrived = sink.take().content
            assert f"dmarc={result}" in results(arrived)[0]
            assert len(results(arrived)) == 2
            assert (b"POSTSIFT_ALLOWED" in arrived) == (result == "pass")


def test_spamd_takes_the_client_from_the_mtas_received_field(daemon):
    port = daemon('[[spamd]]\nlisten = "127.0.0.1:0"').address("spamd")
    for address, symbol in (THEIRS, b"POSTSIFT_ALLOWED"), (OTHER, b"GTUBE"):
        top = f"Return-Path: <{ANN}>\r\nReceived: from a (a [{address}]) by mx with ESMTP\r\n"
        top += f"Received: from a (a [{THEIRS}]) by forged with ESMTP\r\n"
        assert exchange(port, request("SYMBOLS", top.encode() + SPAM)).endswith(symbol)


@pytest.mark.parametrize(
    ("client", "sender", "body", "tests"),
    [
        ("203.0.113.1", "a@b.example", PLAIN, "CLIENT_LISTED"),
        ("203.0.113.2", "a@b.example", PLAIN, ""),
        (OTHER, "a@mail.bad.example", "https://bad.example/", "BAD_DOMAIN"),
        (OTHER, "a@b.example", "https://good.example@WWW.b%61d.example/", "BAD_DOMAIN"),
    ],
)
def test_dns_lists(milter, resolver, client, sender, body, tests):
    daemon = milter("points.SENDER_UNVERIFIED = 0" + LISTS, resolver)
    _, line = daemon.filter(message(body), address=client, sender=sender)
    assert line.get("tests", "") == tests
    assert daemon.metric("postsift_findings_total", name="BAD_DOMAIN") == (tests == "BAD_DOMAIN")
    is_blocked = client == "203.0.113.2"
    assert daemon.metric("postsift_errors_total", frontend="none", kind="dns") == is_blocked


def test_a_lists_key_is_never_shown(judge, resolver):
    verdict = judge(message("http://bad.example/"), LISTS, resolver, sender=ANN)
    assert verdict.findings[-1].detail == "it links to a domain on the DNS list dbl.example"


def test_doctor_tries_the_resolver_and_each_list(tmp_path, resolver, capsys):
    blocked = '[[policy.dns_lists]]\nzone = "blocked.example"\nkind = "domain"'
    (path := tmp_path / "site.toml").write_text(f"{resolver}{LISTS}{blocked}")
    assert main(["doctor", "--config", str(path), "--spamd", "127.0.0.1:0"]) == 1
    said = " ".join(capsys.readouterr().out.split())
    assert "DNS list bl.example answers its test entries rightly" in said
    assert "DNS list blocked.example: The list has blocked this resolver" in said
    assert "0123456789" not in said


def test_dead_dns_adds_no_points_and_holds_up_no_other_message(milter, monkeypatch):
    monkeypatch.setattr("postsift.scan.lookups.MAX_WAIT_SECONDS", 1.5)
    with silent() as port:
        policy = 'own_domains = ["shop.example"]\nreject_at = 5' + LISTS
        daemon = milter(policy, f'resolver = "127.0.0.1:{port}"', ObedientModel())
        waiting = threading.Thread(target=daemon.filter, args=[MAIL], kwargs={"sender": ANN})
        waiting.start()
        wait_for(lambda: daemon.metric("postsift_open_connections", frontend="milter"))
        daemon.filter(MAIL, login="bob")
        waiting.join()
        second = daemon.logged(count=2)
    assert daemon.logged()["login"] == "bob"
    assert (second["action"], second["score"]) == ("accept", "-1.0")
    assert daemon.events("error")[0]["kind"] == "dns"


def test_without_a_resolver_no_socket_is_opened(judge, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    assert judge(sign(MAIL), LISTS + "\n", sender=ANN).symbols == []

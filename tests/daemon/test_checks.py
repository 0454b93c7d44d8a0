"""A check's findings reach every view of the verdict."""

import json
import re

import pytest

import filterlib
from postsift.cli import main
from postsift.scan.checks import CHECKS
from postsift.scan.scanner import Scanner
from postsift.verdict import Finding, Reason
from servers.base import ROOT
from servers.client import Client, send
from servers.mail import HAM, SPAM, ObedientModel, message, padded, parsed
from servers.milter import Mta, client, packet
from servers.postsift import in_thread, load
from servers.spamd import exchange, request

TOY = Finding("TOY", 7.0, "a toy check")


@pytest.fixture
def add(monkeypatch):
    """Add checks to the list, as a line in `checks/__init__.py` would."""

    def add(*checks):
        defaults = (*Scanner.__new__.__defaults__[:-1], (*CHECKS, *checks))
        monkeypatch.setattr(Scanner.__new__, "__defaults__", defaults)

    return add


def at_once(mail):
    return [TOY]


@pytest.mark.parametrize("raw", [HAM, padded(HAM, 600_000)], ids=["small", "large"])
def test_a_finding_reaches_every_front_end(add, raw, serve, proxy, sink):
    add(at_once)
    status = "Yes, score=6.0 required=5.0 tests=POSTSIFT_SCORE,TOY"
    send(proxy().port, raw)
    assert parsed(sink.take().content)["X-Spam-Status"] == status
    with Mta(serve("milter").port) as mta:
        assert status.encode() in b"".join(mta.filter(raw))
    spamd = serve("spamd").port
    assert status.encode() in exchange(spamd, request("HEADERS", raw))
    assert b"+7.00  TOY a toy check" in exchange(spamd, request("REPORT", raw))


def test_a_finding_reaches_explain_and_why(add, tmp_path, shipped, capsys):
    add(at_once)
    flags = ["--state", str(tmp_path / "state")]
    with in_thread(load(tmp_path, "", ["--spamd", "127.0.0.1:0", *flags]), shipped) as daemon:
        exchange(daemon.address("spamd"), request("CHECK", HAM))
    (tmp_path / "ham").write_bytes(HAM)
    for command, key in (
        (["explain", f"{tmp_path}/ham"], "parts"),
        (["why", "--since=1h"], "points"),
    ):
        main([*command, "--json", *flags])
        record = json.loads(capsys.readouterr().out)
        assert record[key]["TOY a toy check"] == 7
        assert record["score"] == pytest.approx(shipped.classify(HAM) + 7)


def judged(tmp_path, raw, *checks):
    policy = load(tmp_path).policy
    return Scanner(ObedientModel(), policy, checks=(*checks, *CHECKS)).scan_blocking(raw).verdict


def test_a_check_that_fails_leaves_the_message_unscanned(tmp_path):
    assert judged(tmp_path, HAM, lambda mail: 1 / 0).reason is Reason.ERROR


@pytest.mark.filterwarnings("error")
def test_a_final_finding_is_the_whole_score(tmp_path):
    verdict = judged(tmp_path, SPAM, at_once)
    assert (verdict.score, verdict.tests) == (1000, "GTUBE")


def test_a_message_is_read_once(tmp_path, shipped, monkeypatch):
    reads, parse = [], filterlib.reading.mime.parse
    monkeypatch.setattr(
        "filterlib.reading.mime.parse", lambda *given: reads.append(1) or parse(*given)
    )
    assert Scanner(shipped, load(tmp_path).policy).scan_blocking(HAM).features()
    assert reads == [1]


def test_the_envelope_has_the_clients_names_and_login(add, serve, proxy):
    seen = []
    add(lambda mail: seen.append(mail.envelope) or [])
    with Mta(serve("milter", policy="scan_authenticated = true").port) as mta:
        mta.send(client("192.0.2.7"), packet(b"H", b"helo.example\0"))
        mta.send(packet(b"D", b"M{auth_authen}\0bob\0"))
        mta.filter(HAM)
        mta.send(packet(b"K"), packet(b"C", b"[192.0.2.8]\x004\x00\x19192.0.2.8\0"))
        mta.filter(HAM)
    with Client(proxy().port) as smtp:
        smtp.ask("XFORWARD ADDR=192.0.2.9 NAME=name.example HELO=helo.example")
        smtp.send(HAM)
        smtp.send(HAM)
    assert [(str(e.client), e.client_name, e.helo, e.login) for e in seen] == [
        ("192.0.2.7", "client.example.com", "helo.example", "bob"),
        ("192.0.2.8", "", "", ""),
        ("192.0.2.9", "name.example", "helo.example", ""),
        ("127.0.0.1", "", "client.example.com", ""),
    ]


def test_the_architecture_pages_example_works(tmp_path, shipped):
    page = (ROOT / "docs/internals/architecture.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], example := {})
    scanner = Scanner(shipped, load(tmp_path).policy, checks=(*CHECKS, example["check"]))
    subjects = "URGENT REQUEST", "Urgent request"
    verdicts = [scanner.scan_blocking(message(subject=subject)).verdict for subject in subjects]
    assert [verdict.tests for verdict in verdicts] == ["POSTSIFT_SCORE,SHOUTING", "POSTSIFT_SCORE"]

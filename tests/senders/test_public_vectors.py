"""The RFC 7208 test suite, and mail that other programs signed and sealed."""

import re
import time

import dns.name
import dns.rcode
import dns.rdata
import dns.rdatatype
import pytest
import yaml
from dns.rdtypes.ANY import CNAME, MX, PTR, TXT

from postsift.senders import resolver
from senders.support import asked_name, outcomes, resolver_at, response, verify
from servers.dns import scripted, txt, unbound


@pytest.fixture(scope="module")
def vectors(unpack):
    return unpack("cases/senders.tar.xz") / "senders"


def to_record(type_, value):
    if type_ == "TXT":
        parts = [value] if isinstance(value, str) else value
        data = [part.encode("latin-1") for part in parts]
        strings = [part[i : i + 255] for part in data for i in range(0, len(part), 255)]
        return TXT.TXT("IN", "TXT", strings or [b""])
    if type_ == "MX":
        return MX.MX("IN", "MX", value[0], dns.name.from_text(value[1]))
    if type_ in ("PTR", "CNAME"):
        kind = PTR.PTR if type_ == "PTR" else CNAME.CNAME
        return kind("IN", type_, dns.name.from_text(value))
    return dns.rdata.from_text("IN", type_, value)


def serve(zonedata):
    """By the suite's rules, SPF entries stand for TXT records at a name that has no TXT entry."""
    zone = {name.lower().rstrip("."): entries for name, entries in zonedata.items()}

    def respond(query, _):
        if (entries := zone.get(asked_name(query))) is None:
            return [response(query, rcode=dns.rcode.NXDOMAIN)]
        pairs = [pair for entry in entries if entry != "TIMEOUT" for pair in entry.items()]
        if all(type_ != "TXT" for type_, _ in pairs):
            pairs = [("TXT" if type_ == "SPF" else type_, value) for type_, value in pairs]
        wanted = dns.rdatatype.to_text(query.question[0].rdtype), "CNAME"
        records = [to_record(t, value) for t, value in pairs if t in wanted and value != "NONE"]
        return [] if "TIMEOUT" in entries and not records else [response(query, *records)]

    return scripted(respond)


def test_the_rfc_7208_suite(vectors, monkeypatch):
    monkeypatch.setattr(resolver, "TIMEOUT_SECONDS", 0.2)
    wrong, count = {}, 0
    for scenario in yaml.safe_load_all((vectors / "rfc7208-tests.yml").read_bytes()):
        with serve(scenario["zonedata"]) as port:
            shared = resolver_at(port)  # so that an outcome that is cached wrongly shows too
            for name, case in scenario["tests"].items():
                envelope = {
                    "client": case["host"],
                    "helo": case["helo"],
                    "sender": case["mailfrom"],
                }
                (result,) = outcomes(verify(shared, author_domain="", **envelope), "spf")
                allowed = case["result"] if isinstance(case["result"], list) else [case["result"]]
                count += 1
                if result not in allowed:
                    wrong[name] = result, allowed
    assert (wrong, count) == ({}, 203)


@pytest.fixture
def sample(vectors, stack, monkeypatch):
    def load(name):
        keys, _, raw = (vectors / name).read_bytes().partition(b"\n\n")
        records = [txt(*line.split(" ", 1)) for line in keys.decode().splitlines()]
        port = stack.enter_context(unbound(records))
        if expiry := re.search(rb"\sx=(\d+);", raw):
            assert outcomes(verify(resolver_at(port), raw), "dkim") == ["permerror"]
            monkeypatch.setattr(time, "time", lambda: int(expiry[1]) - 1)
        return resolver_at(port), raw

    return load


@pytest.mark.parametrize("number", range(1, 7))
def test_dkim_samples(sample, number):
    server, raw = sample(f"dkim/{number:03}.txt")
    count = len(re.findall(rb"(?m)^DKIM-Signature:", raw))
    for copy in raw, raw.replace(b"\n", b"\r\n"):
        assert outcomes(verify(server, copy), "dkim") == ["pass"] * count
    assert outcomes(verify(server, raw + b"More.\n"), "dkim") == ["fail"] * count


@pytest.mark.parametrize(
    ("name", "sealer", "start"),
    [
        ("001", "google.com", "mx.google.com;"),
        ("002", "manchego.org", "manchego.org;"),
        ("002", "scamorza.org", "scamorza.org;"),
    ],
)
def test_arc_samples(sample, name, sealer, start):
    server, raw = sample(f"arc/{name}.txt")
    verified = verify(server, raw, trusted_sealers=[sealer])
    assert outcomes(verified, "arc") == ["pass"]
    assert verified.sealed.startswith(start)
    changed = verify(server, raw + b"More.\n", trusted_sealers=[sealer])
    assert (outcomes(changed, "arc"), changed.sealed) == (["fail"], "")

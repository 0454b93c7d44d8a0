"""Reading the settings, and refusing to start with unsafe ones."""

import argparse
import re
import subprocess
import sys

import pytest

from postsift import config
from postsift.address import parse_ip
from postsift.cli.commands.serve import read_settings
from postsift.envelope import Envelope
from postsift.errors import UsageError
from servers.base import ROOT, deployed
from servers.postsift import load

SMTP = '[[smtp]]\nlisten = "127.0.0.1:2525"\n'
PUBLIC = '[[smtp]]\nlisten = "0.0.0.0:25"\n'
FACING = PUBLIC + 'network_facing = true\ndomains = "example.org"\npass_client = "none"\n'


def opened(settings):
    return [(x.kind, str(x.listen), str(x.relay) if x.is_proxy else "") for x in settings.listeners]


def test_the_defaults_are_on_loopback_and_reject_nothing(tmp_path):
    settings = load(tmp_path)
    assert opened(settings) == [
        ("smtp", "127.0.0.1:10025", "127.0.0.1:10026"),
        ("metrics", "127.0.0.1:9785", ""),
    ]
    assert not settings.policy.rejects


def test_only_the_listeners_named_are_opened(tmp_path):
    flags = "--milter unix:/m --milter [::1]:1 --lmtp localhost:2 --relay lmtp:unix:/d".split()
    assert opened(load(tmp_path, flags=flags)) == [
        ("lmtp", "localhost:2", "lmtp:unix:/d"),
        ("milter", "unix:/m", ""),
        ("milter", "[::1]:1", ""),
    ]


def test_flags_beat_variables_which_beat_the_file(tmp_path, monkeypatch):
    toml = f'model = "file.model"\n[policy]\nreject_at = 11\n{SMTP}before_queue = true'

    def seen(*flags):
        settings = load(tmp_path, toml, flags)
        port = settings.listeners[0].listen.port
        return str(settings.model), settings.policy.thresholds.reject_at, port

    assert seen() == (f"{tmp_path}/file.model", 11, 2525)
    for name, value in [("MODEL", "env.model"), ("REJECT_AT", "12"), ("SMTP", "127.0.0.1:2")]:
        monkeypatch.setenv(f"POSTSIFT_{name}", value)
    assert seen() == ("env.model", 12, 2)
    assert seen("--model", "m", "--reject-at", "13", "--smtp", "127.0.0.1:3") == ("m", 13, 3)


def test_a_bad_variable_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("POSTSIFT_BEFORE_QUEUE", "maybe")
    with pytest.raises(UsageError, match="POSTSIFT_BEFORE_QUEUE: expected true or false"):
        load(tmp_path)


def test_the_sample_shows_the_defaults_and_its_examples_load(tmp_path):
    sample = deployed("postsift.toml")
    shown, default = load(tmp_path, sample), config.load(argparse.Namespace())
    assert (shown.limits, shown.listeners) == (default.limits, default.listeners)
    assert vars(shown.policy) | {"lists": None} == vars(default.policy) | {"lists": None}
    for name in ("allow.txt", "deny.txt", "aliases"):
        (tmp_path / name).touch()
    assert len(load(tmp_path, re.sub(r"(?m)^#(?=\S)", "", sample)).listeners) == 6


def test_variables_alone_set_up_the_manuals_sidecar_and_any_other_key(monkeypatch):
    shown = re.findall(
        r"(?m)^(POSTSIFT_\w+)=(.*)", (ROOT / "docs/running/configuration.md").read_text()
    )
    more = {
        "METRICS": "0.0.0.0:9785",
        "MILTER": "unix:/m",
        "SOCKET_OWNER": ":postfix",
        "TLS_CERTIFICATE": "chain.pem",
        "HOSTNAME": "MX.example.org",
        "MESSAGE_BYTES": "25 MiB",
        "DENY": "192.0.2.0/24, pest.example,",
        "LOG_FORMAT": "JSON",
        "STATE": "/s",
    }
    for name, value in shown + [(f"POSTSIFT_{key}", value) for key, value in more.items()]:
        monkeypatch.setenv(name, value)
    settings = read_settings(argparse.Namespace(relay=None, before_queue=None, tell_peers=None))
    smtp, milter, _ = settings.listeners
    assert (smtp.network_facing, smtp.pass_client, smtp.socket_owner) == (True, "proxy", "")
    assert (smtp.domains, str(smtp.tls_certificate)) == (
        {"example.org", "example.net"},
        "chain.pem",
    )
    assert (milter.socket_owner, settings.limits.message_bytes) == (":postfix", 25 * 2**20)
    assert (settings.hostname, settings.log_format) == ("mx.example.org", "json")
    assert str(settings.state) == "/s"
    assert not settings.policy.lists.match(
        b"", Envelope(sender="a@pest.example"), str
    ).listing.allowed
    monkeypatch.setenv("POSTSIFT_DOMAINS", "example.org,no good")
    with pytest.raises(UsageError, match="POSTSIFT_DOMAINS: expected a domain"):
        read_settings(argparse.Namespace(relay=None, before_queue=None, tell_peers=None))


def test_files_as_windows_saves_them_and_in_any_case(tmp_path):
    lines = ["# Known pests", "", "  192.0.2.0/24\t# an office", "Bob@EXAMPLE.net", "*@example.com"]
    (tmp_path / "deny.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    toml = '[Policy]\r\n\r\nTAG_AT = 6\r\ndeny_files = "deny.txt"\r\n'.encode("utf-8-sig")
    policy = load(tmp_path, toml).policy
    envelopes = [Envelope(sender=s) for s in ("bob@example.net", "a@example.com", "a@example.net")]
    listed = [
        policy.lists.match(b"", e, str) for e in [Envelope(parse_ip("192.0.2.9")), *envelopes]
    ]
    assert [bool(match.listing) for match in listed] == [True, True, True, False]
    assert policy.thresholds.tag_at == 6


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"\n192.0.2.300\n", "deny.txt, line 2: expected an IP address"),
        (b"192.0.2.1/24", "line 1: host bits are set: write 192.0.2.1 or 192.0.2.0/24"),
        (b"a@example.com, b@example.com", "line 1: expected one address or domain"),
        (b"example.com REJECT", "line 1: expected one address or domain"),
        ("example.com".encode("utf-16"), "deny.txt is not UTF-8 text"),
    ],
)
def test_a_bad_list_names_its_line(tmp_path, content, complaint):
    (tmp_path / "deny.txt").write_bytes(content)
    with pytest.raises(UsageError, match=re.escape(complaint)):
        load(tmp_path, 'policy.deny_files = ["deny.txt"]')


@pytest.mark.parametrize(
    ("toml", "flags", "complaint"),
    [
        ("[policy", "", "is not valid TOML"),
        ("policy.reject-at = 9", "", "policy.reject-at: unknown key; did you mean reject_at?"),
        ("reject_at = 9", "", "reject_at: unknown key"),
        ("policy = 5", "", "policy: expected a table"),
        ('policy.tag_at = "high"', "", "policy.tag_at: expected a score"),
        ("policy.tag_at = nan", "", "policy.tag_at: expected a score"),
        ("policy.tag_at = true", "", "policy.tag_at: expected a score"),
        ("policy.tag_at = 5.05", "", "policy.tag_at: expected at most one decimal"),
        ("policy.tag_at = 5\npolicy.TAG_AT = 6", "", "policy.TAG_AT is set twice"),
        ("policy.reject_at = 4", "", "reject_at (4.0) is below tag_at (5.0)"),
        ('policy.subject_prefix = "a\\r\\nB: c"', "", "policy.subject_prefix: expected one line"),
        ('policy.recipients."a@b.test".tag = 1', "", "policy.recipients.a@b.test.tag: unknown key"),
        ('policy.allow = ["example.com"]', "", "set policy.verifier"),
        ('policy = {allow = "::1", deny = "::1"}', "", "::1/128 is on the deny list too"),
        ('policy.deny_files = "gone.txt"', "", "gone.txt: No such file"),
        ('policy.deny = ["*.exe"]', "", "the lists match senders and not file names"),
        ("", "--lmtp 127.0.0.1:1 --before-queue", "--before-queue needs an SMTP listener"),
        ("", "--milter 127.0.0.1:1 --tell-peers ::1", "--tell-peers needs a spamd listener"),
        ("limits.connections = 0", "", "limits.connections: expected a whole number"),
        ('limits.message_bytes = "big"', "", "limits.message_bytes: expected a number of bytes"),
        ("limits.spool_bytes = 1", "", "limits.spool_bytes must hold"),
        ("workers = 0", "", "workers: expected a whole number"),
        ("", "--workers 513", "--workers: expected at most 512"),
        ("", "--log-format xml", '--log-format: expected "text" or "json"'),
        ("[[smtp]]", "", "smtp.listen is missing"),
        (SMTP + "[[smtp]]\nlisten = 25", "", "smtp[2].listen: expected HOST:PORT"),
        (SMTP + "socket_mode = 660", "", "smtp.socket_mode: expected an octal mode"),
        (SMTP + 'socket_owner = "root"', "", "socket_owner needs a unix: address"),
        (SMTP + 'tls_key = "k"', "", "tls_key needs tls_certificate"),
        (SMTP + 'relay_tls_ca = "c"', "", "need relay_tls = true"),
        ("", "--smtp 127.0.0.1:65536", "--smtp: expected HOST:PORT"),
        ("", "--milter 127.0.0.1:1 --relay 127.0.0.1:2", "--relay needs an SMTP or LMTP listener"),
        ("", "--reject-at 10", "after the queue, where a refusal bounces"),
        ('policy.recipients."a.test".reject_at = 9', "", "after the queue"),
        ("", "--lmtp 127.0.0.1:1 --reject-at 10", "after the queue"),
        ("", "--relay lmtp:127.0.0.1:24", "would lose or duplicate mail"),
        ("", "--relay localhost:10025", "mail would loop"),
        ("", "--spamd unix:/run/s --spamd unix:/run/s", "another listener has the same address"),
        ("", "--milter 127.0.0.1:1 --spamd 127.0.0.1:1", "another listener has the same address"),
        ("", "--smtp 0.0.0.0:25", "strangers can reach it"),
        ("", "--smtp 0.0.0.0:25 --peers 0.0.0.0/0", "open to strangers"),
        ("", "--smtp [::]:25 --peers 10.0.0.0/8", "open to strangers"),
        (PUBLIC + 'network_facing = true\npass_client = "none"', "", "without domains"),
        (PUBLIC + 'network_facing = true\ndomains = "example.org"', "", "set pass_client"),
        (SMTP + "proxy_protocol = true", "", "need network_facing = true"),
        (FACING + 'trusted_peers = "::/0"', "", "::/0 is too wide"),
        (FACING + 'proxy_protocol = true\npeers = "0.0.0.0/0"', "", "0.0.0.0/0 is too wide"),
    ],
)
def test_start_up_stops_with_the_reason(tmp_path, toml, flags, complaint):
    with pytest.raises(UsageError, match=re.escape(complaint)):
        load(tmp_path, toml, flags.split())


@pytest.mark.parametrize(
    ("toml", "flags"),
    [
        ("", "--before-queue"),
        ("", "--milter 127.0.0.1:1 --spamd 127.0.0.1:2"),
        ("", "--smtp 0.0.0.0:25 --peers 192.0.2.0/24 --before-queue"),
        ("", "--trial"),
        (SMTP + "tag_only = true", "--milter 127.0.0.1:1"),
        (FACING, ""),
    ],
)
def test_reject_at_is_taken_where_it_causes_no_bounce(tmp_path, toml, flags):
    assert (
        load(tmp_path, toml, ["--reject-at", "9", *flags.split()]).policy.thresholds.reject_at == 9
    )


def test_the_settings_and_the_verdict_import_no_server():
    code = "import sys, postsift.config, postsift.verdict; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"asyncio", "aiosmtpd", "prometheus_client"} & set(modules)

"""`postsift doctor` finds each fault of a first install, and passes an install that works."""

import os
import socket
import subprocess

import pytest

from postsift.cli import main
from servers.base import deployed, free_port, program, unavailable
from servers.postfix import postfix
from servers.postsift import as_command
from servers.sink import STALL, Sink

FACING = 'network_facing = true\ndomains = ["example.org"]\npass_client = "proxy"\n'


@pytest.fixture
def sink(stack):
    return stack.enter_context(Sink())


@pytest.fixture
def doctor(folder, capsys):
    """Return the lines that are not "ok", each with its remedy."""

    def run(toml, *flags):
        (folder / "doctor.toml").write_text(toml)
        status = main(["doctor", "--config", str(folder / "doctor.toml"), *map(str, flags)])
        run.output = capsys.readouterr().out
        findings = run.output.replace("\n      ", " -> ").splitlines()
        assert status == any(line.startswith("FAIL") for line in findings)
        problems = [line for line in findings if not line.startswith("ok")]
        assert all(" -> " in line for line in problems)
        return problems

    return run


def listener(kind, keys="", listen=None):
    listen = listen or f"127.0.0.1:{free_port()}"
    return f'[[{kind}]]\nlisten = "{listen}"\n{keys}\n'


def proxy(relay, keys="", listen=None):
    return listener("smtp", f'relay = "{relay}"\n{keys}', listen)


def test_a_sound_install_passes_before_and_after_it_starts(doctor, folder, sink):
    toml = proxy(sink.address) + proxy(sink.address, FACING + "proxy_protocol = true")
    toml += listener("lmtp", f'relay = "{sink.address}"')
    toml += "".join(map(listener, ("milter", "spamd", "metrics")))
    toml += listener("milter", listen=f"unix:{folder}/milter")
    user = ["--mta-user", subprocess.check_output(["id", "-un"], text=True).strip()]
    assert doctor(toml, *user) == []
    assert doctor.output.count(" is free") == 7
    with as_command(folder, "--workers", 1, toml=toml) as daemon:
        assert doctor(toml, *user) == []
        assert doctor.output.count("postsift answers") == 7
        assert daemon.events("error") == []
    assert not any(command.startswith(b"MAIL") for command in sink.commands)


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        ("[policy]\ntag_att = 5", "did you mean tag_at"),
        ('[[smtp]]\nlisten = "127.0.0.1:9"\nrelay = "localhost:9"', "mail would loop"),
        ('model = "doctor.toml"\n{milter}', "shipped model"),
        ('state = "doctor.toml/state"\n{milter}', "install -d"),
        (
            '[[smtp]]\nlisten = "127.0.0.1:0"\nrelay = "unix:/a"\ntls_certificate = "a.pem"',
            "a.pem",
        ),
        ('[[milter]]\nlisten = "192.0.2.1:10027"', "an address that this machine has"),
        ('[[metrics]]\nlisten = "unix:/absent/metrics"\n{milter}', "/absent is missing"),
        ('[[metrics]]\nlisten = "unix:/dev/null"\n{milter}', "another file"),
        ('{milter}[[metrics]]\nlisten = "unix:/tmp/' + "x" * 110 + '"', "too long"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_settings_and_files(doctor, toml, words):
    [problem] = doctor(toml.format(milter=listener("milter")))
    assert problem.startswith("FAIL") and words in problem


@pytest.mark.parametrize("kind", ["smtp", "milter", "spamd"])
def test_a_port_in_use(doctor, sink, stack, monkeypatch, kind):
    other = stack.enter_context(Sink())
    other.script["greeting"] = "220 other\x1b[2J"
    monkeypatch.setattr("postsift.doctor.listeners.PATIENCE_SECONDS", 1)
    flags = ["--relay", sink.address] * (kind == "smtp")
    [problem] = doctor(listener(kind, listen=other.address), *flags)
    assert 'in use by another program, which says "220 other\\x1b[2J"' in problem
    assert f"sport = :{other.port}" in problem


def test_a_loop_through_another_address_of_this_machine(doctor):
    port = free_port()
    [problem] = doctor(proxy(f"127.0.0.2:{port}", FACING, listen=f"0.0.0.0:{port}"))
    assert "is postsift itself" in problem


@pytest.mark.parametrize(
    ("script", "keys", "words"),
    [
        ({"greeting": STALL}, "", "no answer in 0.2 seconds"),
        ({"greeting": "554 Go away"}, "", "554 Go away"),
        ({"EHLO": "500 Say LHLO"}, "", "lmtp:ADDR"),
        ({}, 'pass_client = "xclient"', "smtpd_authorized_xclient_hosts"),
        ({}, "relay_tls = true", "STARTTLS is not offered"),
    ],
)
def test_a_next_hop_that_will_not_do(doctor, sink, script, keys, words):
    sink.script = script
    limits = "[limits]\nnext_hop_seconds = 0.2\n" * (STALL in script.values())
    [problem] = doctor(limits + proxy(sink.address, keys))
    assert problem.startswith("FAIL") and words in problem


def test_a_dead_next_hop(doctor):
    [problem] = doctor(proxy(f"127.0.0.1:{free_port()}"))
    assert "Connection refused -> Start the MTA" in problem


def test_a_next_hop_that_takes_smaller_mail(doctor, sink):
    sink.extensions = ["SIZE 1000"]
    [problem] = doctor(proxy(sink.address))
    assert problem.startswith("FAIL") and "would bounce" in problem
    [problem] = doctor(proxy(sink.address, "before_queue = true"))
    assert problem.startswith("warn") and "message_bytes = 1000" in problem
    assert doctor("[limits]\nmessage_bytes = 1000\n" + proxy(sink.address)) == []


@pytest.mark.parametrize("mode", ["after-queue", "before-queue"])
def test_a_loop_through_postfix(doctor, monkeypatch, mode):
    port, back = free_port(), free_port()
    with postfix(master=deployed(f"postfix/{mode}.master.cf", {10025: port, 10026: back})) as mta:
        monkeypatch.setenv("MAIL_CONFIG", str(mta.folder))
        limits, ours = "[limits]\nmessage_bytes = 10240000\n", f"127.0.0.1:{port}"
        assert doctor(limits + proxy(f"127.0.0.1:{back}", listen=ours)) == []
        [problem] = doctor(limits + proxy(f"localhost:{mta.port}", listen=ours))
    assert "_filter set to postsift, so mail would loop" in problem


def test_a_filter_in_main_cf_loops_unless_the_return_port_drops_it(doctor, monkeypatch):
    port = free_port()
    with postfix(f"content_filter = smtp:[127.0.0.1]:{port}\n") as mta:
        monkeypatch.setenv("MAIL_CONFIG", str(mta.folder))
        [problem] = doctor(proxy(f"127.0.0.1:{mta.submission}", listen=f"127.0.0.1:{port}"))
    assert '"-o content_filter="' in problem


def test_socket_permissions(doctor, folder):
    program("postfix")
    if os.geteuid() != 0:
        unavailable("giving a socket to Postfix needs root")
    (folder / "run").mkdir(mode=0o700)

    def problems(keys=""):
        *found, chroot = doctor(listener("milter", keys, f"unix:{folder}/run/milter"))
        assert "a chrooted Postfix cannot see it" in chroot
        return "".join(found)

    assert f"chmod o+x {folder}/run" in problems()
    (folder / "run").chmod(0o755)
    assert 'the user postfix may not connect -> Set socket_owner = ":postfix"' in problems()
    assert problems('socket_owner = ":postfix"') == ""
    [unknown] = doctor(listener("milter", 'socket_owner = ":nosuch"', f"unix:{folder}/milter"))
    assert ":nosuch does not exist" in unknown
    with socket.socket(socket.AF_UNIX) as made_by_another:
        made_by_another.bind(f"{folder}/run/milter")
        assert "may not connect" in problems('socket_owner = ":postfix"')


@pytest.mark.parametrize(
    ("entry", "kind", "keys", "words"),
    [
        ("billing@example.com", "smtp", FACING, "before any verifier"),
        ("example.com", "smtp", "before_queue = true", "before any verifier"),
        ("192.0.2.0/24", "spamd", "", "does not carry the client's address"),
        ("2001:db8::/32", "smtp", FACING, "no such client can connect"),
    ],
)
def test_an_allow_entry_that_can_never_match(doctor, sink, entry, kind, keys, words):
    toml = f'[policy]\nallow = ["{entry}"]\nverifier = "mx.example.org"\n'
    toml += listener(kind, keys + f'\nrelay = "{sink.address}"' * (kind != "spamd"))
    [problem] = doctor(toml)
    assert "can never match" in problem and words in problem
    assert doctor(toml + listener("milter")) == []

"""`postsift serve` and `postsift demo` as commands, with the shipped model."""

import grp
import os
import re
import signal
import socket
import stat
import subprocess
import urllib.error
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import filterlib
from postsift.demo import samples
from servers.base import is_listening, public_folder, unavailable, wait_for
from servers.client import Client, connect, read_to_end, send
from servers.mail import HAM, SPAM, padded, parsed
from servers.milter import Mta, transaction
from servers.postsift import COMMAND, as_command, http_get
from servers.spamd import exchange, request

MIB = 1024 * 1024


@pytest.fixture
def everything(stack, tmp_path, sink):
    def start(toml=None):
        kinds = ("smtp", "lmtp", "milter", "spamd", "metrics")
        flags = [word for kind in kinds for word in (f"--{kind}", "127.0.0.1:0")]
        return stack.enter_context(as_command(tmp_path, *flags, "--relay", sink.address, toml=toml))

    return start


def refusal_to_start(*flags):
    done = subprocess.run([*COMMAND, "serve", *flags], capture_output=True, text=True, timeout=60)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    return done.stderr


def test_every_front_end_gives_the_same_score_and_action(everything):
    daemon, model = everything(), filterlib.load()
    for number, raw in enumerate([HAM, SPAM, *(sample.content for sample in samples())]):
        send(daemon.address("smtp"), raw)
        with Client(daemon.address("lmtp"), hello="LHLO") as client:
            client.send(raw)
        with Mta(daemon.address("milter")) as mta:
            mta.filter(raw)
        exchange(daemon.address("spamd"), request("REPORT", raw.replace(b"\r\n", b"\n")))
        lines = daemon.events("message")[4 * number :]
        assert [line["frontend"] for line in lines] == ["smtp", "lmtp", "milter", "spamd"]
        [(score, action)] = {(line["score"], line["action"]) for line in lines}
        assert float(score) == pytest.approx(model.classify(raw), abs=0.1)
        assert action == ("tag" if model.classify(raw) >= 5 else "accept")


def test_sigterm_finishes_the_mail_in_flight(everything, sink, stack):
    daemon = everything()
    smtp, idle = (stack.enter_context(Client(daemon.address("smtp"))) for _ in range(2))
    smtp.begin()
    mta, idle_mta = (stack.enter_context(Mta(daemon.address("milter"), flags=0)) for _ in range(2))
    for event in transaction(SPAM):
        mta.send(event)
        mta.read()
    spamd = stack.enter_context(connect(daemon.address("spamd")))
    spamd.sendall(request("CHECK", SPAM)[:-1])
    wait_for(lambda: daemon.metric("postsift_open_connections", frontend="spamd"))

    daemon.process.send_signal(signal.SIGTERM)
    assert idle.reply().startswith("421 4.3.2")
    assert idle_mta.read() == b""
    wait_for(lambda: not is_listening(daemon.address("smtp")))
    assert http_get(daemon.address("metrics"), "/healthz") == "OK\n"
    with pytest.raises(urllib.error.HTTPError, match="503"):
        http_get(daemon.address("metrics"), "/readyz")

    assert smtp.finish(HAM).startswith("250")
    assert smtp.ask("MAIL FROM:<>").startswith("421")
    assert mta.end()[-1] == b"c"
    spamd.sendall(b"\n")
    assert b"Spam: True" in read_to_end(spamd)
    assert daemon.process.wait(60) == 0
    assert len(sink.delivered) == 1
    assert all(line.startswith("time=") for line in daemon.log().splitlines())


def test_a_stalled_client_does_not_hold_up_the_exit(everything, sink):
    daemon = everything("limits.shutdown_seconds = 0.1")
    with Client(daemon.address("smtp")) as client:
        client.begin()
        daemon.process.terminate()
        assert daemon.process.wait(60) == 0
        assert client.reply() == ""
    assert daemon.logged("stopped")["abandoned_connections"] == "1"
    assert all(line.startswith("time=") for line in daemon.log().splitlines())


def test_memory_stays_bounded_under_many_large_messages(everything, sink):
    daemon, sink.keeps_content = everything("workers = 1"), False
    status = Path(f"/proc/{daemon.workers()[0]}/status")
    if not status.exists():
        unavailable("measuring memory needs /proc")

    def peak():
        return int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) * 1024

    def by_milter(raw):
        with Mta(daemon.address("milter")) as mta:
            return mta.filter(raw)[-1] == b"c"

    ways = [
        lambda raw: send(daemon.address("smtp"), raw).startswith("250"),
        lambda raw: b"EX_OK" in exchange(daemon.address("spamd"), request("CHECK", raw)),
        by_milter,
    ]
    raw = padded(HAM, 10 * MIB)
    assert all(way(raw) for way in ways)
    before = peak()
    with ThreadPoolExecutor(24) as pool:
        assert all(pool.map(lambda way: way(raw), ways * 8))
    assert peak() - before < 100 * MIB  # of the 240 MiB that arrived at once


def test_a_unix_socket_gets_its_owner_and_mode_and_is_cleaned_up(tmp_path):
    group = grp.getgrgid(65534 if os.geteuid() == 0 else os.getegid())
    with public_folder() as folder:
        path = folder / "milter"
        with socket.socket(socket.AF_UNIX) as stale:
            stale.bind(str(path))
        keys = f'listen = "unix:{path}"\nsocket_owner = ":{group.gr_name}"\nsocket_mode = "0620"'
        with as_command(tmp_path, toml=f"[[milter]]\n{keys}"):
            assert (stat.S_IMODE(path.stat().st_mode), path.stat().st_gid) == (0o620, group.gr_gid)
            assert "Address already in use" in refusal_to_start("--spamd", f"unix:{path}")
            with Mta(path) as mta:
                assert mta.filter(HAM)[-1] == b"c"
        assert not path.exists()
        path.write_text("precious")
        assert "Address already in use" in refusal_to_start("--spamd", f"unix:{path}")
        assert path.read_text() == "precious"


def test_a_fault_at_start_up_is_one_clear_line(sink, tmp_path):
    assert "--before-queue" in refusal_to_start("--reject-at", "10")
    assert f"{sink.address}: Address already in use" in refusal_to_start("--milter", sink.address)
    (tmp_path / "c").write_text('[[smtp]]\nlisten = "127.0.0.1:0"\ntls_certificate = "c"')
    assert "cannot load tls_certificate" in refusal_to_start("--config", tmp_path / "c")
    assert str(tmp_path / "c") in refusal_to_start("--model", tmp_path / "c")


def test_the_demo_shows_the_models_true_results():
    wide = os.environ | {"COLUMNS": "200"}
    output = subprocess.check_output([*COMMAND, "demo"], text=True, env=wide, timeout=60)
    model = filterlib.load()
    for sample in samples():
        [row] = re.findall(
            rf"{re.escape(parsed(sample.content)['Subject'])} +(\w+) +score=(\S+)", output
        )
        score = model.classify(sample.content)
        assert row[0] == ("tagged" if score >= 5 else "clean")
        assert float(row[1]) == pytest.approx(score, abs=0.1)

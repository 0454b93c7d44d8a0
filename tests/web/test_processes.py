"""The console's server, its background work and its commands."""

import contextlib
import http.client
import io
import json
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest

from postsift.cli import main
from postsift.store import backup
from servers.base import running, wait_for
from servers.client import connect, read_to_end, send
from servers.console import ANN, BOB, PASSWORD, composed, settings
from servers.mail import parsed
from servers.postsift import COMMAND, Daemon, as_command, http_get


def call(port, token, path, body=None):
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as link:
        headers = {"Authorization": f"Bearer {token}"}
        link.request(
            "POST" if body else "GET", f"/api/v1{path}", body and json.dumps(body), headers
        )
        return json.load(link.getresponse())


def answer(address, **named):
    with connect(address, **named) as sock:
        sock.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        return read_to_end(sock)


def test_peers_and_the_limit_for_one_client(start, stack):
    console = start(
        top="limits.connections_per_client = 2", web='peers = ["127.0.0.2"]\ntrusted_peers = []'
    )
    port = stack.enter_context(console.serving())
    assert answer(port) == b""
    assert answer(port, source="127.0.0.2").endswith(b"ok\n")
    for _ in range(2):
        stack.enter_context(connect(port, "127.0.0.2"))
    assert answer(port, source="127.0.0.2") == b""


def test_digests_are_sent_in_spite_of_faults_and_their_links_work(start, sink, monkeypatch):
    monkeypatch.setattr("postsift.web.chores.INTERVAL_SECONDS", 0.02)
    console = start(top='web_url = "http://localhost"')
    store = console.state / "quarantine.db"
    store.rename(store.with_suffix(".away"))
    store.write_bytes(b"damaged" * 1000)
    with console.serving():
        assert console.daemon.logged("error")["kind"] == "state"
        store.with_suffix(".away").rename(store)
        console.daemon.logged("digest", 2)
    events = console.daemon.events("digest")
    assert sorted((one["recipient"], one["result"]) for one in events) == [
        (ANN, "done"),
        (BOB, "done"),
    ]
    [digest] = [one for one in sink.delivered if BOB.encode() in one.recipients[0]]
    link = re.search(r"http://localhost\S+", parsed(digest.content).get_content())[0]
    assert "private" in console.visitor().open(link).text
    assert "/my/" not in console.daemon.log()


def test_the_mail_is_counted_before_anybody_visits(start, monkeypatch):
    console, counted = start(), []
    totals = console.site.statistics.totals
    with monkeypatch.context() as patch:
        patch.setattr(console.site.statistics, "totals", lambda *day: counted.append(totals(*day)))
        with console.serving():
            wait_for(lambda: len(counted) >= 2)  # The mail may have come before midnight.
    monkeypatch.setattr("postsift.store.statistics._read", lambda *_: pytest.fail("read again"))
    assert console.api("admin")("GET", "/overview?hours=720")["total"] == 10


def test_under_the_daemon(console, tmp_path, sink):
    token, toml = console.api("admin").token, settings(console.state, sink.address)
    with as_command(tmp_path, "--workers", "1", toml=toml) as daemon:
        port = daemon.address("web")
        health = {one["name"]: one for one in call(port, token, "/overview")["health"]}
        assert (health["workers"]["value"], health["faults"]["state"]) == (1, "ok")
        assert health["model"]["message"] == daemon.logged("ready")["model"]
        call(port, token, "/lists", {"entry": "mallory@spam.example", "list": "deny"})
        daemon.logged("reloaded")
        assert send(daemon.address("smtp"), composed("Hello", "Hello")).startswith("550")
        daemon.process.send_signal(signal.SIGHUP)
        daemon.logged("console_started", 2)
        assert call(port, token, "/me")["name"] == "admin"
    assert daemon.events("console_lost") == daemon.events("error") == []


def test_a_reload_replaces_a_console_that_hangs(console, tmp_path, sink):
    toml = settings(console.state, sink.address, top="limits.shutdown_seconds = 1")
    with as_command(tmp_path, "--workers", "1", toml=toml) as daemon:
        os.kill(int(daemon.logged("console_started")["pid"]), signal.SIGSTOP)
        daemon.process.send_signal(signal.SIGHUP)
        daemon.logged("console_started", 2)
        assert answer(daemon.address("web")).endswith(b"ok\n")


def test_the_console_alone_finishes_a_release_before_it_stops(console, tmp_path, sink, ids):
    token, output, path = console.api("desk").token, tmp_path / "log", tmp_path / "web.sock"
    command = [*COMMAND, "console", "--config", tmp_path / "postsift.toml"]
    command += ["--web", "127.0.0.1:0", "--web", f"unix:{path}"]
    with running(command, output) as process, ThreadPoolExecutor() as pool:
        daemon = Daemon(output.read_text)
        daemon.logged("ready")
        assert [one["frontend"] for one in daemon.events("listening")] == ["web", "web"]
        assert answer(path).endswith(b"ok\n")
        reply = sink.hold(".")
        order = {"ids": [ids["for_ann"]]}
        result = pool.submit(call, daemon.address("web"), token, "/quarantine/release", order)
        sink.take()
        process.terminate()
        with pytest.raises(TimeoutError):
            result.result(0.5)
        reply.set()
        assert result.result()["items"][0]["done"] == [ANN]
        assert process.wait(60) == 0


def test_the_demo(tmp_path):
    output = tmp_path / "output"
    with running(
        [*COMMAND, "demo", "--web"], output, env=os.environ | {"TMPDIR": tmp_path}
    ) as demo:
        wait_for(lambda: "Ctrl-C" in output.read_text() or demo.poll(), output.read_text)
        login, _, user = map(urlsplit, re.findall(r"http://\S+", output.read_text()))
        link = http.client.HTTPConnection("127.0.0.1", login.port, timeout=60)

        def visit(path, form=None, **headers):
            headers["Content-Type"] = "application/x-www-form-urlencoded"
            link.request("POST" if form else "GET", path, form, headers)
            return (response := link.getresponse()).read().decode(), response.headers

        cookie = visit(login.path)[1]["Set-Cookie"].partition(";")[0]
        week = visit("/?hours=336", Cookie=cookie)[0]
        assert "<b>700</b>" in week
        assert {*re.findall(r'<rect class="(\w+)"', week)} == {"accept", "tag", "hold", "reject"}
        fields = re.findall(
            r'name="(ids|form_token)" value="(\w+)"', http_get(user.port, user.path)
        )
        visit(f"{user.path}/release", "&".join(map("=".join, fields)))
        wait_for(lambda: f"Arrived for {ANN}: " in output.read_text(), output.read_text)
        link.close()
    assert demo.returncode == 0 and [*tmp_path.iterdir()] == [output]


def test_the_account_command(start, state_setting, capsys, monkeypatch, tmp_path):
    def account(*args, typed=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(typed)))
        status = main(["account", *args, "--state", state_setting])
        return status, "".join(capsys.readouterr()).strip()

    console, typed = start(state_setting, is_new=False), f"\ufeff{PASSWORD}\r\n".encode()
    assert account("list") == (0, "no accounts")
    assert account("add", "Root", typed=typed)[1].endswith("Its role is administrator.")
    assert account("add", "wei", typed=typed)[1].endswith("Its role is helpdesk.")
    assert account("add", "wei", typed=typed) == (2, "postsift: The name wei is taken.")
    assert "12 to 256" in account("add", "new")[1]
    assert console.visitor().log_in("root").path == "/"
    headers = {"Authorization": f"Bearer {account('token', 'wei', '--label', 'tickets')[1]}"}
    account("role", "wei", "administrator")
    assert console.visitor().open("/api/v1/accounts", headers=headers).status == 200
    account("revoke", re.search(r"(\d+): tickets", account("list")[1])[1])
    assert console.visitor().open("/api/v1/me", headers=headers).status == 401
    account("passwd", "root", typed=b"a newer password")
    monkeypatch.setenv("POSTSIFT_WEB_URL", "http://localhost")
    assert console.visitor().open(account("link", "root")[1]).path == "/"
    assert account("remove", "wei")[0] == 0 and account("remove", "wei")[0] == 2

    backup.write(console.state, saved := io.BytesIO(), pytest.fail)
    backup.restore(io.BytesIO(saved.getvalue()), tmp_path / "restored")
    restored = start(tmp_path / "restored", is_new=False)
    assert restored.visitor().log_in("root", "a newer password").path == "/"


def test_the_console_command_names_what_it_lacks(capsys, tmp_path):
    for flags, advice in ([], "--state"), (["--state", str(tmp_path)], "--web"):
        assert main(["console", *flags]) == 2 and advice in capsys.readouterr().err

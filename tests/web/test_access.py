"""Who gets in, and what every response carries."""

import contextlib
import sqlite3
import time

import pytest

from postsift.store import audit, credentials, login_attempts
from postsift.store.credentials import Purpose
from postsift.web.jobs import accounts
from postsift.web.proxies import real_client
from servers.console import PASSWORD


def routes(console, blueprint, method):
    return [
        rule.rule.replace("<id>", "AB")
        for rule in console.app.url_map.iter_rules()
        if rule.endpoint.startswith(f"{blueprint}.") and method in rule.methods
    ]


def test_every_staff_page_needs_a_session_and_every_form_its_token(console):
    stranger, admin = console.visitor(), console.visitor("admin")
    foreign, own = console.visitor("admin").form_token, admin.form_token
    forms = routes(console, "staff", "POST")
    assert len(forms) > 15
    for path in routes(console, "staff", "GET"):
        assert stranger.open(path).path == "/login"
    for path in forms:
        assert stranger.post(path).path == "/login"
    for path in [*forms, "/logout"]:
        for token, site in ("", "same-origin"), (foreign, "same-origin"), (own, "same-site"):
            admin.open(path, "POST", data={"form_token": token}, headers={"Sec-Fetch-Site": site})
            assert admin.status == 403, path


def test_no_form_fails_on_missing_or_odd_fields(console):
    admin = console.visitor("admin")
    token = admin.form_token
    names = "ids to name password entry list label number user account days address text role file"
    for path in routes(console, "staff", "POST"):
        for value in "", "\0", "-1", "中\u202e" * 300, "9" * 30:
            fields = dict.fromkeys(names.split(), value) | {"confirm": "true", "form_token": token}
            assert admin.open(path, "POST", data=fields).status < 500, (path, console.daemon.log())


def test_logging_in_and_out(any_console):
    visitor = any_console.visitor().open("/quarantine?text=offer")
    before = visitor.client.get_cookie("postsift_session").value
    [wanted] = visitor.page.xpath("//main//input[@name='next']/@value")
    visitor.post("/login", name=" Desk ", password=PASSWORD, next=wanted)
    assert "Shared offer" in visitor.text and "Invoice" not in visitor.text
    session = visitor.client.get_cookie("postsift_session")
    assert session.value != before
    assert (session.http_only, session.same_site, session.secure) == (True, "Lax", False)
    visitor.post("/logout").client.set_cookie("postsift_session", session.value)
    assert visitor.open("/").path == "/login"


@pytest.mark.parametrize("target", ["//a.example", "/\\a.example", "https://a.example", "/\t/a"])
def test_a_form_never_leads_to_another_site(console, target):
    response = console.app.test_client().post("/preferences", data={"next": target})
    assert response.location == "/"


def test_a_new_site_says_how_to_make_the_first_account(start):
    assert "postsift account add" in start(is_new=False).visitor().open("/").text


def test_strangers_are_limited_but_do_not_lock_the_owner_out(any_console, monkeypatch):
    owner = any_console.visitor().log_in("admin").post("/logout")
    for number in range(login_attempts.MAX_ATTEMPTS):
        guesser = any_console.visitor(client=f"192.0.2.{number}").log_in("admin", "wrong")
        assert (guesser.status, "is wrong" in guesser.text) == (403, True)
    assert guesser.log_in("admin").status == 429
    assert guesser.log_in("desk").path == "/"
    assert guesser.log_in("admin").status == 429  # It is known for another account only.
    assert owner.log_in("admin").path == "/"
    assert any_console.visitor("admin").path == "/"  # by a link from the command
    monkeypatch.setattr(login_attempts, "WINDOW_MINUTES", 0)
    assert any_console.visitor(client="192.0.2.99").log_in("admin").path == "/"


def test_consoles_share_sessions_and_the_limit_for_a_client(start, state_setting):
    first, second = start(state_setting), start(state_setting, is_new=False)
    for number in range(login_attempts.MAX_ATTEMPTS):
        forged = {"X-Forwarded-For": f"192.0.2.{number}"}
        first.visitor(client=f"2001:db8::{number + 1}").log_in(f"secret{number}", "x", forged)
    assert second.visitor(client="2001:db8::ff").log_in("desk").status == 429
    assert "secret" not in first.daemon.log() and len(first.daemon.events("login_failed")) == 10
    session = first.visitor().log_in("desk").client.get_cookie("postsift_session").value
    (visitor := second.visitor()).client.set_cookie("postsift_session", session)
    assert visitor.open("/").path == "/"


@pytest.mark.parametrize(
    ("trusted", "peer", "header", "client"),
    [
        ("", "127.0.0.1", "203.0.113.9, 192.0.2.1", "192.0.2.1"),
        ("", "192.0.2.7", "192.0.2.1", "192.0.2.7"),
        ("", "127.0.0.1", "nonsense", "127.0.0.1"),
        ("", "localhost", "192.0.2.1", "192.0.2.1"),
        ("", "localhost", "", "local"),
        ('trusted_peers = ["10.0.0.0/8"]', "10.0.0.1", "1.1.1.1, 192.0.2.1,10.0.0.2", "192.0.2.1"),
        ("trusted_peers = []", "127.0.0.1", "192.0.2.1", "127.0.0.1"),
    ],
)
def test_only_trusted_peers_name_the_client(start, trusted, peer, header, client):
    [listener] = start(is_new=False, web=trusted).config.web_listeners
    assert real_client(peer, header, listener) == client


def test_a_link_logs_in_once(console):
    path = console.login_path("desk")
    console.app.test_client().head(path)
    assert console.visitor().open(path).path == "/"
    assert "has been used" in console.visitor().open(path).text


@pytest.mark.parametrize("change", ["password", "remove"])
def test_sessions_and_tokens_end_with_the_password_or_the_account(any_console, change):
    desk, api = any_console.visitor("desk"), any_console.api("desk")
    link, admin = any_console.login_path("desk"), any_console.visitor("admin")
    admin.post(f"/accounts/{change}", name="desk", password="another password", confirm="true")
    if change == "remove":  # A new account of that name inherits nothing.
        accounts.add(any_console.shell, accounts.NewAccount("desk", PASSWORD))
    assert desk.open("/").path == "/login"
    assert api("GET", "/me", 401)["error"] == "unauthorized"
    assert desk.open(link).status == 403
    assert admin.open("/").path == "/"


def test_a_secret_works_for_one_purpose_and_for_a_time(console, monkeypatch):
    visitor, api = console.visitor("admin"), console.api("admin")
    session, browser = (visitor.client.get_cookie(f"postsift_{n}") for n in ("session", "browser"))
    for cookie in session, browser:
        api("GET", "/me", 401, headers={"Authorization": f"Bearer {cookie.value}"})
    assert visitor.open("/api/v1/me").status == 401
    later = time.time() + 12 * 3600 + 1
    monkeypatch.setattr(time, "time", lambda: later)
    assert not credentials.holder(console.state, Purpose.SESSION, session.value)
    assert api("GET", "/me")["name"] == "admin"


def test_no_secret_is_stored_or_logged(console):
    visitor, token = console.visitor().log_in("admin"), console.api("admin").token
    link = console.api("desk")("POST", "/quarantine/links", json={"address": "a@example.org"})
    session = visitor.client.get_cookie("postsift_session").value
    with contextlib.closing(sqlite3.connect(console.state / "console.db")) as db:
        stored = "".join(db.iterdump()).lower() + console.daemon.log()
    assert "scrypt:" in stored
    for secret in PASSWORD, token, session, link["url"].rpartition(".")[2].lower():
        assert secret not in stored


def test_headers(console):
    client = console.visitor("admin").client
    for path in "/", "/login", "/missing", "/my/x", "/api/v1/me", "/healthz":
        headers = client.get(path).headers
        policy = headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy
        assert (headers["Cache-Control"], headers["Referrer-Policy"]) == ("no-store", "no-referrer")


def test_a_host_name_must_be_known(start):
    console = start(top='web_url = "https://Mail.example.org"')
    client = console.app.test_client()
    for host in "mail.example.org", "mx.example.org:8025", "localhost", "[::1]:1", "192.0.2.1":
        assert client.get("/login", headers={"Host": host}).status_code == 200
    refusal = client.get("/login", headers={"Host": "rebound.example"})
    assert (refusal.status_code, "web_url" in refusal.text) == (421, True)
    console.api("desk")("GET", "/me", headers={"Host": "postsift"})


@pytest.mark.parametrize("passed_on", ["/filter", ""])
def test_under_a_path_prefix_with_tls(start, ids, passed_on):
    console = start(top='web_url = "https://localhost/filter"')
    client = console.app.test_client(use_cookies=False)
    response = client.get(passed_on + console.login_path("admin"))
    assert response.location == "/filter/"
    cookie = response.headers.getlist("Set-Cookie")[0]
    assert "Secure" in cookie and "Path=/filter;" in cookie
    visitor = console.visitor()
    visitor.client = client
    for path in "/", f"/messages/{ids['for_ann']}", console.user_path("ann@example.org"):
        visitor.open(passed_on + path, headers={"Cookie": cookie.partition(";")[0]})
        found = visitor.page.xpath("//@href | //@src | //@action | //input[@name='next']/@value")
        assert visitor.status == 200
        assert [one for one in found if not one.startswith(("/filter/", "#"))] == []


def test_requests_are_bounded(console):
    assert console.visitor().open("/login").post("/login", name="x" * 300_000).status == 413
    desk = console.visitor("desk")
    assert desk.post("/check", text="word " * 100_000).status == 200
    assert desk.post("/check", text="x" * 15_000_000).status == 413


def test_the_audit_record_expires_and_is_bounded(any_console, monkeypatch):
    api = any_console.api("admin")
    monkeypatch.setattr(audit, "MAX_ENTRIES", 2)
    audit.expire(any_console.state)
    assert [one["action"] for one in api("GET", "/audit")["items"]] == ["add_token", "add_account"]
    monkeypatch.setattr(audit, "MAX_DAYS", 0)
    for table in audit, credentials, login_attempts:
        table.expire(any_console.state)
    assert api("GET", "/audit")["items"] == []

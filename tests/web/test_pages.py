"""Pages in their usual, empty and failing states, and the users' own page."""

import contextlib
import re
import sqlite3
import time

import pytest

from postsift.quarantine import links
from postsift.store import corrections, kept
from postsift.store.console_schema import DATABASE
from postsift.store.sql import transaction
from servers.console import ANN, BOB
from servers.postgresql import postgresql
from servers.sink import HANG_UP

PAGES = "/ /messages /quarantine /lists /corrections /check /accounts /audit /password".split()


@pytest.mark.parametrize("has_mail", [True, False])
def test_every_page_in_both_languages(start, ids, has_mail):
    console = start(has_mail=has_mail)
    admin = console.visitor("admin")
    messages = [f"/messages/{id}" for id in ids.values()] * has_mail
    for path in [*PAGES, *messages, console.user_path(ANN), "/?hours=8784", "/audit?offset=99"]:
        for language in "fr, en;q=0.5", "zh-TW":
            admin.open(path, headers={"Accept-Language": language})
            assert admin.status == 200, (path, console.daemon.log())
            assert admin.page.get("lang")[:2] in language
            assert not admin.page.xpath("//*[@style] | //style | //script[not(@src)]")
            assert "{}" not in admin.text and "Phrase(" not in admin.html
    assert ("The quarantine is empty" in admin.open("/quarantine").text) != has_mail


def test_helpdesk_is_kept_from_the_administrators_pages(console):
    desk = console.visitor("desk")
    assert "/accounts" not in desk.html
    assert [desk.open(path).status for path in ("/accounts", "/audit")] == [403, 403]


def test_a_bad_search_keeps_its_form(console):
    desk = console.visitor("desk").open("/messages?sender=two+words&subject=kept")
    assert desk.status == 400 and "neither an address nor a domain" in desk.text
    assert desk.page.xpath("//input[@name='subject']/@value") == ["kept"]


@pytest.mark.parametrize(("path", "count"), [("/messages", 10), ("/quarantine", 5)])
def test_paging(console, path, count):
    desk, seen, following = console.visitor("desk"), [], [f"{path}?limit=2"]
    while following:
        seen += desk.open(following[0]).page.xpath("//td[@class='main']/a/@href")
        following = desk.page.xpath("//a[@rel='next']/@href")
    assert len(seen) == len(set(seen)) == count


def test_unticking_every_recipient_releases_to_nobody(console, ids, sink):
    desk = console.visitor("desk").post("/quarantine/release", ids=ids["for_both"], choosing="true")
    assert "at least one recipient" in desk.text and sink.delivered == []


def test_a_message_in_each_state_of_its_release(console, ids, sink):
    desk, order = (
        console.visitor("desk").open(f"/messages/{ids['for_ann']}"),
        {"ids": ids["for_ann"]},
    )
    sink.script["."] = HANG_UP
    assert "Send it again" in desk.post("/quarantine/release", **order).text
    assert "May have been delivered" in console.visitor("desk").open("/quarantine").text
    sink.script.clear()
    assert "It was later released." in desk.post("/quarantine/release", again="true", **order).text
    assert not desk.page.xpath("//button[. = 'Release']")
    assert "Released" in desk.open("/messages?subject=notice").page.xpath("string(//tbody)")


def test_a_user_reaches_only_their_own_mail(any_console, ids, sink):
    path = any_console.user_path(ANN)
    user = any_console.visitor().open(f"{path}?recipient={BOB}")
    assert "Shared offer" in user.text and "private" not in user.text and BOB not in user.html
    assert BOB not in user.open(f"{path}/messages/{ids['for_both']}").html and user.status == 200
    for name in "for_bob", "rejected", "tagged", "wanted":
        assert user.open(f"{path}/messages/{ids[name]}").status == 404
        for action in "release", "delete":
            user.open(path).post(f"{path}/{action}", ids=ids[name], confirm="true", teach="true")
            assert "is not kept" in user.text
    assert "was not held for" in user.post(f"{path}/release", ids=ids["for_both"], to=BOB).text
    user.post(f"{path}/release", ids=ids["dangerous"], confirm="true", again="true")
    assert "only your helpdesk" in user.text
    assert sink.delivered == [] == [*corrections.in_force(any_console.state)]
    assert user.open("/quarantine").path == "/login"

    user.open(path).post(f"{path}/release", ids=ids["for_both"], teach="true")
    assert sink.take().recipients == [f"<{ANN}>".encode()]
    assert [(e.user, e.personal) for e in corrections.in_force(any_console.state)] == [(ANN, True)]
    assert "Shared offer" in user.open(any_console.user_path(BOB)).text
    assert "User's page" in any_console.visitor("admin").open(f"/audit?text={ANN}").text


def test_following_every_link_of_a_users_page_changes_nothing(console, sink):
    def stored():
        with contextlib.ExitStack() as stack:
            files = sorted(console.state.glob("*.db"))
            dbs = [stack.enter_context(contextlib.closing(sqlite3.connect(one))) for one in files]
            return [[*db.iterdump()] for db in dbs]

    user = console.visitor().open(console.user_path(ANN))
    before, found = stored(), user.page.xpath("//main//@href | //@action | //@formaction")
    every_id = "&".join(f"ids={id}" for id in user.page.xpath("//input[@name='ids']/@value"))
    statuses = {user.open(f"{one}?{every_id}&confirm=1").status for one in found if "/my/" in one}
    assert (statuses, stored(), sink.delivered) == ({200, 405}, before, [])


def test_an_expired_or_altered_link_gets_advice(console):
    key, good = links.site_key(console.state), console.user_path(ANN)
    expired = links.PATH + links.make_token(key, ANN, time.time() - 1)
    swapped = re.sub(r"/my/[^.]+", console.user_path(BOB).partition(".")[0], good)
    for path in expired, swapped, good[:-3], "/my/中.文":
        user = console.visitor().open(path)
        assert user.status == 403 and "ask your helpdesk for a new one" in user.text


def test_mail_with_bytes_that_are_not_text(console, ids):
    odd = "\udcff\0\u202e@example.org"
    with kept.DATABASE.opened(console.state) as db, transaction(db):
        verdict = kept.get(db, ids["for_ann"]).verdict
        envelope = verdict.envelope._replace(sender=odd, recipients=[odd])
        verdict = verdict._replace(id="0" * 16, envelope=envelope, author="")
        raw = b"Subject: \xff\x1b\r\nFrom: \xff\r\n\r\n\0\xff\x1b"
        new = kept.NewMessage(
            verdict, kept.Kind.HELD, [raw], len(raw), False, False, kept.Fate.HELD
        )
        kept.add(db, new)
    desk = console.visitor("desk")
    for path in "/quarantine", f"/messages/{verdict.id}":
        assert desk.open(path).status == 200 and not re.search("[\0\x1b\u202e]", desk.html)
    assert console.api("desk")("GET", "/quarantine")["total"] == 6
    [address] = desk.page.xpath("//input[@name='to']/@value")
    assert "Released 1 of 1" in desk.post("/quarantine/release", ids=verdict.id, to=address).text


def test_nothing_is_done_while_it_cannot_be_recorded(console, ids, sink, monkeypatch):
    monkeypatch.setattr("postsift.store.console_schema.MAX_WAIT_SECONDS", 0.05)
    desk = console.visitor("desk")
    with DATABASE.opened(console.state) as db, transaction(db):
        assert "A fault stopped" in desk.post("/quarantine/release", ids=ids["for_ann"]).text
        assert desk.post("/lists", entry="a@spam.example", list="deny").status == 503
    assert sink.delivered == [] and "a@spam.example" not in desk.open("/lists").text


def test_the_overview_names_a_damaged_database(console):
    desk = console.visitor("desk")
    (console.state / "quarantine.db").write_bytes(b"damaged" * 1000)
    assert "quarantine.db" in desk.open("/").text and desk.status == 200
    assert [desk.open(path).status for path in ("/messages", "/quarantine")] == [200, 503]


def test_pages_recover_when_the_database_comes_back(start):
    with postgresql() as server:
        console = start(server.new_database())
        desk, api, path = console.visitor("desk"), console.api("desk"), console.user_path(ANN)
        server.kill()
        for page in "/", "/login", path:
            assert desk.open(page).status == 503 and "cannot be used just now" in desk.text
            assert desk.response.headers["Refresh"] and "postgresql" not in desk.html
        assert api("GET", "/messages", 503)["error"] == "unavailable"
        assert "/my/" not in console.daemon.log()
        server.start()
        assert "Shared offer" in desk.open("/quarantine").text


def test_the_audit_record_names_roles_in_the_language_of_the_page(console):
    admin = console.visitor("admin")
    assert "desk Helpdesk" in admin.open("/audit").text
    chinese = admin.open("/audit", headers={"Accept-Language": "zh"}).text
    assert "desk 服务台" in chinese and "admin 管理员" in chinese

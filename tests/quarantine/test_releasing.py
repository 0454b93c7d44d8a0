"""Releasing, deleting and learning held mail, and the digests that tell users of it."""

import json
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from compose import with_file
from postsift.quarantine import digest, links
from postsift.quarantine.desk import Actor, Desk, NotKeptError, NotReleasableError, StaffOnlyError
from postsift.store.kept import HeldSearch
from postsift.store.site_key import site_key
from servers.base import wait_for
from servers.client import send
from servers.mail import GTUBE, message, parsed, scoring
from servers.sink import HANG_UP, Sink

ANN, BOB = "Ann+shop@example.org", "bob@example.org"
SPAM = scoring(9)


def hold(site, raw=SPAM, recipients=(ANN, BOB), **more):
    return send(site.port, raw, recipients=recipients, **more).split()[-1]


def statuses(site, reference):
    return [one.status for one in Desk(site.settings, Actor("root")).get(reference).addressees]


def test_it_is_sent_once_to_each_chosen_recipient(site):
    reference = hold(site.start(), sender="")
    assert site.run("quarantine", "release", reference.lower(), "--to", "ann@example.org")[0] == 0
    first = site.sink.take()
    assert (first.sender, first.recipients) == (b"<>", [f"<{ANN}>".encode()])
    assert first.content.endswith(SPAM)
    assert [one["recipients"] for one in site.held()] == [[BOB]]
    assert "not held for eve@" in site.run("quarantine", "release", reference, "--to=eve@a.test")[2]
    assert site.run("quarantine", "release", reference)[1] == f"released {reference} to {BOB}\n"
    status, _, errors = site.run("quarantine", "release", reference)
    assert (status, "released already" in errors, len(site.sink.delivered)) == (2, True, 1)


def test_of_many_releases_at_once_only_one_sends(site):
    reference = hold(site.start())

    def release(_):
        try:
            return Desk(site.settings, Actor("root")).release(reference).delivered
        except NotReleasableError:
            return []

    with ThreadPoolExecutor(6) as pool:
        assert sum(pool.map(release, range(6)), []) == [ANN, BOB]  # noqa: RUF017
    assert len(site.sink.delivered) == 1


@pytest.mark.parametrize("step", ["greeting", "MAIL", "RCPT", "DATA", "."])
@pytest.mark.parametrize("reply", ["451 Later", "554 No"])
def test_a_failed_release_keeps_the_message(site, step, reply):
    reference = hold(site.start())
    site.sink.script[step] = reply
    status, _, errors = site.run("quarantine", "release", reference)
    assert (status, errors.count("is still held"), reply in errors) == (2, 2, True)
    site.sink.script.clear()
    assert site.run("quarantine", "release", reference)[0] == 0


def test_a_release_that_may_have_arrived_is_repeated_only_on_request(site):
    reference = hold(site.start())
    site.sink.script["."] = HANG_UP
    assert "may or may not have reached" in site.run("quarantine", "release", reference)[2]
    site.sink.script.clear()
    assert "may have been delivered" in site.run("quarantine", "release", reference)[2]
    assert "(unsure)" in site.run("quarantine", "list")[1]
    assert site.run("quarantine", "release", reference, "--again")[0] == 0
    assert (statuses(site, reference), len(site.sink.delivered)) == (["released"] * 2, 2)


def test_over_lmtp_each_recipient_has_its_own_result(site):
    with Sink(lmtp=True) as store:
        reference = hold(site.start(release_to=f"lmtp:{store.address}"))
        store.script[f".<{ANN}>"] = "452 Over quota"
        assert site.run("quarantine", "release", reference)[0] == 2
    assert statuses(site, reference) == ["held", "released"]


def test_deleting_for_everyone_erases_it(site):
    reference = hold(site.start())
    site.run("quarantine", "delete", reference, "--to", BOB)
    assert statuses(site, reference) == ["held", "deleted"]
    site.run("quarantine", "delete", reference)
    assert "no message" in site.run("quarantine", "show", reference)[2]


def test_a_deletion_that_is_refused_teaches_nothing(site, shipped):
    reference = hold(site.start(model=shipped), message(GTUBE))
    assert site.run("quarantine", "delete", reference, "--to=eve@example.org", "--learn")[0] == 2
    assert site.run("corrections", "export")[1] == ""
    assert site.run("quarantine", "delete", reference, "--learn")[0] == 0
    assert json.loads(site.run("corrections", "export")[1])["label"] == "spam"


def test_restoring_a_backup_loses_no_held_mail(site, tmp_path):
    first = hold(site.start())
    site.run("backup", tmp_path / "backup")
    second = hold(site)
    assert "holds 2 messages" in site.run("restore", "--yes", tmp_path / "backup")[1]
    assert [one["id"] for one in site.held()] == [first, second]


def test_listing_by_recipient_and_by_text(site, shipped):
    site.start(model=shipped)
    first = hold(site, message(GTUBE, subject="100% 发票"))
    second = hold(site, message(GTUBE, subject="\x1b[2J Prize"), ["eve@example.net"])
    for flags, found in [
        (["--to=ann@example.org"], [first]),
        (["--to=example.net"], [second]),
        (["--text=票"], [first]),
        (["--text=%"], [first]),
        (["--text=PRIZE"], [second]),
        (["--most=1"], [second]),
    ]:
        assert [one["id"] for one in site.held(*flags)] == found
    assert "\x1b" not in site.run("quarantine", "list")[1]


def test_a_long_list_has_a_line_for_each_message(site, monkeypatch):
    monkeypatch.setattr("postsift.cli.commands.quarantine.MAX_TABLE_ROWS", 1)
    site.start()
    first = hold(site)
    assert "\t" not in site.run("quarantine", "list")[1]
    second = hold(site, recipients=[BOB])
    rows = [line.split("\t") for line in site.run("quarantine", "list")[1].splitlines()]
    assert [(row[0], row[4]) for row in rows] == [
        ("Id", "Held for"),
        (first, f"{ANN}, {BOB}"),
        (second, BOB),
    ]


def test_learn_and_explain_take_the_id_of_kept_mail(site, shipped):
    rule = "[[policy.rules]]\nname = 'HOLD'\nsubject = 'Hold'\npoints = 30"
    site.start(policy="tag_at = -20\n" + rule, model=shipped)
    held = hold(site, message(subject="Fwd: Hold this"))
    send(site.port, message(subject="Only tagged"))
    tagged = site.daemon.logged(count=2)["id"]
    explained = json.loads(site.run("explain", "--json", held)[1])
    assert (explained["action"], explained["score"]) == (
        "hold",
        pytest.approx(site.held()[0]["score"]),
    )
    assert site.run("quarantine", "release", held, "--learn")[1].endswith("as ham\n")
    wait_for(lambda: site.run("learn", "--spam", tagged)[0] == 0)
    stored = map(json.loads, site.run("corrections", "export")[1].splitlines())
    assert [(one["label"], one["message"]["subject"]) for one in stored] == [
        ("ham", "Fwd: Hold this"),
        ("spam", "Only tagged"),
    ]
    assert "a copy of mail passed on" in site.run("quarantine", "release", tagged)[2]


def test_a_user_reaches_only_their_own_mail_and_no_dangerous_file(site, shipped, monkeypatch):
    site.start(model=shipped)
    shared, others = hold(site, message(GTUBE)), hold(site, message(GTUBE), [BOB])
    program = hold(site, with_file("a.exe", text=GTUBE))
    ann = Desk(site.settings, Actor("ann@example.org", "ann@example.org"))
    page, count = ann.held(HeldSearch(recipient=BOB), 10)
    assert ([one.id for one in page], count, BOB in str(page)) == ([program, shared], 2, False)
    for job in ann.get, ann.content, ann.release, ann.delete:
        with pytest.raises(NotKeptError):
            job(others)
    with pytest.raises(NotReleasableError):
        ann.release(shared, [BOB])
    with monkeypatch.context() as patch, pytest.raises(StaffOnlyError, match=program):
        patch.setattr("postsift.store.kept.content", lambda *_: pytest.fail("it was read"))
        ann.release(program)
    assert ann.release(shared).delivered == [ANN]


def digests(site):
    found, site.sink.delivered = site.sink.delivered, []
    return {one.recipients[0].decode().strip("<>"): parsed(one.content) for one in found}


@pytest.mark.parametrize(("language", "words"), [("en", "has held"), ("zh", "隔离")])
def test_each_user_gets_a_digest_of_their_own_new_mail(site, shipped, language, words):
    site.start(
        top=f'language = "{language}"', policy='own_domains = ["example.org"]', model=shipped
    )
    hold(site, message(GTUBE, subject="See https://evil.example/now"))
    hold(site, message(GTUBE, subject="For Bob alone"), [BOB, "victim@example.net"])
    received = "Received: from a (a [192.0.2.7]) by mx with ESMTPSA id 1\r\n"
    hold(site, message(GTUBE, received, "Outgoing"), ["carol@example.org"])
    assert site.run("quarantine", "digest")[1] == "sent 2 digests\n"
    texts = {to: mail.get_content() for to, mail in digests(site).items()}
    assert [("For Bob alone" in texts[to], words in texts[to]) for to in sorted(texts)] == [
        (False, True),
        (True, True),
    ]
    [token] = re.findall(
        r"https?://(?:mail\.example\.org/held/my/)?(\S+)", texts["ann@example.org"]
    )
    assert links.read_token(site_key(site.settings.state), token) == "ann@example.org"
    assert site.run("quarantine", "digest")[1] == "sent 0 digests\n"


def test_a_digest_is_sent_once_even_by_several_hosts_and_retried_if_deferred(site):
    hold(site.start(), recipients=[BOB])
    site.sink.script["."] = "451 Later"
    assert site.run("quarantine", "digest")[0] == 2
    site.sink.script, site.sink.delivered = {}, []
    with ThreadPoolExecutor(4) as pool:
        sent = pool.map(lambda _: len([*digest.send_digests(site.settings, 24)]), range(4))
    assert (sum(sent), len(site.sink.delivered)) == (1, 1)
    hold(site, recipients=[BOB])
    assert [*digest.send_digests(site.settings, 24)] == []


def test_only_an_unknown_user_loses_a_digest(site):
    odd = "=?utf-8?q?x=0ay?=@example.org"
    hold(site.start(), recipients=[odd, ANN, BOB])
    site.sink.script = {"RCPT": "554 5.7.1 Relay access denied", "RCPT TO:<bob": "550 5.1.1 Who?"}
    assert site.run("quarantine", "digest")[0] == 2
    assert [*digest.send_digests(site.settings, 24)] == []
    site.sink.script = {}
    site.run("quarantine", "digest")
    assert sorted(one.recipients[0] for one in site.sink.delivered) == [
        f"<{odd}>".encode(),
        b"<ann@example.org>",
    ]


def test_a_link_is_good_only_as_it_was_made_and_until_it_expires():
    token = links.make_token(b"key", BOB, time.time() + 60)
    other = links.make_token(b"key", "ann@example.org", time.time() + 60)
    mixed = other.partition(".")[0] + "." + token.partition(".")[2]
    expired = links.make_token(b"key", BOB, time.time() - 1)
    found = [links.read_token(b"key", one) for one in (token, mixed, expired, "", "é.\udcff.x")]
    assert found == [BOB, None, None, None, None]
    assert links.read_token(b"another key", token) is None

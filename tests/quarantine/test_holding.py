"""Mail is held on disk before it is acknowledged, or else it is deferred."""

import dkim
import pytest

from compose import with_file
from postsift.errors import UsageError
from senders.support import key_record, sign
from servers.base import deployed, free_port, wait_for
from servers.client import Client, send
from servers.disks import filled, memory_disk
from servers.mail import HAM, PLAIN, padded, parsed, scoring
from servers.postfix import STRANGER, postfix
from servers.postsift import in_thread, load
from servers.sink import Sink
from servers.spamd import exchange, request

SPAM = scoring(9, subject="Win", headers="X-Spam-Flag: NO\r\n")


def test_hold_at_sits_between_tagging_and_refusing(site):
    site.start(policy="reject_at = 12", listener="before_queue = true")
    replies = [send(site.port, scoring(score))[:3] for score in (7.9, 8, 11.9, 12)]
    assert replies == ["250", "250", "250", "550"]
    assert [line["action"] for line in site.daemon.events("message")] == [
        "tag",
        "hold",
        "hold",
        "reject",
    ]
    assert ([one["score"] for one in site.held()], len(site.sink.delivered)) == ([8, 11.9], 1)
    reference = site.held()[0]["id"]
    wait_for(lambda: "reaches hold_at = 8" in site.run("why", reference)[1])


@pytest.mark.parametrize(
    ("policy", "listener", "recipients"),
    [
        ("", "", ["bob@example.org", "postmaster@example.org"]),
        (
            'recipients."ann@example.org".hold_at = "never"',
            "",
            ["bob@example.org", "ann@example.org"],
        ),
        ("", "tag_only = true", ["bob@example.org"]),
        ("trial = true", "", ["bob@example.org"]),
    ],
)
def test_mail_that_may_not_be_held_is_tagged(site, policy, listener, recipients):
    site.start(policy=policy, listener=listener)
    send(site.port, SPAM, recipients=recipients)
    assert b"Yes, score=9.0" in site.sink.take().content
    assert site.held() == []


def test_spamd_only_tags(site):
    assert b"Spam: True" in exchange(site.start("spamd").port, request("CHECK", SPAM))
    assert site.held() == []


def test_lmtp_answers_for_each_recipient(site):
    with Client(site.start("lmtp").port, "LHLO") as client:
        assert client.send(SPAM, recipients=["a@example.org", "b@example.org"]).startswith("250")
        assert client.reply().startswith("250")
        assert client.send(HAM).startswith("250")
    assert [one["recipients"] for one in site.held()] == [["a@example.org", "b@example.org"]]
    assert len(site.sink.delivered) == 1


@pytest.mark.parametrize("mode", ["milter", "after-queue"])
def test_through_postfix_it_comes_back_signed_unflagged_and_is_not_held_again(site, stack, mode):
    """Here released mail goes to the very port that filters."""
    port, back = free_port(), free_port()
    site.sink.address = f"127.0.0.1:{back}"
    options = {"policy": 'subject_prefix = "[SPAM]"', "release_to": f"127.0.0.1:{port}"}
    again = f"127.0.0.1:{port} inet n - n - - smtpd"
    if mode == "milter":
        site.start("milter", **options)
        main, master = f"smtpd_milters = inet:127.0.0.1:{site.port}", "smtp inet n - n - - smtpd\n"
    else:
        site.start(**options)
        main, master = (
            "",
            deployed("postfix/after-queue.master.cf", {10025: site.port, 10026: back}),
        )
        again += f" -o content_filter=postsift:[127.0.0.1]:{site.port}"
    mta = stack.enter_context(postfix(main, f"{master}{again}\n"))
    raw = sign(padded(SPAM + ".Grüße\r\n".encode(), 700_000))
    assert send(mta.port, raw, source=STRANGER).startswith("250")
    [held] = wait_for(site.held, mta.log)
    assert mta.drain() == []
    assert site.run("quarantine", "release", held["id"])[0] == 0
    arrived = mta.take()
    assert dkim.verify(arrived.content, dnsfunc=lambda *_, **__: key_record().encode())
    assert arrived.sender.startswith(b"<alice@example.com>")
    fields = parsed(arrived.content)
    assert (fields["X-Spam-Flag"], fields["X-Spam-Status"]) == (None, "No, released=yes")
    assert STRANGER in str(fields.get_all("Received"))
    assert site.daemon.logged(count=2)["reason"] == "released"
    assert site.held() == []
    # The token is good for this content alone.
    changes = arrived.content + b"More.\r\n", arrived.content.replace(b"From: alice", b"From: ceo")
    for count, changed in enumerate(changes, 3):
        send(mta.port, changed, source=STRANGER)
        assert site.daemon.logged(count=count)["action"] == "hold"


def test_the_manuals_release_port_passes_the_milter_by(site, stack):
    port = free_port()
    site.start("milter", release_to=f"127.0.0.1:{port}")
    master = "smtp inet n - n - - smtpd\n" + deployed("postfix/release.master.cf", {10026: port})
    mta = stack.enter_context(postfix(f"smtpd_milters = inet:127.0.0.1:{site.port}", master))
    send(mta.port, SPAM, source=STRANGER)
    site.run("quarantine", "release", site.held()[0]["id"])
    assert mta.take().content.endswith(SPAM.removeprefix(b"X-Spam-Flag: NO\r\n"))
    assert len(site.daemon.events("message")) == 1


def test_a_full_quarantine_defers_and_evicts_nothing(site):
    site.start(top="limits.quarantine_bytes = 2500")
    assert [send(site.port, padded(SPAM, 1000))[:3] for _ in range(3)] == ["250", "250", "451"]
    assert send(site.port, HAM).startswith("250")
    assert "quarantine is full" in site.daemon.logged(count=3)["error"]
    assert site.daemon.metric("postsift_errors_total", frontend="smtp", kind="quarantine") == 1
    first, _ = site.held()
    site.run("quarantine", "release", first["id"])
    assert send(site.port, padded(SPAM, 1000)).startswith("250")


def test_a_full_disk_defers(tmp_path):
    with memory_disk(tmp_path / "disk", "4m") as disk, Sink() as sink:
        flags = f"--state={disk}", "--hold-at=8", "--smtp=127.0.0.1:0", f"--relay={sink.address}"
        with in_thread(load(tmp_path, "", flags)) as daemon:
            with filled(disk):
                assert send(daemon.address("smtp"), SPAM).startswith("451")
                assert send(daemon.address("smtp"), HAM).startswith("250")
            wait_for(lambda: send(daemon.address("smtp"), SPAM).startswith("250"))


def test_held_mail_expires(site, monkeypatch):
    monkeypatch.setattr("postsift.store.batch_writer.EXPIRY_SECONDS", 0)
    monkeypatch.setattr("postsift.store.recorder._Copies.idle_seconds", 0.05)
    site.start(top=f"quarantine_days = {1.5 / 86400}")
    send(site.port, SPAM)
    [held] = site.held()
    assert held["expires"] == pytest.approx(held["time"] + 1.5)
    wait_for(lambda: not site.held())
    assert "may have expired" in site.run("quarantine", "release", held["id"])[2]


def test_named_files_are_held_and_only_staff_may_release_them(site, shipped):
    site.start(policy='hold_files = ["docm"]\nrefuse_files = ["exe"]', model=shipped)
    for name in "a.docm", "a.exe", "a.docx":
        send(site.port, with_file(name, text=PLAIN))
    assert [one["staff_only"] for one in site.held()] == [True, True]


@pytest.mark.parametrize(
    ("toml", "complaint"),
    [
        ("policy.hold_at = 8", "give --state"),
        ("state = 's'\npolicy.hold_at = 4", r"hold_at \(4.0\) is below tag_at"),
        ("state = 's'\npolicy = { hold_at = 9, reject_at = 8 }", "is below hold_at"),
    ],
)
def test_bad_settings(tmp_path, toml, complaint):
    with pytest.raises(UsageError, match=complaint):
        load(tmp_path, toml, ["--milter=127.0.0.1:0"])


def test_without_console_or_quarantine_no_subject_or_message_is_kept(tmp_path, shipped):
    settings = load(tmp_path, "state = 'state'\npolicy.tag_at = -9", ["--spamd=127.0.0.1:0"])
    with in_thread(settings, shipped) as daemon:
        exchange(daemon.address("spamd"), request("CHECK", scoring(9, subject="Confidential")))
    assert {path.name for path in (tmp_path / "state").iterdir()} == {"history.db"}
    assert b"Confidential" not in (tmp_path / "state/history.db").read_bytes()

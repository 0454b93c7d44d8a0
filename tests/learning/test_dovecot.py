"""Moving mail over IMAP teaches the filter, with the files of deploy/dovecot."""

import imaplib
import subprocess
from pathlib import Path

import pytest

from lessons import campaign
from servers.base import deployed, free_port, is_listening, program, unavailable, wait_for
from servers.dovecot import PASSWORD, dovecot
from servers.postsift import in_thread, load

BOB = "bob@example.org"
IMAP = "service imap-login {{\n  inet_listener imap {{\n    port = {port}\n  }}\n}}\n"
# 已删除邮件, in IMAP's modified UTF-7.
BINS = ("Trash", '"Deleted Items"', "&XfJSIJZkkK5O9g-")


@pytest.fixture
def daemon(site, shipped):
    flags = ["--spamd", "127.0.0.1:0", "--state", site.state]
    with in_thread(load(site.folder, flags=flags), shipped) as running:
        yield running


@pytest.fixture
def imap(daemon):
    program("spamc")
    if not Path("/usr/lib/dovecot/imap").exists():
        unavailable("dovecot-imapd is not installed")
    port = free_port()

    def settings(folder):
        (scripts := folder / "postsift").mkdir()
        (scripts / "report.sieve").write_text(deployed("dovecot/report.sieve"))
        (scripts / "tell").write_text(deployed("dovecot/tell", {7830: daemon.address("spamd")}))
        (scripts / "tell").chmod(0o755)
        moved = {"/etc/dovecot/postsift": scripts}
        return IMAP.format(port=port) + deployed("dovecot/96-postsift-learn.conf", moved)

    with dovecot("imap", [BOB], settings) as folder, imaplib.IMAP4("127.0.0.1", port) as client:
        sievec = [program("sievec"), "-c", folder / "conf", folder / "postsift/report.sieve"]
        subprocess.run(sievec, check=True)
        client.login(BOB, PASSWORD)
        for name in "Junk", *BINS:
            client.create(name)
        client.append("INBOX", None, None, campaign(1))
        yield client


def move(imap, source, target):
    imap.select(source)
    assert imap.uid("MOVE", "1:*", target)[0] == "OK"
    assert imap.select(target) == ("OK", [b"1"])


def test_moving_into_and_out_of_junk_teaches(site, imap):
    assert site.stored() == []
    move(imap, "INBOX", "Junk")
    assert site.stored() == [(BOB, "spam")]
    assert site.check(campaign(1, variant=2))["spam"]
    move(imap, "Junk", "INBOX")
    assert site.stored() == [(BOB, "ham")]
    imap.append("Junk", None, None, campaign(2))
    assert site.stored() == [(BOB, "ham"), (BOB, "spam")]


def test_emptying_junk_teaches_nothing(site, imap):
    for source, bin_ in zip(("INBOX", *BINS), BINS, strict=False):
        move(imap, source, "Junk")
        move(imap, "Junk", bin_)
        assert site.stored() == [(BOB, "spam")]


def test_mail_moves_while_postsift_is_down(site, imap, daemon):
    daemon.stop()
    wait_for(lambda: not is_listening(daemon.address("spamd")))
    move(imap, "INBOX", "Junk")
    assert site.stored() == []

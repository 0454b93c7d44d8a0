"""The set-ups of deploy/postfix/, with a real Postfix and the real command."""

import contextlib

import pytest

from servers.base import deployed, free_port, public_folder, wait_for
from servers.client import Client, send
from servers.mail import GTUBE, HAM, SPAM, message, padded, parsed
from servers.opendkim import opendkim, signed, verifies
from servers.postfix import STRANGER, postfix
from servers.postsift import as_command

SIZE_LIMIT = 400_000
SITE = f"""
virtual_alias_maps = inline:{{ {{team@example.org = team@example.org, carol@example.org}} }}
always_bcc = archive@example.org
message_size_limit = {SIZE_LIMIT}
"""


class Site:
    """A Postfix with aliases, always_bcc and another milter, and a postsift that can be stopped."""

    def __init__(self, mode, stack):
        self.mode = mode
        self.folder = stack.enter_context(public_folder())
        self.filter = stack.enter_context(contextlib.ExitStack())
        dkim, port, back = stack.enter_context(opendkim()), free_port(), free_port()
        self.toml, ports = None, {10025: port, 10026: back}
        if mode == "milter":
            main = deployed("postfix/milter.main.cf", {"= inet:": f"= inet:127.0.0.1:{dkim} inet:"})
            self.postfix = stack.enter_context(postfix(SITE + main.replace("10027", str(port))))
            self.flags = ["--milter", f"127.0.0.1:{port}"]
            return
        main = f"{SITE}smtpd_milters = inet:127.0.0.1:{dkim}\n"
        master = deployed(f"postfix/{mode}.master.cf", ports)
        self.postfix = stack.enter_context(postfix(main, master))
        self.flags = ["--smtp", f"127.0.0.1:{port}", "--relay", f"127.0.0.1:{back}"]
        if mode == "before-queue":
            self.toml, self.flags = deployed("postfix/before-queue.toml", ports | {9785: 0}), []

    def start(self, *flags):
        self.filter.close()
        command = as_command(self.folder, *self.flags, *flags, toml=self.toml)
        self.daemon = self.filter.enter_context(command)
        self.is_usual = not flags

    def stop(self):
        self.filter.close()
        self.is_usual = False

    def send(self, content, *envelope, **named):
        return send(self.postfix.port, content, *envelope, source=STRANGER, **named)

    def relayed(self, content, *envelope, **named):
        assert self.send(content, *envelope, **named).startswith("250"), self.postfix.log()
        [delivery] = self.postfix.drain()
        return delivery


@pytest.fixture(scope="module", params=["after-queue", "before-queue", "milter"])
def running_site(request):
    with contextlib.ExitStack() as stack:
        site = Site(request.param, stack)
        site.start()
        yield site


@pytest.fixture
def site(running_site):
    if not running_site.is_usual:
        running_site.start()
    return running_site


def only(*modes):
    return pytest.mark.parametrize("running_site", modes, indirect=True)


def test_ham_is_delivered_and_logged_with_its_real_client(site):
    arrived = parsed(site.relayed(HAM).content)
    assert arrived["X-Spam-Status"].startswith("No, score=")
    assert "X-Spam-Flag" not in arrived
    line = site.daemon.events("message")[-1]
    assert (line["id"], line["client"]) == (arrived["X-Spam-Id"], STRANGER)
    assert site.mode == "before-queue" or f"{line['queue_id']}: client=" in site.postfix.log()


def test_spam_is_tagged_and_forged_results_are_removed(site):
    forged = (
        "X-Spam-Flag: NO\r\nX-Spam-Status: No,\r\n score=-9\r\nx-spam-flag: no\r\nX-Spam-A: 1\r\n"
    )
    arrived = parsed(site.relayed(message(GTUBE, forged)).content)
    assert arrived.get_all("X-Spam-Flag") == ["YES"]
    assert arrived.get_all("X-Spam-Status") == ["Yes, score=1000.0 required=5.0 tests=GTUBE"]
    assert "X-Spam-A" not in arrived


def test_a_dkim_signature_survives(site):
    body = f".dot\r\n8-bit 发票 \r\n{'long ' * 1000}\r\n"
    content = signed(message(body, "Cc:no-space@example.org,\r\n\tfolded@example.org\r\n"))
    assert verifies(site.relayed(content).content)


def test_aliases_always_bcc_and_other_milters_act_once(site):
    delivery = site.relayed(HAM, recipients=["team@example.org"])
    recipients = sorted(recipient.split()[0] for recipient in delivery.recipients)
    assert recipients == [b"<archive@example.org>", b"<carol@example.org>", b"<team@example.org>"]
    arrived = parsed(delivery.content)
    assert len(arrived.get_all("Authentication-Results")) == 1
    assert len(arrived.get_all("X-Spam-Status")) == 1


def test_the_null_sender_smtputf8_and_dsn_get_through(site):
    with Client(site.postfix.port, source=STRANGER) as client:
        assert client.ask("MAIL FROM:<> SMTPUTF8 RET=HDRS ENVID=e1").startswith("250")
        assert client.ask("RCPT TO:<李四@example.org> NOTIFY=NEVER").startswith("250")
        client.ask("DATA")
        assert client.finish(HAM).startswith("250")
    [delivery] = site.postfix.drain()
    assert {b"<>", b"SMTPUTF8", b"RET=HDRS", b"ENVID=e1"} <= set(delivery.sender.split())
    [recipient] = [r for r in delivery.recipients if "李四".encode() in r]
    assert b"NOTIFY=NEVER" in recipient


def test_strangers_still_cannot_relay(site):
    assert "Relay access denied" in site.send(HAM, recipients=["someone@example.net"])


def test_mail_from_pickup_bypasses_the_filter(site):
    site.postfix.run("sendmail", "-f", "bob@example.org", "team@example.org", input=SPAM)
    delivery = site.postfix.take()
    assert b"X-Spam" not in delivery.content
    assert len(delivery.recipients) == 3
    assert not site.postfix.drain()


@only("after-queue", "before-queue")
def test_mail_from_submission_bypasses_the_filter(site):
    assert send(site.postfix.submission, SPAM, recipients=["team@example.org"]).startswith("250")
    [delivery] = site.postfix.drain()
    assert b"X-Spam" not in delivery.content
    assert len(delivery.recipients) == 3


@only("after-queue")
def test_our_headers_do_not_bounce_a_message_at_the_size_limit(site):
    size = SIZE_LIMIT
    while not site.send(padded(HAM, size)).startswith("250"):
        size -= 100
    [delivery] = site.postfix.drain()
    assert delivery.sender.startswith(b"<alice@example.com>")


@only("before-queue")
def test_milters_on_the_return_port_see_the_real_client(site):
    received = parsed(site.relayed(HAM).content).get_all("Received")
    assert [f"[{STRANGER}]" in value for value in received] == [True, True]


@only("before-queue", "milter")
def test_spam_is_rejected_in_the_session(site):
    site.start("--reject-at", "15")
    reply = site.send(SPAM)
    assert reply == f"550 5.7.1 Message refused as spam (reference {site.daemon.logged()['id']})"
    assert not site.postfix.drain()
    assert b"X-Spam-Flag: YES" in site.relayed(SPAM, recipients=["postmaster@example.org"]).content


@only("before-queue", "milter")
def test_senders_try_again_while_the_filter_is_down(site):
    site.stop()
    assert site.send(HAM).startswith("4")
    assert not site.postfix.drain()


@only("after-queue")
def test_mail_waits_in_the_queue_while_the_filter_is_down(site):
    site.stop()
    assert site.send(HAM).startswith("250")
    wait_for(lambda: [m for m in site.postfix.queue() if m["queue_name"] == "deferred"])
    assert not site.postfix.sink.delivered
    site.start()
    site.postfix.run("postqueue", "-f")
    assert b"X-Spam-Status: No" in site.postfix.take().content
    assert not site.postfix.drain()

"""The set-ups of deploy/postfix/, with a real Postfix and the real command."""

import contextlib
import os
import re
import signal
import subprocess

import pytest

from servers.base import ROOT, deployed, free_port, program, public_folder, wait_for
from servers.client import Client, send
from servers.containers import private_network
from servers.mail import GTUBE, HAM, SPAM, message, padded, parsed
from servers.opendkim import opendkim, signed, verifies
from servers.postfix import STRANGER, USERS_ONLY, postfix
from servers.postsift import as_command
from servers.sink import Sink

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
            moves = {"milters =": f"milters = inet:127.0.0.1:{dkim},", 10027: port}
            main = deployed("postfix/milter.main.cf", moves)
            self.postfix = stack.enter_context(postfix(SITE + main))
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


# Postfix's source address

OWN_ADDRESS = "192.0.2.10"
BOUND = {
    "bind_address": f"smtp_bind_address = {OWN_ADDRESS}\nlmtp_bind_address = {OWN_ADDRESS}\n",
    "inet_interfaces": f"inet_interfaces = {OWN_ADDRESS}\n",
}


@pytest.mark.parametrize("setting", BOUND)
@pytest.mark.parametrize("mode", ["after-queue", "before-queue", "milter"])
def test_postfix_may_send_from_another_address(stack, serve, mode, setting):
    stack.enter_context(private_network(OWN_ADDRESS))
    if mode == "milter":
        serve("milter", listen="127.0.0.1:10027")
        site = postfix(BOUND[setting] + deployed("postfix/milter.main.cf"))
    else:
        serve("smtp", listen="127.0.0.1:10025")
        site = postfix(BOUND[setting], deployed(f"postfix/{mode}.master.cf"))
    mta = stack.enter_context(site)
    assert send(mta.port, SPAM, source=STRANGER).startswith("250"), mta.log()
    assert parsed(mta.take().content)["X-Spam-Flag"] == "YES"


def test_postfix_may_send_from_another_ipv6_address(stack, serve):
    stack.enter_context(private_network(OWN_ADDRESS))
    command = [program("ip"), "address", "add", "2001:db8::10/128", "dev", "lo", "nodad"]
    subprocess.run(command, check=True)
    serve("smtp", listen="[::1]:10025")
    master = deployed("postfix/after-queue.master.cf", {"[127.0.0.1]:10025": "[::1]:10025"})
    main = "inet_protocols = all\nsmtp_bind_address6 = 2001:db8::10\n"
    mta = stack.enter_context(postfix(main, master))
    assert send(mta.port, SPAM, source=STRANGER).startswith("250")
    assert parsed(mta.take().content)["X-Spam-Flag"] == "YES"


@pytest.mark.parametrize("setting", BOUND)
def test_only_lmtp_to_postsift_leaves_from_loopback(stack, serve, setting):
    stack.enter_context(private_network(OWN_ADDRESS))
    store, other = (stack.enter_context(Sink(lmtp=True)) for _ in range(2))
    sources = []
    other.verify_request = lambda _, peer: sources.append(peer[0]) or True
    daemon = serve("lmtp", f'relay = "lmtp:{store.address}"', listen="127.0.0.1:10024")
    main = BOUND[setting] + deployed("postfix/lmtp.main.cf")
    main += "virtual_mailbox_domains = example.org\nrelay_domains = example.net\n"
    main += f"relay_transport = lmtp:inet:{other.address}\n"
    master = "smtp inet n - n - - smtpd\n" + deployed("postfix/lmtp.master.cf")
    mta = stack.enter_context(postfix(main, master))
    recipients = ["bob@example.org", "dana@example.net"]
    assert send(mta.port, SPAM, recipients=recipients, source=STRANGER).startswith("250")
    assert parsed(store.take(mta.log).content)["X-Spam-Flag"] == "YES"
    assert daemon.logged()["client"] == STRANGER
    assert b"X-Spam" not in other.take(mta.log).content
    assert sources == [OWN_ADDRESS]


# While the milter is down


def send_as_user(mta, content):
    with Client(mta.submission) as client:
        assert client.ask("XCLIENT ADDR=192.0.2.7 LOGIN=bob").startswith("220")
        client.ask("EHLO client.example.com")
        return client.send(content, "bob@example.org", ["dana@example.net"])


def with_logins(main):
    """Postfix honours a login only if it offers SASL, which needs a mechanism."""
    sasl = "smtpd_sasl_auth_enable = yes\nsmtpd_sasl_security_options =\n"
    return postfix(sasl + main, submission_options=USERS_ONLY)


@pytest.mark.parametrize("page", ["README.md", "README.zh.md"])
def test_the_readme_has_the_lines_that_are_tested(page):
    lines = re.findall(r"(?m)^    (\w+ = .*)$", (ROOT / page).read_text())
    assert lines == re.findall(r"(?m)^\w.*", deployed("postfix/milter.main.cf"))


@pytest.mark.parametrize("site_default", ["tempfail", "accept", "reject"])
def test_users_can_send_and_strangers_wait_while_the_milter_is_down(site_default):
    main = deployed("postfix/milter.main.cf", {10027: free_port()})
    with with_logins(f"milter_default_action = {site_default}\n{main}") as mta:
        assert send(mta.port, HAM, source=STRANGER).startswith("4")
        assert send(mta.submission, HAM, source=STRANGER).startswith("554")
        assert send_as_user(mta, HAM).startswith("250"), mta.log()
        assert len(mta.drain()) == 1


def test_a_stranger_waits_if_the_milter_ends_during_the_message(stack, tmp_path):
    daemon = stack.enter_context(as_command(tmp_path, "--milter", "127.0.0.1:0", "--workers", 1))
    main = deployed("postfix/milter.main.cf", {10027: daemon.address("milter")})
    with postfix(main) as mta, Client(mta.port, source=STRANGER) as client:
        assert client.begin().startswith("354")
        [worker] = wait_for(daemon.workers)
        os.kill(worker, signal.SIGKILL)
        assert client.finish(HAM).startswith("4")
        assert not mta.drain()


@pytest.mark.parametrize(("site_default", "code"), [("accept", "250"), ("tempfail", "451")])
def test_another_milter_keeps_its_own_default_action(serve, site_default, code):
    moves = {"milters =": f"milters = inet:127.0.0.1:{free_port()},", 10027: serve("milter").port}
    main = f"milter_default_action = {site_default}\n" + deployed("postfix/milter.main.cf", moves)
    with with_logins(main) as mta:
        assert send(mta.port, HAM, source=STRANGER).startswith(code)
        assert send_as_user(mta, HAM).startswith(code)


def test_a_reply_to_mail_from_the_submission_port_gets_the_credit(stack, tmp_path):
    flags = ["--milter", f"127.0.0.1:{free_port()}", "--state", tmp_path / "state", "--workers", 1]
    main = deployed("postfix/milter.main.cf", {"127.0.0.1:10027": flags[1]})
    mta = stack.enter_context(with_logins(main))
    with as_command(tmp_path, *flags):
        assert send_as_user(mta, HAM).startswith("250")
    with as_command(tmp_path, *flags) as daemon:
        for cited in ("<1@example.com>", "<2@example.com>"):
            reply = message(headers=f"In-Reply-To: {cited}\r\n", sender="dana@example.net")
            assert send(mta.port, reply, source=STRANGER).startswith("250")
        credited, plain = (float(daemon.logged(count=n)["score"]) for n in (1, 2))
    assert credited - plain == pytest.approx(-5, abs=0.11)


# An IPv6 client of the sidecar, before a Postfix that is IPv4 only


def send_from_ipv6(serve, relay, passing):
    keys = f'relay = "127.0.0.1:{relay}"\npass_client = "{passing}"\nproxy_protocol = true\n'
    daemon = serve("smtp", keys + 'network_facing = true\ndomains = ["example.org", "example.net"]')
    with Client(daemon.port, preamble=b"PROXY TCP6 2001:db8::7 2001:db8::10 4000 25\r\n") as client:
        client.ask("MAIL FROM:<alice@example.com>")
        relayed = client.ask("RCPT TO:<victim@example.net>")
        client.ask("RSET")
        return daemon, relayed, client.send(HAM)


@pytest.mark.parametrize(("passing", "port"), [("proxy", 10028), ("xclient", 10029)])
def test_an_ipv6_client_of_the_sidecar_gets_through_as_a_stranger(stack, serve, passing, port):
    """The client is on the MTA's own subnet, which this main.cf would trust."""
    stack.enter_context(private_network(OWN_ADDRESS))
    command = [program("ip"), "address", "add", "2001:db8::10/64", "dev", "lo", "nodad"]
    subprocess.run(command, check=True)
    mta = stack.enter_context(postfix("mynetworks_style = subnet\n", deployed("sidecar/master.cf")))
    mta.run("postconf", "-X", "mynetworks", "inet_interfaces")
    _, relayed, reply = send_from_ipv6(serve, port, passing)
    assert "Relay access denied" in relayed
    assert reply.startswith("250"), mta.log()
    assert "(unknown [IPv6:2001:db8::7])" in parsed(mta.take().content)["Received"]


@pytest.mark.parametrize(("passing", "port"), [("proxy", 10028), ("xclient", 10029)])
def test_the_log_says_why_an_ipv6_client_is_deferred(serve, passing, port):
    ports = {10028: free_port(), 10029: free_port()}
    with postfix(master=deployed("sidecar/master.cf", ports | {"=all": "=ipv4"})) as mta:
        daemon, _, reply = send_from_ipv6(serve, ports[port], passing)
        assert reply.startswith("451")
        assert not mta.drain()
    assert "an IPv6 client, which Postfix takes only with inet_protocols=all" in daemon.log()

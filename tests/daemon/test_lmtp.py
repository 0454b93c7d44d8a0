"""LMTP in and out, before a scripted next hop and before a real Dovecot."""

import pytest

from servers.base import deployed, wait_for
from servers.client import Client, send
from servers.dovecot import dovecot as private_dovecot
from servers.mail import HAM, SPAM, TOO_DEEP, padded, parsed
from servers.postfix import STRANGER, postfix
from servers.postsift import in_thread, load
from servers.sink import HANG_UP, STALL, Sink

THREE = ["a@example.org", "b@example.org", "c@example.org"]
QUEUED = "250 2.0.0 Queued as 42"
DEFERRED = "451 4.4.1 Next hop unavailable, try again later"


def deliver(port, content=HAM, recipients=THREE):
    """Return the replies to the dot, having checked that there are no more of them."""
    with Client(port, hello="LHLO") as client:
        client.ask("MAIL FROM:<alice@example.com>")
        taken = [r for r in recipients if client.ask(f"RCPT TO:<{r}>").startswith("250")]
        client.ask("DATA")
        replies = [client.finish(content), *(client.reply() for _ in taken[1:])]
        assert client.ask("QUIT").startswith("221")
    return replies


@pytest.fixture
def store(stack):
    return stack.enter_context(Sink(lmtp=True))


@pytest.fixture
def lmtp(serve, store):
    return lambda **more: serve("lmtp", f'relay = "lmtp:{store.address}"', **more)


def test_each_accepted_recipient_gets_its_own_reply(lmtp, store):
    store.script |= {"RCPT TO:<gone": "550 Unknown", ".<b@": "452 Full", ".<c@": "550 Closed"}
    daemon = lmtp()
    replies = deliver(daemon.port, recipients=["gone@example.org", *THREE])
    assert replies == [QUEUED, "452 Full", "550 Closed"]
    assert store.commands[0] == b"LHLO filter.example.org"
    assert daemon.logged()["reply"] == f"{QUEUED}; 452 Full; 550 Closed"


@pytest.mark.parametrize("fault", [HANG_UP, STALL], ids=["hangs up", "stalls"])
def test_a_failure_half_way_defers_only_the_rest(lmtp, store, fault):
    store.script[".<b@"] = fault
    assert deliver(lmtp(limits="next_hop_seconds = 0.5").port) == [QUEUED, DEFERRED, DEFERRED]


def test_a_refusal_of_the_whole_message_is_repeated(lmtp, store):
    store.script["DATA"] = "451 Not now"
    port = lmtp(limits="message_bytes = 1000").port
    assert deliver(port) == ["451 Not now"] * 3
    assert [reply[:3] for reply in deliver(port, padded(HAM, 1001))] == ["552"] * 3


def test_an_smtp_next_hops_one_reply_goes_to_every_recipient(serve, sink):
    assert deliver(serve("lmtp", f'relay = "{sink.address}"').port) == [QUEUED] * 3
    assert len(sink.delivered) == 1


def test_nothing_is_refused_for_its_content(lmtp, store):
    assert deliver(lmtp().port, TOO_DEEP) == [QUEUED] * 3
    assert parsed(store.take().content)["X-Spam-Flag"] == "YES"


def test_smtp_greetings_are_refused(lmtp):
    with Client(lmtp().port, hello="EHLO") as client:
        assert client.offers.startswith("500")
        assert client.ask("HELO a").startswith("500")


@pytest.fixture
def dovecot(stack):
    """Return postsift's port, and a function that lists a folder of a user."""

    def sieve(folder):
        (folder / "home/junk.sieve").write_text(deployed("dovecot/junk.sieve"))
        return deployed("dovecot/95-postsift.conf", {"/etc/dovecot/junk": f"{folder}/home/junk"})

    folder = stack.enter_context(private_dovecot("lmtp", THREE, sieve))
    wait_for((folder / "run/lmtp").exists, (folder / "log").read_text)
    toml = deployed("dovecot/postsift.toml", {10024: 0, "/run/dovecot": folder / "run"})
    daemon = stack.enter_context(in_thread(load(folder, toml)))

    def mailbox(user, name=""):
        return [path.read_bytes() for path in folder.glob(f"home/{user}/mail/{name}/new/*")]

    return daemon, mailbox


def test_dovecots_sieve_files_spam_in_junk(dovecot):
    daemon, mailbox = dovecot
    port = daemon.address("lmtp")
    replies = deliver(port, SPAM, [THREE[0], "nobody@example.org", THREE[1]])
    assert [reply.split()[2] for reply in replies] == ["<a@example.org>", "<b@example.org>"]
    assert deliver(port, b"X-Spam-Flag: YES\r\n" + HAM, THREE[:1])[0].startswith("250")
    assert [len(mailbox(user, "Junk")) for user in THREE] == [1, 1, 0]
    assert [len(mailbox(user)) for user in THREE] == [1, 0, 0]
    assert b"GTUBE" in mailbox(THREE[0], "Junk")[0]


def test_postfix_delivers_through_postsift_to_dovecot(dovecot):
    daemon, mailbox = dovecot
    main = deployed("postfix/lmtp.main.cf", {10024: daemon.address("lmtp")})
    with postfix(f"relay_domains =\nvirtual_mailbox_domains = example.org\n{main}") as mta:
        assert send(mta.port, SPAM, recipients=THREE, source=STRANGER).startswith("250")
        assert not mta.drain()
    assert [len(mailbox(user, "Junk")) for user in THREE] == [1, 1, 1]
    assert daemon.logged()["client"] == STRANGER

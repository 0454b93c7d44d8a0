"""TELL, corrections in a running daemon, the history behind `why`, and the reply credit."""

import contextlib
import re
import resource
import sqlite3
import subprocess

import pytest

from compose import plain
from lessons import WORK, campaign, newsletter
from postsift.symbols import Symbol
from servers.base import program, public_folder, wait_for
from servers.client import Client, connect, read_to_end, send
from servers.postfix import postfix
from servers.postsift import as_command, in_thread, load
from servers.sink import Sink
from servers.spamd import exchange, request

MISSED = campaign(1)
AS_SPAM = "Message-class: spam\r\nSet: local\r\nUser: bob\r\n"
ANYWHERE = "127.0.0.1:0"
TEACHING = "--spamd", ANYWHERE, "--tell-peers", "127.0.0.1"


@pytest.fixture
def serve(site, shipped):
    return lambda toml="", *flags: in_thread(
        load(site.folder, toml, ["--state", site.state, *(flags or TEACHING)]), shipped
    )


def tell(daemon, headers=AS_SPAM, raw=MISSED, **options):
    return exchange(daemon.address("spamd"), request("TELL", raw, headers), **options)


def score(daemon, raw):
    reply = exchange(daemon.address("spamd"), request("CHECK", raw, "User: bob\r\n"))
    return float(re.search(rb"; (\S+) /", reply)[1])


def test_tell_says_what_it_did(site, serve):
    ok = b"SPAMD/1.1 0 EX_OK\r\n%s\r\n"
    with serve() as daemon:
        assert [tell(daemon), tell(daemon)] == [ok % b"DidSet: local\r\n", ok % b""]
        assert site.stored() == [("bob", "spam")]
        assert daemon.logged("learned")["user"] == "bob"
        forgotten = [tell(daemon, "Remove: local\r\n") for _ in range(2)]
    assert forgotten == [ok % b"DidRemove: local\r\n", ok % b""]


@pytest.mark.parametrize(
    ("peers", "headers", "raw", "code"),
    [
        ('["127.0.0.2"]', AS_SPAM, MISSED, b"77"),
        ("[]", AS_SPAM, MISSED, b"77"),
        ('["127.0.0.1"]', "Set: local\r\nMessage-class: forget\r\n", MISSED, b"76"),
        ('["127.0.0.1"]', AS_SPAM + "Remove: local\r\n", MISSED, b"76"),
        ('["127.0.0.1"]', AS_SPAM, b"\r\n", b"65"),
    ],
    ids=range(5),
)
def test_tell_is_refused(site, serve, peers, headers, raw, code):
    toml = f"[[spamd]]\ntell_peers = {peers}"
    with serve(toml, "--spamd", ANYWHERE) as daemon:
        assert tell(daemon, headers, raw).split()[1] == code
    assert site.stored() == []


def test_by_default_nobody_may_teach_over_tcp(site, serve):
    with serve("", "--spamd", ANYWHERE) as daemon:
        assert tell(daemon).split()[1] == b"77"
        spamc = [program("spamc"), "-d", "127.0.0.1", "-p", str(daemon.address("spamd"))]
        # spamc does not pass the code on, as the manual says.
        assert subprocess.run([*spamc, "-L", "spam"], input=MISSED).returncode == 74
        assert "tell_peers" in daemon.logged("error")["detail"]
    assert site.stored() == []


@pytest.mark.parametrize(
    ("folder_mode", "socket_mode", "keys", "code"),
    [
        (0o755, 0o660, "", b"0"),
        (0o750, 0o666, "", b"0"),
        (0o755, 0o666, "", b"77"),
        (0o755, 0o666, 'tell_peers = "127.0.0.1"', b"0"),
        (0o755, 0o666, 'tell_peers = "192.0.2.1"', b"77"),
        (0o755, 0o660, "tell_peers = []", b"77"),
    ],
)
def test_a_unix_sockets_permissions_say_who_may_teach(serve, folder_mode, socket_mode, keys, code):
    with (
        public_folder() as folder,
        serve(f"[[spamd]]\n{keys}", "--spamd", f"unix:{folder}/spamd") as daemon,
    ):
        folder.chmod(folder_mode)
        (folder / "spamd").chmod(socket_mode)
        assert tell(daemon).split()[1] == code


def test_tell_logs_why_it_refused_an_inline_forward(site, serve):
    with serve() as daemon:
        reply = tell(daemon, raw=WORK.replace(b"Re:", b"Fwd:"))
        assert reply.startswith(b"SPAMD/1.0 65 Cannot be learned: it is an inline forward")
        assert "inline forward" in daemon.logged("not_learned")["reason"]


def test_spamc_teaches(site, serve):
    with serve() as daemon:
        spamc = [program("spamc"), "-d", "127.0.0.1", "-p", str(daemon.address("spamd")), "-u", "b"]
        for label, stored in ("spam", [("b", "spam")]), ("ham", [("b", "ham")]), ("forget", []):
            assert b"successfully" in subprocess.check_output([*spamc, "-L", label], input=MISSED)
            assert site.stored() == stored


def test_every_worker_follows_the_corrections(site):
    with as_command(site.folder, *TEACHING, "--state", site.state, "--workers", 2) as daemon:
        before = score(daemon, MISSED)
        tell(daemon)
        daemon.logged("reloaded")
        assert min(score(daemon, MISSED) for _ in range(20)) >= 5 > before
        site.learn("forget", MISSED)
        wait_for(lambda: {score(daemon, MISSED) for _ in range(20)} == {before})


def test_damaged_state_does_not_stop_mail(site):
    site.state.mkdir()
    for name in "corrections", "history", "sent":
        (site.state / f"{name}.db").write_bytes(b"junk" * 1000)
    with as_command(site.folder, *TEACHING, "--state", site.state) as daemon:
        assert score(daemon, b"In-Reply-To: <1@example.org>\r\n" + WORK) < 5
        assert tell(daemon).split()[1] == b"74"
        assert daemon.logged("error")["kind"] == "state"


def test_state_that_cannot_be_written_does_not_stop_mail_or_what_was_learned(site):
    site.learn("spam", MISSED)

    def limit():  # enough for the log, and too little for SQLite
        resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000))

    flags = *TEACHING, "--state", site.state, "--workers", 1
    with as_command(site.folder, *flags, preexec_fn=limit) as daemon:
        assert tell(daemon, raw=WORK).split()[1] == b"74"
        assert score(daemon, WORK) < 5 <= score(daemon, MISSED)
        wait_for(lambda: "history.db" in daemon.log(), daemon.log)
    assert site.stored()[0][1] == "spam"


def test_a_locked_store_holds_up_only_tell(site, serve):
    site.learn("ham", WORK)
    with (
        serve() as daemon,
        contextlib.closing(sqlite3.connect(site.state / "corrections.db")) as db,
    ):
        db.execute("BEGIN IMMEDIATE")
        with connect(daemon.address("spamd")) as waiting:
            waiting.sendall(request("TELL", MISSED, AS_SPAM))
            assert score(daemon, WORK + b"x" * 200_000) < 5
            db.rollback()
            assert b"DidSet" in read_to_end(waiting)


@pytest.fixture
def proxy(serve):
    @contextlib.contextmanager
    def start(toml=""):
        with Sink() as sink:
            flags = "--smtp", ANYWHERE, "--relay", f"127.0.0.1:{sink.port}", "--before-queue"
            with serve(toml, *flags) as daemon:
                yield daemon.address("smtp"), sink

    return start


def test_why_finds_a_refusal_and_keeps_none_of_its_words(site, proxy):
    with proxy("[policy]\nreject_at = 5.0") as (port, _):
        reply = send(port, newsletter("tent", 40) + b"\r\n", recipients=["Carol+x@example.org"])
        send(port, WORK + b"\r\n")
    reference = re.search(r"reference (\w+)", reply)[1]
    (record,) = site.records("why", "--json", reference.lower())
    assert (record["outcome"], record["author"]) == ("reject", "deals@larkmoor.example")
    assert sum(record["points"].values()) == pytest.approx(record["score"], abs=0.03)
    shown = site.say("why", reference)
    for words in "refused by postsift", "reaches reject_at = 5.0", "link: elsewhere, under .top":
        assert words in shown
    for search in ("--from", "LARKMOOR.example"), ("--to", "carol@example.org", "--since", "1h"):
        assert site.records("why", "--json", *search) == [record]
    assert len(site.records("why", "--json", "--since", "1h")) == 2
    assert site.run("why", "--since", "2999-01-01")[0] == site.run("why", reference[:-1])[0] == 1
    assert not re.search(rb"(?i)congratulations|claim|rebased", site.on_disk())
    assert {path.stat().st_mode & 0o777 for path in site.state.iterdir()} == {0o600}


def test_why_names_the_cause_of_a_refusal_before_the_scan(site, proxy):
    with proxy('limits.message_bytes = 1000\n[[smtp]]\ndomains = "example.org"') as (port, _):
        replies = send(port, WORK + b"x" * 1000 + b"\r\n"), send(port, b"", recipients=["a@b.test"])
    for reply, cause in zip(replies, ("message_bytes", "does not relay"), strict=True):
        assert cause in site.say("why", re.search(r"reference (\w+)", reply)[1])


def test_why_knows_postfixs_queue_id_and_our_header(site, serve):
    with serve("", "--milter", ANYWHERE) as daemon:
        with postfix(f"smtpd_milters = inet:127.0.0.1:{daemon.address('milter')}") as mta:
            queue_id = send(mta.port, WORK + b"\r\n").split()[-1]
        reference = daemon.logged()["id"]
    assert [r["id"] for r in site.records("why", "--json", queue_id + ":")] == [reference]


def test_the_history_can_be_turned_off_which_erases_it(site, serve):
    for toml, status in ("history_days = 0", 2), ("", 0), ("history_days = 0", 1):
        with serve(toml) as daemon:
            score(daemon, WORK)
        assert site.run("why", "--since", "1h")[0] == status


def answer(author, cited="<question@example.org>"):
    return plain("Yes, that suits me.", f"From: {author}", f"References: <0@x>\r\n {cited}")


@pytest.mark.parametrize(
    ("toml", "login", "credit"),
    [("", "bob", Symbol.REPLY.points), ("", "", 0), ("reply_days = 0", "bob", 0)],
)
def test_only_the_recipients_reply_to_our_own_mail_gets_the_credit(
    site, serve, shipped, toml, login, credit
):
    question = b"Message-ID: <question@example.org>\r\n" + WORK + b"\r\n"
    with serve(toml, "--milter", ANYWHERE) as daemon:
        main = f"smtpd_milters = inet:127.0.0.1:{daemon.address('milter')}\n"
        main += "smtpd_authorized_xclient_hosts = 127.0.0.1"
        with postfix(main) as mta, Client(mta.port) as client:
            if login:
                assert client.ask(f"XCLIENT LOGIN={login}").startswith("220")
                client.ask("EHLO client.example")
            assert client.send(question, recipients=["dana@example.org"]).startswith("250")
    replies = (
        answer("Dana+x@Example.org"),
        answer("eve@example.org"),
        answer("dana@example.org", ""),
    )
    with serve(toml) as daemon:
        gains = [score(daemon, raw) - shipped.classify(raw) for raw in replies]
        report = exchange(daemon.address("spamd"), request("REPORT", replies[0]))
    points = sum(map(float, re.findall(rb"(?m)^ *([+-]\d+\.\d\d)  ", report)))
    assert points == pytest.approx(shipped.classify(replies[0]) + credit, abs=0.1)
    assert gains == pytest.approx([credit, 0, 0], abs=0.06)
    assert b"question" not in site.on_disk()
    (record,) = site.records("explain", "--json", site.file(replies[0]))
    assert sum(f["weight"] for f in record["features"]) == pytest.approx(record["score"])
    assert record["score"] == pytest.approx(shipped.classify(replies[0]) + credit)

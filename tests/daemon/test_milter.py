"""The milter, with a hand-written MTA, miltertest, and a real Postfix and OpenDKIM."""

import subprocess

import pytest

from servers.base import deployed, free_port, program, public_folder, wait_for
from servers.client import Client, connect, read_to_end, send
from servers.mail import CRASH, GTUBE, HAM, SPAM, TOO_DEEP, message, padded, parsed, scoring
from servers.milter import Mta, client, options, packet, transaction
from servers.opendkim import opendkim, signed
from servers.postfix import STRANGER, postfix
from servers.postsift import in_thread, load

FORGED = "X-Spam-Flag: NO\r\nX-Spam: No\r\nX-Spammer: kept\r\nx-spam-flag: NO\r\n"
FLAG = b"i\0\0\0\0X-Spam-Flag\0 YES\0"


def test_negotiation_asks_only_for_what_is_offered(serve):
    port = serve("milter").port
    with Mta(port, version=7) as mta:
        assert mta.agreed == b"O\0\0\0\6\0\0\0\x31\0\x1f\xf0\x80"
    with Mta(port, version=2, actions=0x0F, flags=0x7F) as mta:
        assert mta.agreed == b"O\0\0\0\2\0\0\0\1\0\0\0\0"


def test_forged_fields_go_last_first_and_then_ours_are_inserted(serve):
    daemon = serve("milter")
    with Mta(daemon.port) as mta:
        mta.send(client("192.0.2.7"), *transaction(scoring(7.26, headers=FORGED)))
        mta.send(packet(b"D", b"Ei\x004ABC\0"))
        replies = mta.end()
    line = daemon.logged()
    assert replies == [
        b"m\0\0\0\2x-spam-flag\0\0",
        b"m\0\0\0\1X-Spam\0\0",
        b"m\0\0\0\1X-Spam-Flag\0\0",
        b"i\0\0\0\0X-Spam-Id\0 %s\0" % line["id"].encode(),
        b"i\0\0\0\0X-Spam-Level\0 *******\0",
        b"i\0\0\0\0X-Spam-Status\0 Yes, score=7.3 required=5.0 tests=POSTSIFT_SCORE\0",
        b"i\0\0\0\0X-Spam\0 Yes\0",
        FLAG,
        b"c",
    ]
    assert (line["client"], line["queue_id"], line["action"]) == ("192.0.2.7", "4ABC", "tag")


def test_messages_that_are_sent_ahead_are_answered_in_order(serve):
    scores = [1, 7] * 200
    with Mta(serve("milter").port) as mta:
        mta.send(*[p for score in scores for p in (*transaction(scoring(score)), packet(b"E"))])
        assert [FLAG in mta.replies() for _ in scores] == [score == 7 for score in scores]
        assert FLAG in mta.filter(SPAM)


def test_an_mta_with_fewer_flags_gets_one_reply_per_event(serve):
    daemon = serve("milter", policy="reject_at = 10\nquarantine = true")
    with Mta(daemon.port, version=2, actions=0x1, flags=0) as mta:
        events = [client("192.0.2.7"), packet(b"H", b"a\0"), packet(b"U", b"X\0"), packet(b"T")]
        for event in events + transaction(message(GTUBE, FORGED), space=False):
            mta.send(packet(b"D", b"Cj\0mx\0"), event)
            assert mta.read() == b"c"
        replies = mta.end()
    assert [reply[:1] for reply in replies] == [b"i"] * 5 + [b"c"]
    assert b"i\0\0\0\0X-Spam-Flag\0YES\0" in replies
    assert daemon.logged()["error"] == "the MTA does not let milters remove headers"


def test_an_mta_that_allows_no_edits_gets_none(serve):
    daemon = serve("milter")
    with Mta(daemon.port, actions=0) as mta:
        assert mta.filter(SPAM) == [b"c"]
    assert daemon.logged()["error"] == "the MTA does not let milters add headers"


def test_messages_aborts_and_clients_on_one_connection_do_not_mix(serve):
    daemon = serve("milter", policy='deny = ["192.0.2.7"]')
    login = packet(b"D", b"M{auth_authen}\0bob\0")
    with Mta(daemon.port) as mta:
        mta.send(login, *transaction(message(GTUBE, FORGED)), packet(b"A"), packet(b"A"))
        assert len(mta.filter(HAM)) == 4
        mta.send(login)
        assert mta.filter(message(GTUBE, FORGED)) == [b"c"]
        assert FLAG in mta.filter(SPAM)
        mta.send(packet(b"K"), client("192.0.2.7"))
        assert mta.filter(HAM)[0].startswith(b"y550 5.7.1 Message refused as spam (reference ")
        mta.send(packet(b"A"))
        assert mta.filter(HAM)[0].startswith(b"y550")
        mta.send(packet(b"K"))
        assert mta.filter(HAM)[-1] == b"c"
        mta.send(packet(b"Q"))
        assert mta.read() == b""
    actions = [line["action"] for line in daemon.events("message")]
    assert actions == ["accept", "skip", "tag", "reject", "reject", "accept"]


def test_the_end_may_carry_body_and_the_next_message_may_follow_at_once(serve):
    with Mta(serve("milter").port) as mta:
        large = transaction(padded(message(headers=f"X-Long: {'x' * 100_000}\r\n"), 900_000))
        mta.send(*large, packet(b"E", GTUBE.encode()), *transaction(HAM), packet(b"E"))
        assert [FLAG in mta.replies(), FLAG in mta.replies()] == [True, False]


def test_by_default_mail_past_a_limit_is_tagged(serve):
    with Mta(serve("milter", limits="message_bytes = 1000").port) as mta:
        for replies in map(mta.filter, (TOO_DEEP, padded(HAM, 1001))):
            assert (FLAG in replies, replies[-1]) == (True, b"c")


def test_a_failed_scan_passes_and_a_limit_refuses(serve):
    with Mta(serve("milter", "", "reject_at = 10", "message_bytes = 1000").port) as mta:
        assert mta.filter(CRASH)[1:] == [
            b"i\0\0\0\0X-Spam-Status\0 Unscanned, reason=error\0",
            b"c",
        ]
        assert mta.filter(TOO_DEEP)[0].startswith(b"y550 5.6.0 Message refused: more than 100 ")
        assert mta.filter(padded(HAM, 1000))[-1] == b"c"
        assert b"larger than 1000 bytes" in mta.filter(padded(HAM, 1001))[0]
        assert FLAG in mta.filter(padded(HAM, 1001), recipients=["abuse@example.org"])


def test_an_unwritable_spool_defers_mail(serve, monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "missing"))
    with Mta(serve("milter").port) as mta:
        assert mta.filter(padded(HAM, 400_000))[0].startswith(b"y452 4.3.1")
        assert mta.filter(HAM)[-1] == b"c"


@pytest.mark.parametrize(
    "wire",
    [b"EHLO client\r\n", b"\0\0\0\0", packet(b"E"), packet(b"O", b"\0"), options(version=1)],
)
def test_what_is_not_the_protocol_ends_the_connection(serve, wire):
    daemon = serve("milter")
    with connect(daemon.port) as sock:
        sock.sendall(wire)
        assert read_to_end(sock) == b""
    assert daemon.logged("error")["kind"] == "protocol"


def test_strangers_and_silent_peers_are_dropped(serve):
    daemon = serve("milter", 'peers = ["127.0.0.1"]', limits="milter_idle_seconds = 0.1")
    with connect(daemon.port, STRANGER) as sock:
        assert read_to_end(sock) == b""
    with Mta(daemon.port) as mta:
        assert mta.read() == b""
    assert [line["kind"] for line in daemon.events("error")] == ["peer", "timeout"]


MILTERTEST = """
local function must(failure) if failure then error(failure) end end
local conn = mt.connect(socket)
must(mt.negotiate(conn, tonumber(version), nil, nil))
must(mt.conninfo(conn, "client.example.com", "192.0.2.7"))
must(mt.helo(conn, "client.example.com"))
local function start(body)
  must(mt.mailfrom(conn, "<alice@example.com>"))
  must(mt.rcptto(conn, "<bob@example.org>"))
  must(mt.header(conn, "Subject", "Hello"))
  must(mt.header(conn, "X-Spam-Status", "No"))
  must(mt.eoh(conn))
  must(mt.bodystring(conn, body .. "\\r\\n"))
end
start("points=99")
must(mt.abort(conn))
for _, points in ipairs({1, 7, 99}) do
  start("points=" .. points)
  must(mt.eom(conn))
  mt.echo(table.concat({
    string.char(mt.getreply(conn)),
    tostring(mt.eom_check(conn, MT_HDRDELETE, "X-Spam-Status")),
    mt.getheader(conn, "X-Spam-Status", 0) or "",
  }, "|"))
end
mt.disconnect(conn)
"""


@pytest.mark.parametrize("version", [2, 6])
def test_miltertest(serve, stack, version):
    command, folder = program("miltertest"), stack.enter_context(public_folder())
    serve("milter", policy="reject_at = 10", listen=f"unix:{folder}/milter")
    (folder / "test.lua").write_text(MILTERTEST)
    defines = ["-D", f"socket=unix:{folder}/milter", "-D", f"version={version}"]
    output = subprocess.check_output([command, *defines, "-s", folder / "test.lua"], text=True)
    assert output.replace("| ", "|").splitlines() == [
        "c|true|No, score=1.0 required=5.0 tests=POSTSIFT_SCORE",
        "c|true|Yes, score=7.0 required=5.0 tests=POSTSIFT_SCORE",
        "y|false|",
    ]


@pytest.fixture(scope="module")
def mta():
    """Postfix with OpenDKIM and then postsift, as deploy/opendkim/ has it."""
    port = free_port()
    with opendkim() as verifier:
        main = deployed("opendkim/main.cf", {8891: verifier, 10027: port})
        old = free_port()
        master = (
            "smtp inet n - n - - smtpd -o smtpd_authorized_xclient_hosts=127.0.0.0/8\n"
            f"127.0.0.1:{old} inet n - n - - smtpd -o milter_protocol=2\n"
        )
        with postfix(main + "smtpd_sasl_auth_enable = no\n", master) as instance:
            instance.milter, instance.old_protocol = port, old
            yield instance


@pytest.fixture
def milter(mta, stack, tmp_path):
    def start(policy=""):
        moves = {10027: mta.milter, "[policy]": f"[policy]\n{policy}"}
        settings = load(tmp_path, deployed("opendkim/postsift.toml", moves))
        return stack.enter_context(in_thread(settings))

    return start


def through(mta, content, port=None):
    assert send(port or mta.port, content, source=STRANGER).startswith("250"), mta.log()
    [delivery] = mta.drain()
    return parsed(delivery.content)


def test_postfix_sends_many_messages_and_aborts_in_one_session(mta, milter):
    milter("reject_at = 10")
    with Client(mta.port, source=STRANGER) as session:
        session.ask("MAIL FROM:<alice@example.com>")
        session.ask("RCPT TO:<postmaster@example.org>")
        session.ask("RSET")
        contents = [SPAM, scoring(6), padded(HAM, 3_000_000)]
        assert [session.send(content)[:3] for content in contents] == ["550", "250", "250"]
    assert sorted(b"X-Spam-Flag: YES" in d.content for d in mta.drain()) == [False, True]


def test_postfix_speaking_version_2(mta, milter):
    milter()
    arrived = through(mta, message(GTUBE, FORGED), mta.old_protocol)
    assert (arrived.get_all("X-Spam-Flag"), arrived["X-Spammer"]) == (["YES"], "kept")


def test_postfix_holds_quarantined_mail_until_it_is_released(mta, milter):
    daemon = milter("reject_at = 10\nquarantine = true")
    assert send(mta.port, SPAM, source=STRANGER).startswith("250")
    [held] = wait_for(lambda: [m for m in mta.queue() if m["queue_name"] == "hold"], mta.log)
    assert (daemon.logged()["action"], daemon.logged()["queue_id"]) == (
        "quarantine",
        held["queue_id"],
    )
    mta.run("postsuper", "-H", held["queue_id"])
    mta.run("postqueue", "-f")
    assert parsed(mta.take().content)["X-Spam-Flag"] == "YES"
    mta.drain()


def test_postfix_applies_the_subject_prefix(mta, milter):
    milter('subject_prefix = "[垃圾]"')
    subject = "=?gb2312?B?t6LGsQ==?=\r\n =?utf-8?Q?_100%?="
    assert through(mta, message(GTUBE, subject=subject))["Subject"] == "[垃圾] 发票 100%"


def test_postfix_in_trial_mode_keeps_the_other_filters_headers(mta, milter):
    milter("trial = true\nreject_at = 10")
    arrived = through(mta, message(GTUBE, "X-Spam-Flag: NO\r\nX-Postsift: No\r\n"))
    assert arrived.get_all("X-Spam-Flag") == ["NO"]
    assert [value[:17] for value in arrived.get_all("X-Postsift")] == ["Yes, score=1000.0"]


def test_postfix_names_a_logged_in_user_whose_mail_is_skipped(mta, milter):
    daemon = milter("reject_at = 10")
    with Client(mta.port, source=STRANGER) as session:
        assert session.ask("XCLIENT LOGIN=bob").startswith("220")
        session.ask("EHLO laptop.example.org")
        assert session.send(SPAM).startswith("250")
    assert b"X-Spam" not in mta.drain()[0].content
    assert daemon.logged()["reason"] == "authenticated"


def bill(headers=""):
    return message(GTUBE, headers, sender="Billing <billing@example.com>")


def test_an_allowed_sender_needs_opendkims_aligned_pass(mta, milter):
    milter()
    assert through(mta, signed(bill()))["X-Spam-Status"].endswith("tests=POSTSIFT_ALLOWED")
    claim = "Authentication-Results: mx.example.org; %s\r\n"
    smuggled = b"x=3B=20dkim=3Dpass=20header.d=3Dexample.com=20header.i=3D@example.net"
    impostors = [
        bill(),
        bill(claim % "dkim=pass header.d=example.com"),
        bill(claim % "dmarc=pass header.from=example.com"),
        bill(claim % "dkim=pass header.d=example.com; ;; = unparsable"),
        signed(bill(), "example.net"),
        signed(bill(), "example.net", identity=smuggled),
        signed(bill()) + b"tampered\r\n",
    ]
    assert [through(mta, raw)["X-Spam-Flag"] for raw in impostors] == ["YES"] * len(impostors)

"""Our own users' mail: its thresholds, its hourly limit, and the report address."""

import json
import time

import pytest

from compose import entity, multipart, plain
from lessons import campaign
from postsift.cli import main
from postsift.store import corrections
from postsift.telemetry.counters import HourlyCounters
from servers.base import wait_for
from servers.client import Client
from servers.mail import HAM, SPAM
from servers.postfix import postfix
from servers.postsift import as_command

OWN = 'own_domains = ["example.org"]\n'


@pytest.mark.parametrize(
    ("policy", "login", "recipients", "action"),
    [
        ("reject_at = 9", "bob", "x@victim.example", "skip"),
        ("outgoing.reject_at = 9", "bob", "x@victim.example", "reject"),
        ("outgoing.reject_at = 9", "", "x@example.org", "tag"),
        ("reject_at = 9\noutgoing.tag_at = 6", "bob", "x@victim.example", "tag"),
        ("reject_at = 9\nscan_authenticated = true", "bob", "postmaster@victim.example", "reject"),
        (OWN + "reject_at = 9", "", "postmaster@victim.example", "reject"),
        (OWN + "reject_at = 9", "", "postmaster@example.org", "tag"),
        (OWN + "outgoing.reject_at = 9", "bob", "postmaster@example.org", "tag"),
        (
            OWN + "outgoing.reject_at = 9",
            "bob",
            "postmaster@example.org x@victim.example",
            "reject",
        ),
    ],
)
def test_thresholds(judge, policy, login, recipients, action):
    assert judge(SPAM, policy, login=login, recipients=recipients.split()).action == action


def test_counts_last_an_hour(monkeypatch):
    counters, start = HourlyCounters(2), 1_800_000_000
    steps = [(0, 0, 6, True), (30, 1, 5, False), (30, 1, 4, True), (59, 0, 1, False)]
    for minutes, column, amount, fits in [*steps, (70, 0, 7, False), (70, 0, 6, True)]:
        monkeypatch.setattr(time, "time", lambda minutes=minutes: start + 60 * minutes)
        counters.column = column
        assert counters.take("bob", amount, 10) is fits
    assert counters.take("ann", 10, 10)


def test_past_the_limit_a_login_is_deferred_by_every_worker(tmp_path, capsys):
    flags = "--milter=127.0.0.1:0", "--metrics=127.0.0.1:0", "--workers=2", f"--state={tmp_path}/s"
    with as_command(tmp_path, *flags, toml="policy.outgoing.recipients_per_hour = 10") as daemon:
        milters = f"smtpd_milters = inet:127.0.0.1:{daemon.address('milter')}"
        with postfix(f"{milters}\nsmtpd_authorized_xclient_hosts = 127.0.0.1") as mta:

            def submit(login):
                with Client(mta.port) as smtp:
                    smtp.ask(f"XCLIENT LOGIN={login}")
                    smtp.ask("EHLO client.example")
                    return smtp.send(HAM, recipients=["a@example.net", "b@example.net"])[:3]

            replies = [submit(login) for login in ["bob", "BOB"] * 3 + ["ann"]]
            assert replies == ["250"] * 5 + ["451", "250"]
        assert daemon.metric("postsift_errors_total", frontend="milter", kind="rate") == 1
    line = daemon.logged(count=6)
    assert (line["login"], line["action"], line["reason"]) == ("BOB", "tempfail", "rate")
    main(["why", line["id"], flags[-1]])
    said = capsys.readouterr().out
    assert "Login:      BOB" in said
    assert "past the limit of 10 recipients an hour" in said


def test_daemons_that_share_a_state_share_the_counts(milter, state_setting):
    first, second = (
        milter("outgoing.recipients_per_hour = 3\nverifier = 'mx'", f'state = "{state_setting}"')
        for _ in range(2)
    )

    def send_and_await(login, *recipients):
        first.filter(HAM, login, recipients=recipients)
        reply = HAM.replace(b"alice@example.com", recipients[0].encode())
        reply = b"In-Reply-To: <1@example.com>\r\n" + reply
        wait_for(lambda: second.filter(reply)[1].get("tests") == "REPLY")

    send_and_await("bob", "a@example.net", "b@example.net")
    # The counts are read last, so only a later reading shows that the earlier one is complete.
    send_and_await("carol", "c@example.net")
    assert [second.filter(HAM, "bob")[1]["action"] for _ in range(2)] == ["skip", "tempfail"]


def forward(*headers, to="spam@example.org"):
    parts = plain("Please block this."), entity(campaign(1), "Content-Type: message/rfc822")
    return multipart(
        "mixed", parts, *headers, "From: ann@example.org", f"To: {to}", "Subject: Look"
    )


PROOF = "Authentication-Results: mx; dkim=pass header.d=example.org"
NOTE = plain("Who reads this mailbox?", "From: ann@example.org", "To: spam@example.org")


@pytest.mark.parametrize(
    ("raw", "login", "recipients", "learned", "complaint"),
    [
        (forward(), "Ann", "spam@example.org", ("ann", "spam"), ""),
        (forward(), "ann", "ham@example.org", ("ann", "ham"), ""),
        (forward(PROOF), "", "Spam@example.org", ("ann@example.org", "spam"), ""),
        (
            b"Resent-From: ann@example.org\r\n" + campaign(1),
            "ann",
            "spam@example.org",
            ("ann", "spam"),
            "",
        ),
        (forward(), "", "spam@example.org", None, "not verified"),
        (forward(PROOF, to="eve@example.net"), "", "spam@example.org", None, "not verified"),
        (NOTE, "ann", "spam@example.org", None, "no message is attached"),
        (forward(), "ann", "spam@example.net", None, ""),
        (forward(), "ann", "spam@example.org bob@example.org", None, ""),
    ],
    ids=range(9),
)
def test_the_report_address(milter, tmp_path, raw, login, recipients, learned, complaint):
    policy = OWN + 'verifier = "mx"\noutgoing.reject_at = 5'
    daemon = milter(policy, 'state = "state"')
    replies, _ = daemon.filter(raw, login, recipients=recipients.split())
    stored = [*corrections.in_force(tmp_path / "state")]
    assert [(entry.user, entry.label) for entry in stored] == [learned] * bool(learned)
    assert all(e.personal and e.message.sender.address != "ann@example.org" for e in stored)
    assert [complaint in line["reason"] for line in daemon.events("not_learned")] == [True] * bool(
        complaint
    )
    assert not learned or replies == [b"c"]


def test_a_report_leaves_the_reporters_own_mail_alone(milter, reference, tmp_path, capsys):
    def score():
        own = reference("cases/fraud/reporters-own-mail.eml")
        main(["check", "--json", "--user=anna", f"--state={tmp_path}/state", str(own)])
        return json.loads(capsys.readouterr().out)["score"]

    before = score()
    daemon = milter('own_domains = ["hengtai.example"]', 'state = "state"')
    raw = b"\r\n".join(reference("cases/fraud/forwarded-report.eml").read_bytes().splitlines())
    daemon.filter(raw, "anna", recipients=["spam@hengtai.example"])
    assert daemon.logged("learned")["user"] == "anna"
    assert score() == pytest.approx(before, abs=0.05)

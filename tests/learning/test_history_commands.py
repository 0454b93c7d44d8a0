"""`postsift summary`, and the searches of `postsift why`."""

import email
import email.policy
import json
import time
from datetime import datetime

import pytest

from postsift.cli import main
from postsift.cli.commands import summary
from postsift.config.schema import Language
from postsift.envelope import Envelope
from postsift.store import history, kept
from postsift.store.sql import transaction
from postsift.verdict import Action, Finding, Reason, Undelivered, Verdict
from servers.base import free_port
from servers.mail import message
from servers.sink import HANG_UP, Sink

DAY = 86_400


def ham(when, subject="", login=""):
    envelope = Envelope(None, "ann@good.example", ["bob@site.example"], login=login)
    verdict = Verdict(f"ID{when:.0f}", when, "smtp", envelope, Action.ACCEPT, Reason.SCORE)
    return verdict._replace(score=-3.0, tag_at=5.0, subject=subject)


def spam(when, author="x@bad.example", subject=""):
    findings = [Finding("TEXT", 8.0), Finding("LISTED", 1.0)]
    return ham(when, subject)._replace(
        action=Action.HOLD, score=9.0, author=author, findings=findings
    )


@pytest.fixture
def record(any_state):
    def append(*verdicts):
        with history.DATABASE.opened(any_state) as db:
            history.append(db, verdicts)

    return append


@pytest.fixture
def run(state_setting, capsys):
    return lambda *args: (main([*map(str, args), "--state", state_setting]), *capsys.readouterr())


@pytest.fixture
def week(record):
    now = time.time()
    odd = spam(now - 20, "x@[bold]\x1b[2Jhttp://evil.example")
    record(ham(now - 8 * DAY), ham(now - 2 * DAY), spam(now - 40), spam(now - 30), odd)


@pytest.fixture
def sink():
    with Sink() as sink:
        yield sink


def test_the_last_week_is_summed_up(run, week, any_state, tmp_path):
    held = kept.NewMessage(spam(1), kept.Kind.HELD, [b"abc"], 3, False, False, kept.Fate.HELD)
    with kept.DATABASE.opened(any_state) as db, transaction(db):
        kept.add(db, held)
    (tmp_path / "wanted").write_bytes(message())
    assert run("learn", "--ham", tmp_path / "wanted")[0] == 0
    found = json.loads(run("summary", "--json")[1])
    assert found.pop("until") - found.pop("since") == pytest.approx(7 * DAY, abs=60)
    assert sum(day["messages"] for day in found.pop("days")) == 4
    assert found == {
        "messages": 4,
        "spam": 3,
        "outcomes": {"hold": 3, "accept": 1},
        "spam_senders": {"bad.example": 2, r"[bold]\x1b[2jhttp://evil.example": 1},
        "spam_recipients": {"bob@site.example": 3},
        "spam_reasons": {"LISTED": 3, "POSTSIFT_SCORE": 3},
        "held": 1,
        "held_bytes": 3,
        "corrections": {"ham": 1, "spam": 0, "forget": 0},
    }
    status, out, _ = run("summary", "--since", "1900-01-01")
    assert status == 0 and "\x1b" not in out
    for part in "Spam: 3 (60.0%)", "2   40.0%  accepted", "66.7%  bad.example", "1 as wanted":
        assert part in out


def test_days_follow_the_local_clock_when_it_changes(run, record, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        clock = (25, 23, 30), (26, 0, 10), (26, 23, 50), (28, 0, 10)
        record(*[ham(datetime(2025, 10, *one).timestamp()) for one in clock])
        out = run("summary", "--json", "--since", "2025-10-20 23:45")[1]
    time.tzset()
    days = [(day["date"][5:], day["messages"]) for day in json.loads(out)["days"][:4]]
    assert days == [("10-25", 1), ("10-26", 2), ("10-27", 0), ("10-28", 1)]


def test_a_summary_of_nothing_says_so(run, record):
    status, _, errors = run("summary")
    assert status == 2 and "holds no history" in errors
    record(ham(1))
    assert "no mail from this period" in run("summary")[1]
    assert "in the future" in run("summary", "--since", "2999-01-01")[2]


@pytest.mark.parametrize(("language", "words"), [("en", "Spam: 3"), ("zh", "垃圾邮件 3 封")])
def test_it_is_mailed_as_inert_text(run, week, sink, tmp_path, language, words):
    (path := tmp_path / "postsift.toml").write_text(f'language = "{language}"')
    flags = "--mail=a@site.example", "--mail=B@site.example", "--mail=a@site.example"
    assert run("summary", "--config", path, "--release-to", sink.address, *flags) == (0, "", "")
    recipients = [one.recipients for one in sink.delivered]
    assert recipients == [[b"<a@site.example>"], [b"<b@site.example>"]]
    mail = email.message_from_bytes(sink.take().content, policy=email.policy.default)
    text = mail.get_content()
    assert mail.get_content_type() == "text/plain" and words in text
    assert "bad[.]example" in text and "://" not in text and "\x1b" not in text


def test_a_failure_to_mail_it_is_reported(run, week, sink):
    def errors_of(*flags):
        status, _, errors = run("summary", "--mail=a@site.example", *flags)
        assert status == 2
        return errors

    assert "release_to is not set" in errors_of()
    assert "--mail" in errors_of("--mail=site.example")
    assert "was not sent to a@site" in errors_of(f"--release-to=127.0.0.1:{free_port()}")
    sink.script = {"RCPT TO:<a@": "550 No such user"}
    assert "No such user" in errors_of("--release-to", sink.address, "--mail=b@site.example")
    assert len(sink.delivered) == 1
    sink.script = {".": HANG_UP}
    assert "may not have reached" in errors_of("--release-to", sink.address)


def test_every_outcome_has_words():
    outcomes = {*Action, *Undelivered}
    assert all({*summary._WORDING[one].outcome_names} == outcomes for one in Language)


def test_why_searches_by_subject_action_login_and_time(run, record):
    now = time.time()
    old, new = ham(now - DAY, "Your Invoice", "Ann"), spam(now - 60, subject="代开发票\x1b[2J")
    record(old, new)
    for flag, verdict in (
        ("--subject=invoice", old),
        ("--subject=票", new),
        ("--action=HOLD", new),
        ("--login=ann", old),
        ("--until=1h", old),
    ):
        found = json.loads(run("why", "--json", flag)[1])
        assert (found["id"], found["subject"][:4]) == (verdict.id, verdict.subject[:4])
    assert r"Subject:    代开发票\x1b[2J" in run("why", new.id)[1]
    assert run("why", "--subject=invoice", "--action=hold")[0] == 1
    assert "earlier than --until" in run("why", "--since=1h", "--until=2h")[2]


def test_why_says_when_no_subjects_are_kept(run, record, tmp_path):
    record(ham(1))
    status, _, errors = run("why", "--subject=a")
    assert status == 2 and "keeps no Subjects" in errors
    (path := tmp_path / "postsift.toml").write_text("subject_days = 1")
    assert run("why", "--subject=a", "--config", path)[0] == 1

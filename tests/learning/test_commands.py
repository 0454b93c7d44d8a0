"""`learn` and `corrections`, and what `check` and `explain` make of them."""

import os
import resource
import signal
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

import filterlib
from compose import nested, plain, toy_corpus
from lessons import WORK, campaign, newsletter
from postsift.cli import main
from postsift.store import corrections
from servers.base import running, unavailable, wait_for
from servers.postsift import COMMAND

MISSED = campaign(1)


def mbox(seeds):
    line = b"From someone Tue Mar 10 09:00:00 2026\n"
    return b"".join(line + campaign(seed) + b"\n\n" for seed in seeds)


def test_learning_twice_relabelling_and_forgetting(any_site):
    before = any_site.score(MISSED)
    assert any_site.learn("spam", MISSED) == "learned 1 as spam"
    as_spam = any_site.score(MISSED)
    assert any_site.learn("spam", MISSED) == "learned 0 as spam; 1 already known"
    assert any_site.score(MISSED) == as_spam >= 5
    any_site.learn("ham", MISSED)
    assert [label for _, label in any_site.stored()] == ["ham"]
    assert any_site.score(MISSED) <= before
    assert any_site.learn("forget", MISSED) == "forgot 1"
    assert any_site.score(MISSED) == before
    assert any_site.learn("forget", MISSED) == "forgot 0; 1 had not been learned"


@pytest.mark.parametrize("prefix", ["[SPAM]", "*** SPAM ***", "可疑邮件:"])
def test_delivery_does_not_make_another_message_and_our_marks_are_not_learned(site, prefix):
    toml = f'[policy]\nsubject_prefix = "{"" if "SPAM" in prefix else prefix}"'
    flags = "--config", site.file(toml.encode(), "postsift.toml")
    added = b"Return-Path: <x@example.net>\nReceived: by mx\nX-Spam-Flag: YES\nX-Spam-Id: 0A\n"
    delivered = MISSED.replace(b"\r\n", b"\n").replace(b"Subject:", f"Subject: {prefix}".encode())
    site.learn("spam", added + delivered + b"\n\n", *flags)
    (record,) = site.records("corrections", "export")
    assert record["message"]["subject"] == filterlib.read(MISSED).subject
    assert "YES" not in str(record)
    assert "already known" in site.learn("spam", MISSED, *flags)


def test_mboxes_maildirs_and_standard_input(site):
    for name in "cur", "new", "tmp":
        (site.folder / "Maildir" / name).mkdir(parents=True)
        site.file(campaign(name), f"Maildir/{name}/1")
    paths = site.file(mbox([1, 2, 3])), site.folder / "Maildir"
    assert site.say("learn", "--spam", *paths).startswith("learned 5 ")
    command = [*COMMAND, "learn", "--ham", "--state", site.state, "-"]
    assert subprocess.check_output(command, input=WORK) == b"learned 1 as ham\n"


def test_what_cannot_be_learned_is_named_and_the_rest_is_kept(site):
    empty = site.file(b"MIME-Version: 1.0\n\n", "empty")
    paths = empty, site.file(nested(101), "deep"), "absent", site.file(MISSED)
    status, out, errors = site.run("learn", "--spam", *paths)
    assert (status, out, errors.count("\n")) == (2, "learned 1 as spam\n", 3)
    assert "empty cannot be learned: it has no sender" in errors


def test_without_a_state_folder_learn_says_what_to_do(site, capsys):
    assert main(["learn", "--spam", str(site.file(MISSED))]) == 2
    assert "--state DIR" in capsys.readouterr().err


def test_corrections_tag_but_never_refuse_and_can_save_from_refusal(site):
    flags = "--config", site.file(b"[policy]\nreject_at = 5.0", "postsift.toml")
    wanted = newsletter("tent", 40)
    assert site.check(wanted, *flags)["action"] == "reject"
    site.learn("spam", MISSED)
    site.learn("ham", wanted)
    assert [site.check(raw, *flags)["action"] for raw in (MISSED, wanted)] == ["tag", "accept"]


def test_explain_shows_the_rule_and_what_was_learned(site):
    raw = plain("本周六青岚茶舍举办鹧鸪盏品鉴会，欢迎带朋友来。", "Subject: 鹧鸪盏品鉴会")
    site.learn("spam", raw)
    (record,) = site.records("explain", "--json", site.file(raw))
    assert sum(f["weight"] for f in record["features"]) == pytest.approx(record["score"])
    assert sum(record["parts"].values()) == pytest.approx(record["score"])
    assert record["parts"]["site learning"] > 0
    shown = site.say("explain", site.file(raw))
    assert "Rule: the score reaches tag_at = 5.0" in shown
    assert "Learned from this site" in shown
    assert "鹧鸪" in site.say("corrections", "words")


def test_another_model_keeps_what_was_learned(site):
    site.learn("spam", MISSED)
    other = site.folder / "other.model"
    assert main(["train", str(toy_corpus(site.folder / "toy")), "-o", str(other)]) == 0
    site.say("corrections", "list")
    assert (
        site.check(MISSED, "--model", other)["score"] > filterlib.load(other).classify(MISSED) + 3
    )


def test_purging_a_user_leaves_what_the_others_said(site):
    site.learn("spam", MISSED, "--user", "bob")
    site.learn("ham", MISSED, "--user", "eve")
    site.learn("spam", WORK, "--user", "eve")
    assert site.say("corrections", "purge", "--user", "EVE") == "erased 2\n"
    assert site.stored() == [("bob", "spam")]
    assert b"eve" not in site.on_disk()
    assert site.run("corrections", "purge", "--user", "eve")[0] == 2


def test_rolling_back_and_resetting(any_site):
    before = any_site.score(MISSED)
    any_site.learn("spam", MISSED)
    learned = any_site.score(MISSED)
    any_site.learn("forget", MISSED)
    any_site.say("corrections", "rollback", "--last", "1")
    assert any_site.score(MISSED) == learned
    assert any_site.say("corrections", "rollback", "--since", "2999-01-01") == "undid 0\n"
    assert any_site.say("corrections", "rollback", "--since", "1h") == "undid 1\n"
    any_site.learn("spam", MISSED)
    assert any_site.run("corrections", "reset")[0] == 2
    any_site.say("corrections", "reset", "--yes")
    assert any_site.score(MISSED) == before


def test_list_is_inert_and_marks_what_is_past_the_allowance(site):
    site.learn("ham", plain("x", "Subject: [/b]\x1b[2J"), "--user", "a\x1bb")
    assert "past the allowance" in site.learn("spam", mbox(range(400)))
    shown = site.say("corrections", "list")
    assert "spam*" in shown
    assert "\x1b" not in shown


def test_the_cap_takes_from_the_busiest_user_what_taught_least(any_site, monkeypatch):
    monkeypatch.setattr(corrections, "MAX_CORRECTIONS", 3)
    any_site.learn("ham", WORK, "--user", "calm")
    any_site.learn("spam", campaign(1), "--user", "eager")
    any_site.learn("spam", newsletter("tent", 40), "--user", "eager")  # caught anyway
    for seed, kept in (2, (1, 2)), (3, (2, 3)):
        assert "1 dropped" in any_site.learn("spam", campaign(seed), "--user", "eager")
        subjects = [r["message"]["subject"] for r in any_site.records("corrections", "export")]
        assert subjects == [filterlib.read(m).subject for m in (WORK, *map(campaign, kept))]


def test_the_cap_in_bytes(any_site, monkeypatch):
    monkeypatch.setattr(corrections, "MAX_BYTES", 1500)
    assert "dropped" in any_site.learn("spam", mbox(range(10)))
    assert 0 < len(any_site.stored()) < 5


@pytest.mark.parametrize(("limit", "value"), [("MAX_REPLACED", 1), ("MAX_REPLACED_DAYS", -1)])
def test_dropping_replaced_entries_revives_nothing(site, monkeypatch, limit, value):
    monkeypatch.setattr(corrections, limit, value)
    for label in "spam", "ham", "spam", "forget":
        site.learn(label, MISSED)
    assert site.stored() == []
    with closing(sqlite3.connect(site.state / "corrections.db")) as db:
        assert db.execute("SELECT total(length(content)) FROM journal").fetchone() == (0,)


def test_the_store_is_private(site):
    site.learn("spam", MISSED)
    modes = [path.stat().st_mode & 0o777 for path in (site.state, *site.state.iterdir())]
    assert modes == [0o700, 0o600]


def test_root_leaves_the_store_to_the_folders_owner_and_follows_no_link(site):
    if os.geteuid() != 0:
        unavailable("giving a file away needs root")
    site.state.mkdir()
    os.chown(site.state, 65534, 65534)
    site.learn("spam", MISSED)
    assert [(p.stat().st_uid, p.stat().st_gid) for p in site.state.iterdir()] == [(65534, 65534)]
    (site.state / "corrections.db").rename(site.folder / "moved")
    (site.state / "corrections.db").symlink_to(site.folder / "moved")
    assert "symbolic link" in site.run("learn", "--ham", site.file(WORK))[2]


def test_a_newer_or_damaged_store_is_refused_and_left_alone(site):
    site.learn("spam", MISSED)
    with closing(sqlite3.connect(site.state / "corrections.db")) as db:
        db.execute("PRAGMA user_version = 99")
    assert "schema version 99" in site.run("learn", "--ham", site.file(WORK))[2]
    (site.state / "corrections.db").write_bytes(b"junk" * 1000)
    assert "not a database" in site.run("check", site.file(WORK))[2]
    assert site.on_disk() == b"junk" * 1000


def learner(site, name, seeds, **options):
    command = [*COMMAND, "learn", "--spam", "--state", site.state, site.file(mbox(seeds), name)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, **options)


def test_concurrent_learners_lose_nothing(any_site):
    learners = [learner(any_site, str(n), range(n * 20, n * 20 + 30)) for n in range(4)]
    assert [process.wait() for process in learners] == [0] * 4
    assert len(any_site.stored()) == 90


def test_a_kill_in_mid_write_loses_nothing_that_was_acknowledged(site):
    site.learn("ham", WORK, "--user", "bob")
    with closing(sqlite3.connect(site.state / "corrections.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM journal").fetchall()  # holds up the learner's commit
        process = learner(site, "many", range(50))
        wait_for((site.state / "corrections.db-journal").exists)
        process.kill()
        process.wait()
    assert site.stored() == [("bob", "ham")]
    assert site.learn("spam", MISSED) == "learned 1 as spam"


def test_a_file_that_cannot_grow_is_an_error_and_loses_nothing(site):
    site.learn("ham", WORK, "--user", "bob")
    size = (site.state / "corrections.db").stat().st_size

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))

    with learner(site, "many", range(50), preexec_fn=limit, stderr=subprocess.PIPE) as process:
        assert b"cannot use" in process.stderr.read()
    assert process.returncode == 2
    assert site.stored() == [("bob", "ham")]


def test_publishing_follows_the_corrections_until_it_is_stopped(any_site):
    output = any_site.folder / "site.model"
    command = [
        *COMMAND,
        "corrections",
        "publish",
        "--watch",
        "--state",
        any_site.state,
        "-o",
        output,
    ]
    with running(command, any_site.folder / "log") as process:
        wait_for(output.exists)
        any_site.learn("spam", MISSED)
        wait_for(lambda: time.sleep(0.1) or filterlib.load(output).site)
        process.send_signal(signal.SIGTERM)
        assert process.wait() == 0
    assert filterlib.load(output).classify(MISSED) == any_site.score(MISSED)

"""State files that are deleted, replaced, locked or damaged under a running daemon."""

import contextlib
import dataclasses
import os
import re
import shutil
import signal
import sqlite3
import time
from pathlib import Path

import pytest

import filterlib
from lessons import campaign
from postsift.cli import main
from postsift.envelope import Envelope
from postsift.store import history, sent
from postsift.store.database import Database
from postsift.store.open_database import OpenDatabase
from postsift.symbols import Symbol
from postsift.verdict import Action, Reason, Verdict
from servers.base import wait_for
from servers.mail import HAM, message
from servers.milter import Mta, packet, transaction
from servers.postsift import as_command, patched
from servers.spamd import exchange, request

MISSED = campaign(1)
IMPATIENT = "import postsift.process.models as models; models.REPORT_AFTER_SECONDS = 0"


@pytest.fixture
def state(tmp_path):
    return tmp_path / "state"


@pytest.fixture
def start(stack, tmp_path, state):
    def start(*more, workers=2):
        flags = [f"--{kind}=127.0.0.1:0" for kind in ("milter", "spamd", "metrics")]
        flags += ["--workers", workers, "--state", state, *more]
        return stack.enter_context(as_command(tmp_path, *flags, command=patched(IMPATIENT)))

    return start


def score(daemon, raw):
    answer = exchange(daemon.address("spamd"), request("CHECK", raw))
    return float(re.search(rb"; (\S+) /", answer)[1])


def faults(daemon):
    return daemon.metric("postsift_errors_total", frontend="none", kind="state")


def write_to(daemon, address):
    """Send HAM as a user who has logged in."""
    with Mta(daemon.address("milter")) as mta:
        mta.send(packet(b"D", b"M{auth_authen}\0bob\0"), *transaction(HAM, recipients=[address]))
        assert mta.end()[-1] in (b"c", b"a")


def is_credited(daemon, shipped, address):
    reply = message(headers="In-Reply-To: <1@example.com>\r\n", sender=address)
    return score(daemon, reply) - shipped.classify(reply) < Symbol.REPLY.points / 2


def remembered(state):
    return {past.id for past in history.find(state, history.Search())}


def delete(pattern):
    return lambda state: [path.unlink() for path in state.glob(pattern)]


def restore(state):
    """Rename a backup over each file, and leave the old -wal and -shm files beside it."""
    backup = state.with_name("backup")
    with history.DATABASE.opened(backup) as db:
        verdict = Verdict("RESTORED", time.time(), "", Envelope(), Action.ACCEPT, Reason.SCORE)
        history.append(db, [verdict])
    with sent.DATABASE.opened(backup) as db:
        sent.append(db, sent.TRACES, [(*sent.message_hashes(HAM, ["restored@example.net"]),)])
    for path in backup.iterdir():
        path.rename(state / path.name)


@contextlib.contextmanager
def paused(pids):
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


CHANGES = {
    "all files": delete("*"),
    "the main files": delete("*.db"),
    "the companions": delete("*.db-*"),
    "the folder": shutil.rmtree,
    "renamed folder": lambda state: state.rename(state.with_name("old")),
    "restore": restore,
}


@pytest.mark.parametrize("change", CHANGES)
def test_history_and_replies_carry_on_in_the_new_files(start, state, shipped, change):
    daemon = start()

    def credits(address):
        return {is_credited(daemon, shipped, address) for _ in range(20)}

    def have_open(name):
        maps = [Path(f"/proc/{pid}/maps").read_text() for pid in daemon.workers()]
        return all(f"{state / name}-shm\n" in text for text in maps)

    write_to(daemon, "early@example.net")
    wait_for(lambda: credits("early@example.net") == {True})
    wait_for(lambda: have_open("history.db") and have_open("sent.db"))
    assert not daemon.events("error")
    with paused(daemon.workers()):
        CHANGES[change](state)
    for name in "history.db", "sent.db":
        wait_for(lambda name=name: daemon.log().count(f"/{name}") >= 2, daemon.log)
    assert "was deleted or replaced" in daemon.log()
    before = len(daemon.events("message"))
    write_to(daemon, "late@example.net")
    wait_for(lambda: credits("late@example.net") == {True}, daemon.log)
    if change != "the companions":
        assert credits("early@example.net") == {False}
    assert credits("restored@example.net") == {change == "restore"}
    later = {line["id"] for line in daemon.events("message")[before:]}
    wait_for(lambda: later <= remembered(state), daemon.log)
    assert ("RESTORED" in remembered(state)) is (change == "restore")
    assert faults(daemon) >= 4
    for database in history.DATABASE, sent.DATABASE:
        with database.opened(state) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_in_the_moment_of_opening_is_noticed(state, monkeypatch, change):
    def connect(*args, real=Database.connect):
        monkeypatch.undo()
        db = real(*args)
        CHANGES[change](state)
        return db

    sent.DATABASE.connect(state, 0).close()
    monkeypatch.setattr(Database, "connect", connect)
    with contextlib.closing(OpenDatabase(sent.DATABASE, state)) as file:
        file.connection(0)
        assert file.reopen_if_replaced()


@pytest.mark.parametrize("name", ["corrections.db", "history.db", "sent.db"])
def test_a_damaged_file_is_counted_again_and_again_but_logged_once(start, state, name):
    state.mkdir()
    (state / name).write_bytes(b"junk" * 1000)
    daemon = start(workers=1)
    wait_for(lambda: faults(daemon) >= 3)
    [error] = daemon.events("error")
    assert (error["kind"], name in error["detail"]) == ("state", True)
    assert not daemon.events("reloaded")


def teach(state, raw):
    (file := state.parent / "spam.eml").write_bytes(raw)
    assert main(["learn", "--spam", "--state", str(state), str(file)]) == 0


@contextlib.contextmanager
def locked(state):
    with contextlib.closing(sqlite3.connect(state / "corrections.db")) as db:
        db.execute("BEGIN EXCLUSIVE")
        yield


def test_corrections_that_are_locked_at_start_up_come_later(start, state):
    teach(state, MISSED)
    with locked(state):
        daemon = start()
        assert score(daemon, MISSED) < 5
        assert "locked" in daemon.logged("error")["detail"]
    daemon.logged("reloaded")
    assert score(daemon, MISSED) >= 5


def test_corrections_stay_in_use_through_a_reload_while_they_are_locked(start, state):
    teach(state, MISSED)
    daemon = start()
    with locked(state):
        daemon.process.send_signal(signal.SIGHUP)
        daemon.logged("reloaded")
        wait_for(lambda: faults(daemon) >= 2)
        assert score(daemon, MISSED) >= 5
    daemon.logged("reloaded", 2)
    assert score(daemon, MISSED) >= 5
    assert len(daemon.events("error")) == 1


def test_a_change_that_is_locked_when_noticed_is_read_later(start, state):
    teach(state, MISSED)
    daemon = start()
    daemon.process.send_signal(signal.SIGSTOP)
    teach(state, campaign(2))
    with locked(state):
        daemon.process.send_signal(signal.SIGCONT)
        wait_for(lambda: faults(daemon))
        assert score(daemon, campaign(2)) < 5 <= score(daemon, MISSED)
    daemon.logged("reloaded")
    assert score(daemon, campaign(2)) >= 5


def test_a_new_model_serves_alone_until_the_corrections_can_be_read(start, state, shipped):
    path = state.with_name("site.model")
    filterlib.save(shipped, path)
    teach(state, MISSED)
    daemon = start("--model", path)
    with locked(state):
        filterlib.save(dataclasses.replace(shipped, intercept=shipped.intercept - 0.5), path)
        assert daemon.logged("reloaded")["model"] == filterlib.load(path).id
        assert score(daemon, MISSED) < 5
    daemon.logged("reloaded", 2)
    assert score(daemon, MISSED) >= 5

"""Work in a worker's threads is held to `stall_seconds` and `shutdown_seconds`."""

import contextlib
import os
import signal
import sqlite3

import pytest

from postsift.protocols.spool import MAX_MEDIUM_BYTES
from postsift.store import corrections
from servers.base import PATIENCE_SECONDS, wait_for
from servers.client import connect, read_to_end
from servers.mail import HAM, message, padded
from servers.postsift import as_command, patched
from servers.spamd import exchange, request

AS_SPAM = "Message-class: spam\r\nSet: local\r\n"
LARGE = MAX_MEDIUM_BYTES + 1
# The regular expression runs without ever letting another thread have a turn.
FAULTY_SCANS = """
import filterlib, re, sys, time
def weigh(model, view, real=filterlib.Model.weigh):
    if "scan: " in view.text:
        sys.stderr.write("event=scanning\\n")
    if "scan: sleep" in view.text:
        time.sleep(3600)
    if "scan: spin" in view.text:
        re.match("(a+)+b", "a" * 99)
    if "scan: dawdle" in view.text:
        time.sleep(0.3)
    return real(model, view)
filterlib.Model.weigh = weigh
"""


@pytest.fixture
def start(stack, tmp_path):
    def start(limit):
        flags = ["--spamd=127.0.0.1:0", "--tell-peers=127.0.0.1", "--workers=1"]
        flags += "--state", tmp_path / "state"
        options = {"toml": f"limits.{limit}", "command": patched(FAULTY_SCANS)}
        daemon = stack.enter_context(as_command(tmp_path, *flags, **options))

        def begin(wire):
            sock = stack.enter_context(connect(daemon.address("spamd")))
            sock.sendall(wire)
            return sock

        daemon.begin = begin
        return daemon

    return start


@pytest.fixture
def lock(stack, tmp_path):
    db = stack.enter_context(corrections.DATABASE.opened(tmp_path / "state"))
    db.execute("BEGIN IMMEDIATE")
    return db


def large_scan(fault):
    return request("CHECK", padded(message(f"scan: {fault}"), LARGE))


@pytest.mark.parametrize(
    "wire",
    [large_scan("sleep"), large_scan("spin"), request("TELL", message("scan: sleep"), AS_SPAM)],
    ids=["sleep", "spin", "tell"],
)
def test_a_hung_scan_gets_its_worker_replaced(start, wire):
    daemon = start("stall_seconds = 1")
    assert read_to_end(daemon.begin(wire)) == b""
    assert daemon.logged("worker_lost")["reason"] == "stalled"
    assert b"EX_OK" in exchange(daemon.address("spamd"), request("CHECK", padded(HAM, LARGE)))


def test_reloads_do_not_hide_a_hung_scan(start):
    daemon = start("stall_seconds = 2")
    daemon.begin(large_scan("sleep"))
    wait_for(lambda: daemon.process.send_signal(signal.SIGHUP) or daemon.events("worker_lost"))
    assert daemon.logged("worker_lost")["reason"] == "stalled"


def test_a_queue_of_scans_and_a_tell_that_waits_for_a_lock_are_no_stall(start, lock):
    daemon = start("stall_seconds = 1.5")
    tell = daemon.begin(request("TELL", HAM, AS_SPAM))
    scans = [daemon.begin(large_scan("dawdle")) for _ in range(12)]
    assert all(b"EX_OK" in read_to_end(scan) for scan in scans)
    lock.rollback()
    assert b"DidSet" in read_to_end(tell)
    assert not daemon.events("worker_lost")


def test_sigterm_does_not_wait_for_threads(start, lock):
    daemon = start("shutdown_seconds = 0.2")
    daemon.begin(request("TELL", message("scan: none"), AS_SPAM))
    daemon.begin(large_scan("sleep"))
    daemon.logged("scanning", 2)
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE_SECONDS / 2) == 0
    assert daemon.logged("stopped")["abandoned_connections"] == "2"


@pytest.mark.parametrize("fault", ["spinning", "stopped", "history locked"])
def test_sigterm_does_not_wait_for_a_stuck_worker(start, stack, tmp_path, fault):
    daemon = start("shutdown_seconds = 0.2")
    if fault == "spinning":
        daemon.begin(large_scan("spin"))
        daemon.logged("scanning")
    elif fault == "stopped":
        os.kill(daemon.workers()[0], signal.SIGSTOP)
    else:
        (tmp_path / "state").mkdir()
        db = stack.enter_context(contextlib.closing(sqlite3.connect(tmp_path / "state/history.db")))
        db.execute("BEGIN EXCLUSIVE")
        exchange(daemon.address("spamd"), request("CHECK", HAM))
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE_SECONDS / 2) == 0
    assert "shutdown_seconds" in daemon.logged("worker_lost")["reason"]

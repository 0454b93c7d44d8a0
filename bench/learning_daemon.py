"""Measure what the state folder costs a running daemon, and how soon a correction is in use."""

import contextlib
import random
import tempfile
import time
from pathlib import Path

import filterlib
from bench import mail
from lessons import campaign
from postsift.cli import display
from postsift.policy import Policy
from postsift.store import corrections, sent
from postsift.store.reports import ReportReader
from servers.postsift import as_command
from servers.spamd import exchange, request

BLOCK_MESSAGES = 100
TRIES = 5


def fill(state: Path, messages: list[mail.Labelled]) -> None:
    """The slowest store to fit: every entry a mistake, and each by another user."""
    model = filterlib.load()
    for user, message in enumerate(messages):
        label = corrections.Label.HAM if message.spam else corrections.Label.SPAM
        reporter = corrections.Reporter(str(user), personal=True)
        reader = ReportReader(model, Policy(), label, reporter, as_is=True)
        corrections.learn(state, reader.read(message.raw), label, reporter)
    with sent.DATABASE.opened(state) as db:
        sent.append(db, sent.TRACES, [(number,) for number in range(100_000)])


def cpu_seconds(daemon) -> float:
    pids = daemon.process.pid, *daemon.workers()
    stats = [stat for pid in pids for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(stat.read_text().split()[0]) for stat in stats) / 1e9


def seconds_until_in_use(daemon, raw: bytes) -> float:
    port, start = daemon.address("spamd"), time.monotonic()
    before = exchange(port, request("CHECK", raw))
    exchange(port, request("TELL", raw, "Message-class: spam\r\nSet: local\r\n"))
    while exchange(port, request("CHECK", raw)) == before:
        time.sleep(0.02)
    return time.monotonic() - start


def main() -> None:
    messages = mail.load(mail.DEV)
    random.Random(0).shuffle(messages)
    stored = corrections.MAX_CORRECTIONS - TRIES
    taught, scanned = messages[:stored], messages[stored:]
    with contextlib.ExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        fill(root / "full", taught)
        daemons = {}
        for name, flags in (
            ("No state folder", ()),
            ("History", ("--state", root / "empty")),
            ("History, replies and a full store", ("--state", root / "full")),
        ):
            (folder := root / name).mkdir()
            listener = "--spamd", "127.0.0.1:0", "--tell-peers", "127.0.0.1"
            command = as_command(folder, *listener, "--workers", 1, *flags)
            daemons[name] = stack.enter_context(command)
        ports = [daemon.address("spamd") for daemon in daemons.values()]
        start = {name: cpu_seconds(daemon) for name, daemon in daemons.items()}
        for at in range(0, len(scanned), BLOCK_MESSAGES):  # in turns, so that noise hits all alike
            for port in ports:
                for message in scanned[at : at + BLOCK_MESSAGES]:
                    check = request("CHECK", message.raw, "User: 1\r\n")
                    assert b"EX_OK" in exchange(port, check)
        rows = [
            [name, f"{(cpu_seconds(daemon) - start[name]) / len(scanned) * 1e6:.0f} µs"]
            for name, daemon in daemons.items()
        ]
        for row, daemon in zip(rows[1:], [*daemons.values()][1:], strict=True):
            row.append(
                f"{max(seconds_until_in_use(daemon, campaign(n)) for n in range(TRIES)):.1f} s"
            )
    headings = "Daemon", ">CPU per message", f">TELL to use, worst of {TRIES}"
    display.console().print(display.table("", headings, rows))


if __name__ == "__main__":
    main()

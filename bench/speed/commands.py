"""Time the commands: `check`, the daemon's start, and `train`."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from bench import mail
from bench.peers.bogofilter import Bogofilter
from bench.speed import daemon
from bench.speed.daemon import POSTSIFT
from bench.speed.figures import Figure, number
from bench.speed.load import Processes

REPEATS = 5


class _Run(NamedTuple):
    cpu_seconds: float
    wall_seconds: float


def _run(command: Sequence[str | Path], verdicts: int) -> _Run:
    before, start = os.times(), time.perf_counter()
    output = subprocess.run(command, stdout=subprocess.PIPE).stdout
    wall, after = time.perf_counter() - start, os.times()
    if output.count(b"\n") != verdicts:
        raise RuntimeError(f"{command[0]} did not print {verdicts} verdicts")
    return _Run(sum(after[2:4]) - sum(before[2:4]), wall)


def _write(folder: Path, messages: Sequence[mail.Labelled]) -> None:
    """A corpus with one file per message, and an index for each set."""
    for count, message in enumerate(messages):
        (folder / message.set).mkdir(exist_ok=True)
        (folder / message.set / str(count)).write_bytes(message.raw)
        with (folder / message.set / "index").open("a") as index:
            index.write(f"{'spam' if message.spam else 'ham'} {count}\n")


def check(training: Sequence[mail.Labelled], repeats: int) -> Iterator[Figure]:
    folders, files = sorted(mail.DEV.glob("*/data")), sorted(mail.DEV.glob("*/data/*"))
    commands = [[POSTSIFT, "check"], [*Bogofilter(training).command, "-TT", "-B"]]
    runs = [
        [_run([*command, *folders], len(files)) for command in commands] for _ in range(repeats)
    ]
    ours, theirs = (
        sum(run.cpu_seconds for run in each) / repeats for each in zip(*runs, strict=True)
    )
    note = f"{number(ours)} s and {number(theirs)} s for {len(files):,} files"
    yield Figure("CPU of `check` on a folder", ours / theirs, "× bogofilter", "at most", 1, note)


def start_up() -> Iterator[Figure]:
    message = min(mail.DEV.glob("zh-*/data/*"))
    checks = [_run([POSTSIFT, "check", message], 1).wall_seconds for _ in range(REPEATS)]
    yield _wait("One `check`", checks)
    yield time_to_ready("Daemon start to ready")


def time_to_ready(measure: str, state: Path | None = None) -> Figure:
    starts = []
    for _ in range(REPEATS):
        with daemon.running(None, state=state) as ours:
            starts.append(ours.start_seconds)
    return _wait(measure, starts)


def _wait(measure: str, seconds: Sequence[float]) -> Figure:
    note = f"median of {len(seconds)}; the slowest took {number(max(seconds))} s"
    return Figure(measure, statistics.median(seconds), " s", "at most", 0.5, note)


def _train(messages: Sequence[mail.Labelled]) -> tuple[float, float]:
    """Seconds, and the peak memory of all its processes in MB."""
    with tempfile.TemporaryDirectory() as folder:
        _write(Path(folder), messages)
        start, peak = time.perf_counter(), 0.0
        command = [POSTSIFT, "train", folder, "-o", f"{folder}/model"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
            while process.poll() is None:
                peak = max(peak, Processes([process.pid]).megabytes())
                time.sleep(0.1)
        if process.returncode:
            raise RuntimeError("training failed")
        return time.perf_counter() - start, peak


def training(messages: Sequence[mail.Labelled]) -> Iterator[Figure]:
    (small_seconds, small_peak), (seconds, peak) = _train(messages[::10]), _train(messages)
    size, note = f"{len(messages):,} messages", "against a tenth of them"
    yield Figure("Training time", seconds, " s", note=size)
    yield Figure("Training memory", peak, " MB", "at most", 2000, size)
    yield Figure("Time for ten times the mail", seconds / small_seconds, "×", "at most", 12, note)
    yield Figure("Memory for ten times the mail", peak / small_peak, "×", "at most", 12, note)

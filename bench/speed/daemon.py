"""Run `postsift serve` with its log, its metrics and every front end."""

import contextlib
import itertools
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from bench.speed import clients
from bench.speed.load import Contestant, Processes

POSTSIFT = str(Path(sys.executable).with_name("postsift"))

_first_ports = itertools.count(12000, 5)


class Daemon(NamedTuple):
    milter: Contestant
    spamd: Contestant
    smtp: Contestant
    processes: Processes
    start_seconds: float


@contextlib.contextmanager
def running(
    workers: int | None, settings: str = "", state: Path | None = None, console: bool = False
) -> Iterator[Daemon]:
    """Several daemons can run at once. None is the default number of workers.

    `settings` is the text of a configuration file. The state folder starts as a copy of `state`."""
    first = next(_first_ports)
    command = [POSTSIFT, "serve", "--relay", f"{clients.HOST}:{clients.NEXT_HOP_PORT}"]
    command += [f"--workers={workers}"] if workers else []
    for port, kind in enumerate(["milter", "spamd", "smtp", "metrics"] + ["web"] * console, first):
        command += [f"--{kind}", f"{clients.HOST}:{port}"]
    with tempfile.TemporaryDirectory() as folder, (path := Path(folder, "log")).open("wb") as log:
        if state:
            shutil.copytree(state, folder, dirs_exist_ok=True)
        if settings:
            Path(folder, "postsift.toml").write_text(settings)
            command += ["--config", f"{folder}/postsift.toml"]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--state", folder], stderr=log) as process:
            try:
                while "event=ready" not in path.read_text():
                    if process.poll() is not None:
                        sys.exit(path.read_text())
                    time.sleep(0.005)
                processes = Processes([process.pid])
                yield Daemon(
                    Contestant(clients.MILTER, first, processes, writes_later=True),
                    Contestant(clients.SPAMD, first + 1, processes, writes_later=True),
                    Contestant(clients.SMTP, first + 2, processes, writes_later=True),
                    processes,
                    time.perf_counter() - start,
                )
            finally:
                process.terminate()

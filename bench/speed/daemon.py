"""Run `postsift serve` with its log, its metrics and every front end."""

import contextlib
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


class Daemon(NamedTuple):
    milter: Contestant
    spamd: Contestant
    smtp: Contestant
    processes: Processes
    start_seconds: float


@contextlib.contextmanager
def running(workers: int | None) -> Iterator[Daemon]:
    """Daemons with different numbers of workers can run at once. None is the default number."""
    first = 12000 + 4 * (workers or 0)
    command = [POSTSIFT, "serve", "--relay", f"{clients.HOST}:{clients.NEXT_HOP_PORT}"]
    command += [f"--workers={workers}"] if workers else []
    for port, kind in enumerate(("milter", "spamd", "smtp", "metrics"), first):
        command += [f"--{kind}", f"{clients.HOST}:{port}"]
    with tempfile.TemporaryDirectory() as folder, (path := Path(folder, "log")).open("wb") as log:
        start = time.perf_counter()
        with subprocess.Popen([*command, "--state", folder], stderr=log) as process:
            try:
                while "event=ready" not in path.read_text():
                    if process.poll() is not None:
                        sys.exit(path.read_text())
                    time.sleep(0.005)
                processes = Processes([process.pid])
                yield Daemon(
                    Contestant(clients.MILTER, first, processes),
                    Contestant(clients.SPAMD, first + 1, processes),
                    Contestant(clients.SMTP, first + 2, processes),
                    processes,
                    time.perf_counter() - start,
                )
            finally:
                process.terminate()

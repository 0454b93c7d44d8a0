"""Run a peer's programs, and keep what it learned between runs."""

import contextlib
import hashlib
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from bench.mail import ROOT, Labelled

START_SECONDS = 600


def program(name: str, package: str) -> str:
    return shutil.which(name) or sys.exit(f"{name} is missing: apt-get install {package}")


def learned_folder(peer: str, mail: Sequence[Labelled]) -> Path:
    """A folder for this peer and this training mail. It holds `done` once trained."""
    digest = hashlib.sha256()
    for message in mail:
        digest.update(bytes([message.spam]) + message.raw)
    folder = ROOT / f"build/peers/{peer}-{digest.hexdigest()[:12]}"
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
    return folder


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def server(
    command: Sequence[str], ready: Callable[[], bool], stderr: int | None = None
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=stderr) as process:
        try:
            deadline = time.monotonic() + START_SECONDS
            while not ready():
                if process.poll() is not None or time.monotonic() > deadline:
                    sys.exit(f"{command[0]} did not start")
                time.sleep(0.1)
            yield process
        finally:
            process.terminate()

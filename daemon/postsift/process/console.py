"""Run the console in a process of its own, so that it can neither slow mail nor stop it."""

import contextlib
import math
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from postsift.config.schema import Config
from postsift.process.forking import SIGNALS, exit_reason, fork
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters

MIN_RESTART_SECONDS = 2.0
NICENESS = 10

# Serves on the sockets of `config.web_listeners` until SIGTERM. The counters are the daemon's.
ConsoleMain = Callable[[Config, Sequence[socket.socket], Log, DaemonCounters | None], None]


class ConsoleProcess:
    """The supervisor's handle on that process."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self.pid = 0
        self._kill_at = math.inf  # set once it has been asked to stop
        self._due = 0.0

    def start(self, run: Callable[[], None]) -> None:
        """Fork, unless the console is running or has only just failed."""
        if self.is_running() or time.monotonic() < self._due:
            return
        self._due = time.monotonic() + MIN_RESTART_SECONDS
        try:
            self.pid = fork(partial(_run_child, run, os.getpid()), self._log, frontend="web")
        except OSError as error:
            self._log("console_lost", reason=f"cannot start: {error}")
            return
        self._kill_at = math.inf
        self._log("console_started", pid=self.pid)

    def is_running(self) -> bool:
        if self.pid and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            if self._kill_at == math.inf:
                self._log("console_lost", pid=self.pid, reason=exit_reason(ended[1]))
            self.pid = 0
        if self.pid and time.monotonic() >= self._kill_at:
            os.kill(self.pid, signal.SIGKILL)
        return bool(self.pid)

    def stop(self, seconds: float) -> None:
        """Ask it to stop. If it has not done so after `seconds`, `is_running` kills it."""
        if self.is_running():
            self._kill_at, self._due = min(self._kill_at, time.monotonic() + seconds), 0.0
            os.kill(self.pid, signal.SIGTERM)


def _run_child(run: Callable[[], None], parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    os.nice(NICENESS)
    with contextlib.suppress(OSError):  # If memory runs out, Linux should kill us first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    threading.Thread(target=_follow_parent, args=[parent], daemon=True).start()
    run()


def _follow_parent(parent: int) -> None:
    """Stop if the supervisor is killed, to free the address for the next one."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)

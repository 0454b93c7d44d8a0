"""Run the console in a process of its own, so that it can neither slow mail nor stop it."""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from postsift.config.schema import Config
from postsift.faults import locate
from postsift.process import worker
from postsift.process.pool import exit_reason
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
        self._is_expected_to_exit = False
        self._due = 0.0

    def start(self, run: Callable[[], None]) -> None:
        """Fork, unless the console is running or has only just failed."""
        if self.is_running() or time.monotonic() < self._due:
            return
        self._due, parent = time.monotonic() + MIN_RESTART_SECONDS, os.getpid()
        signal.pthread_sigmask(signal.SIG_BLOCK, worker.SIGNALS)
        try:
            if not (pid := os.fork()):
                self._run_child(run, parent)
            self.pid, self._is_expected_to_exit = pid, False
            self._log("console_started", pid=pid)
        except OSError as error:
            self._log("console_lost", reason=f"cannot start: {error}")
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, worker.SIGNALS)

    def _run_child(self, run: Callable[[], None], parent: int) -> None:
        status = 1
        try:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGHUP, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, worker.SIGNALS)
            os.nice(NICENESS)
            with contextlib.suppress(OSError):  # If memory runs out, Linux should kill us first.
                Path("/proc/self/oom_score_adj").write_text("1000")
            threading.Thread(target=_follow_parent, args=[parent], daemon=True).start()
            run()
            status = 0
        except BaseException as error:
            self._log("error", kind="internal", frontend="web", detail=locate(error))
        finally:
            try:
                self._log.flush()
            finally:
                os._exit(status)

    def is_running(self) -> bool:
        if self.pid and (ended := os.waitpid(self.pid, os.WNOHANG))[0]:
            if not self._is_expected_to_exit:
                self._log("console_lost", pid=self.pid, reason=exit_reason(ended[1]))
            self.pid = 0
        return bool(self.pid)

    def stop(self, number: signal.Signals = signal.SIGTERM) -> None:
        if self.is_running():
            self._is_expected_to_exit, self._due = True, 0.0
            os.kill(self.pid, number)


def _follow_parent(parent: int) -> None:
    """Stop if the supervisor is killed, to free the address for the next one."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGTERM)

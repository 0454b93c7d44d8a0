"""Fork the workers, send them commands, and replace those that die or stall."""

import contextlib
import os
import selectors
import signal
import socket
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from postsift.process import worker
from postsift.process.forking import exit_reason, fork
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters

# The shortest time between two starts of the same worker, so that a crash loop stays slow.
MIN_RESTART_SECONDS = 0.25


@dataclass
class _Child:
    number: int
    pid: int
    channel: socket.socket
    pending_reloads: int = 1  # its start-up counts as one
    silent_seconds: float = 0.0  # the age of its unanswered ping
    kill_reason: str = ""


class WorkerPool:
    def __init__(self, size: int, log: Log, work: Callable[[socket.socket], None]) -> None:
        """Each forked worker runs `work`, with its end of the control socket as the argument."""
        self.counters = DaemonCounters(size)
        self.abandoned = 0
        self.losses = 0
        self.children: dict[int, _Child] = {}
        self._size = size
        self._log = log
        self._work = work
        self._stopping = False
        self._due = [0.0] * size
        self._selector = selectors.PollSelector()  # it has no descriptor for a fork to inherit
        self._wakeup_reader, self._wakeup_writer = socket.socketpair()
        self._wakeup_writer.setblocking(False)
        signal.set_wakeup_fd(self._wakeup_writer.fileno(), warn_on_full_buffer=False)
        self._selector.register(self._wakeup_reader, selectors.EVENT_READ)

    @property
    def is_ready(self) -> bool:
        """Whether every worker is running and has applied the latest reload."""
        children = self.children.values()
        return len(children) == self._size and not any(child.pending_reloads for child in children)

    def fill(self) -> None:
        for number in range(self._size):
            if number not in self.children and time.monotonic() >= self._due[number]:
                self._due[number] = time.monotonic() + MIN_RESTART_SECONDS
                try:
                    self._start(number)
                except OSError as error:
                    self.losses += 1
                    self._log("worker_lost", worker=number, reason=f"cannot start: {error}")

    def _start(self, number: int) -> None:
        ours, theirs = socket.socketpair()
        with contextlib.ExitStack() as undo, theirs:
            undo.enter_context(ours)
            pid = fork(partial(self._run_child, number, ours, theirs), self._log, worker=number)
            undo.pop_all()
        ours.setblocking(False)
        self.children[number] = child = _Child(number, pid, ours)
        self._selector.register(ours, selectors.EVENT_READ, child)
        self._log("worker_started", worker=number, pid=pid)

    def _run_child(self, number: int, ours: socket.socket, theirs: socket.socket) -> None:
        ours.close()
        self.close_channels()
        self.counters.enter(1 + number)
        self._work(theirs)

    def close_channels(self) -> None:
        """In a fork, close the supervisor's ends, so that workers see end-of-file when it dies."""
        channels = [child.channel for child in self.children.values()]
        for sock in self._wakeup_reader, self._wakeup_writer, *channels:
            sock.close()

    def poll(self, seconds: float) -> None:
        """Wait up to `seconds` for a signal or for a message from a worker."""
        for key, _ in self._selector.select(seconds):
            if key.data:
                self._receive(key.data)
            else:
                self._wakeup_reader.recv(4096)

    def _receive(self, child: _Child) -> None:
        try:
            received = child.channel.recv(4096)
        except ConnectionResetError:
            received = b""
        if worker.PING in received:
            child.silent_seconds = 0.0
        child.pending_reloads -= received.count(worker.RELOAD) + received.count(worker.SWAP_MODEL)
        self.abandoned += received.count(worker.ABANDONED)
        if not received:
            self._reap(child)

    def _reap(self, child: _Child) -> None:
        status = os.waitpid(child.pid, 0)[1]
        self._selector.unregister(child.channel)
        child.channel.close()
        del self.children[child.number]
        self.counters.release(1 + child.number)
        if status or not self._stopping:
            self.losses += 1
            self.counters.metrics.series("worker_restarts").add()
            reason = child.kill_reason or exit_reason(status)
            self._log("worker_lost", worker=child.number, pid=child.pid, reason=reason)

    def _kill(self, child: _Child, reason: str) -> None:
        """Send SIGKILL, and let `poll` reap the child. Waiting here could hang on a failed disk."""
        os.kill(child.pid, signal.SIGKILL)
        child.kill_reason = child.kill_reason or reason

    def kill_all(self, reason: str) -> None:
        for child in self.children.values():
            self._kill(child, reason)

    def _send(self, child: _Child, command: bytes, descriptors: Sequence[int] = ()) -> None:
        try:
            socket.send_fds(child.channel, [command], descriptors)
        except ConnectionError:
            pass  # the worker has died, and `poll` will reap it
        except OSError as error:
            self._kill(child, f"it takes no orders: {error}")

    def check(self, seconds: float, stall_seconds: float) -> None:
        """Ping the workers, and kill those that have stalled. Call this every `seconds`.

        It counts calls instead of reading the clock, so that a paused machine does not look like a
        stall."""
        for child in [*self.children.values()]:
            silence = child.silent_seconds
            child.silent_seconds += seconds
            if not silence:
                self._send(child, worker.PING)
            elif silence >= stall_seconds:
                self._kill(child, "stalled")

    def reload(self, command: bytes, descriptors: Sequence[int]) -> None:
        for child in [*self.children.values()]:
            child.pending_reloads += 1
            self._send(child, command, descriptors)

    def stop(self) -> None:
        self._stopping = True
        for child in [*self.children.values()]:
            self._send(child, worker.STOP)

"""Run the main process, which loads the settings and manages the workers. It carries no mail."""

import contextlib
import math
import signal
import socket
import time
from collections.abc import Callable
from functools import partial

import filterlib
from filterlib import compiled
from postsift.config import idle
from postsift.config.schema import MAX_WORKERS, Config, ListenerKind
from postsift.errors import UsageError
from postsift.faults import locate
from postsift.process import allocator, models, shared_pickle, systemd, tmpdir, worker
from postsift.process.console import ConsoleMain, ConsoleProcess
from postsift.process.cpus import usable_cpus
from postsift.process.forking import SIGNALS
from postsift.process.listeners import ListeningSocket, ListeningSockets
from postsift.process.pool import WorkerPool
from postsift.protocols import descriptors
from postsift.protocols.context import WorkerContext
from postsift.protocols.smtp.tls import Tls, load_tls
from postsift.telemetry.background_faults import BackgroundFaults
from postsift.telemetry.log import Log
from postsift.telemetry.log_writer import LogWriter
from postsift.telemetry.metrics import Fault

TICK_SECONDS = 0.5
# After `limits.shutdown_seconds`, the time that workers have to write their history and log.
MAX_EXIT_SECONDS = 2.0

_NEED_A_RESTART = ("workers", "state")

# A reload function returns True if it has sent the workers new settings or a new model.
_Reload = Callable[[], bool]


class Supervisor:
    def __init__(
        self, read_settings: Callable[[], Config], writer: LogWriter, console_main: ConsoleMain
    ) -> None:
        """Raise UsageError or InputError if the settings, a certificate or the model is bad."""
        self._signals: set[int] = set()
        for number in SIGNALS:
            signal.signal(number, lambda number, _: self._signals.add(number))
        self._sockets = ListeningSockets(systemd.passed_sockets())
        self._read_settings = read_settings
        self._config = read_settings()
        self._log = log = Log(writer, self._config.log_format)
        self._tls = [*map(load_tls, self._config.listeners)]
        self._size = self._config.workers or min(usable_cpus(), MAX_WORKERS)
        self._pool = WorkerPool(self._size, log, self._work)
        metrics = self._pool.counters.metrics
        # Look the series up on each call, since each process writes to its own column.
        writer.count_dropped = lambda lines: metrics.series("log_lines_dropped").add(lines)
        writer.describe_dropped = lambda lines: log.line("log_dropped", {"lines": lines})
        self._console, self._console_main = ConsoleProcess(log), console_main
        self._state_faults = BackgroundFaults(log, metrics, Fault.STATE)
        self._loaded = models.load_for_serving(self._config, None, self._state_faults.report)
        self._reload_error = ""  # why the last reload was refused
        self._deferred: _Reload | None = None  # a reload that waits for room in TMPDIR
        self._deferred_until = 0.0
        self._next_tick = 0.0

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT, then finish the mail in flight."""
        with contextlib.closing(self._sockets):
            with self._sockets.changing(self._config.listeners):
                pass
            self._announce([])
            self._warn()
            try:
                self._start()
                self._serve()
            finally:
                self._stop()

    def _work(self, channel: socket.socket) -> None:
        """Run a worker in the fork. Only the worker keeps the model, so a reload can free it."""
        context = WorkerContext(self._config, self._loaded.served, self._log, self._pool.counters)
        del self._loaded, self._deferred
        worker.run(context, channel, self._sockets.sockets, self._tls)

    def _run_console(self) -> None:
        self._pool.close_channels()
        sockets = []
        for entry in self._sockets.open:
            if entry.listener.kind is ListenerKind.WEB:
                sockets.append(entry.sock)
            else:
                entry.sock.close()
        self._console_main(self._config, sockets, self._log, self._pool.counters)

    def _keep_console(self) -> None:
        if not self._console.is_running() and self._config.web_listeners:
            self._console.start(self._run_console)

    @property
    def _model(self) -> filterlib.Model:
        return self._loaded.served.model

    @property
    def _must_stop(self) -> bool:
        return bool(self._signals - {signal.SIGHUP})

    def _announce(self, before: list[ListeningSocket]) -> None:
        for entry in self._sockets.open:
            if entry not in before:
                entry.announce(self._log)

    def _warn(self) -> None:
        """Log idle settings, a slow build, too low a limit on open files, and a bad TMPDIR."""
        for name, reason, _ in idle.find(self._config):
            self._log("warning", detail=f"{name} has no effect: {reason}")
        if not compiled.is_compiled():
            self._log("warning", detail=f"{compiled.PROBLEM}. {compiled.REMEDY}")
        limit, needed = descriptors.limit(), descriptors.needed(self._config, self._size)
        if limit < needed:
            self._log(
                "warning",
                detail=f"the limit of {limit} open files cannot carry limits.connections = "
                f"{self._config.limits.connections}: raise it to {needed}, or add workers",
            )
        if fault := tmpdir.fault():
            self._log("warning", detail=f"{fault}; large mail and reloads will be deferred")

    def _wait(self) -> bool:
        """Wait for a signal, a worker's message or the next tick. Return whether a tick passed."""
        self._pool.poll(max(self._next_tick - time.monotonic(), 0))
        if time.monotonic() < self._next_tick:
            return False
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._pool.check(TICK_SECONDS, self._config.limits.stall_seconds)
        if systemd.watchdog_enabled():
            systemd.notify("WATCHDOG=1")
        return True

    def _start(self) -> None:
        allocator.release_free_memory()  # what loading left behind, before the workers inherit it
        self._pool.fill()
        while not self._pool.is_ready:
            if self._pool.losses:
                raise UsageError("a worker could not start")
            if self._must_stop:
                return
            self._wait()
        self._log("ready", model=self._model.id, recipe=self._model.recipe, workers=self._size)
        systemd.notify("READY=1", f"STATUS={self._status}")

    @property
    def _status(self) -> str:
        refusal = (
            f"; the last reload was refused: {self._reload_error}" if self._reload_error else ""
        )
        return " ".join(f"Serving with model {self._model.id}{refusal}".split())

    def _serve(self) -> None:
        unannounced = has_ticked = False
        while not self._must_stop:
            if signal.SIGHUP in self._signals:
                self._signals.discard(signal.SIGHUP)
                systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                unannounced |= self._attempt(self._reload)
            elif self._deferred:
                if time.monotonic() >= self._deferred_until:
                    deferred, self._deferred = self._deferred, None
                    unannounced |= self._attempt(deferred, is_retry=True)
            elif has_ticked and self._loaded.is_outdated(
                self._config, self._pool.counters.state_revision
            ):
                unannounced |= self._attempt(self._swap_model)
            self._pool.fill()
            self._keep_console()
            if unannounced and self._pool.is_ready:
                unannounced = False
                allocator.release_free_memory()
                self._pool.counters.metrics.series("reloads", "ok").add()
                self._log("reloaded", model=self._model.id, recipe=self._model.recipe)
                systemd.notify("READY=1", f"STATUS={self._status}")
            has_ticked = self._wait()

    def _attempt(self, reload: _Reload, is_retry: bool = False) -> bool:
        try:
            return reload()
        except Exception as error:  # after any error, the old settings and model stay in use
            expected = isinstance(error, UsageError | filterlib.InputError | OSError)
            reason = str(error) if expected else locate(error)
            if not (is_retry and reason == self._reload_error):
                self._reload_error = reason
                self._pool.counters.metrics.series("reloads", "refused").add()
                self._log("reload_refused", reason=reason)
                systemd.notify("READY=1", f"STATUS={self._status}")
            return False

    def _load(self, config: Config) -> models.Loaded:
        return models.load_for_serving(config, self._loaded, self._state_faults.report)

    def _reload(self) -> bool:
        config = self._read_settings()
        for key in _NEED_A_RESTART:
            if getattr(config, key) != getattr(self._config, key):
                raise UsageError(f"{key} has changed, which needs a restart")
        tls = [*map(load_tls, config.listeners)]
        return self._send_or_defer(partial(self._send_settings, config, tls, self._load(config)))

    def _swap_model(self) -> bool:
        stamp = models.stamp(self._config)
        try:
            loaded = self._load(self._config)
        except Exception:  # a bad model is not read again until it changes
            self._loaded = self._loaded._replace(stamp=stamp, retry_at=math.inf)
            raise
        if loaded.served is self._loaded.served:  # the corrections cannot be read yet
            self._loaded = loaded
            return False
        return self._send_or_defer(partial(self._send_model, loaded))

    def _send_or_defer(self, send: Callable[[], None]) -> bool:
        """Call `send`. If TMPDIR is full, keep what was loaded and schedule a retry."""
        started = time.monotonic()
        try:
            send()
        except shared_pickle.TmpdirError:
            self._deferred = partial(self._send_or_defer, send)
            self._deferred_until = models.retry_time(started)
            raise
        self._deferred, self._reload_error = None, ""
        return True

    def _send_settings(self, config: Config, tls: list[Tls], loaded: models.Loaded) -> None:
        before = self._sockets.open
        with shared_pickle.dumped((config, loaded.served)) as packed:
            with self._sockets.changing(config.listeners):
                self._config, served = shared_pickle.load(packed)
            self._loaded = loaded._replace(served=served)
            self._tls, self._log.format = tls, config.log_format
            self._pool.reload(worker.RELOAD, [packed, *(s.fileno() for s in self._sockets.sockets)])
        self._console.stop(self._seconds_to_exit)  # It starts again, with the new settings.
        self._announce(before)
        self._warn()

    def _send_model(self, loaded: models.Loaded) -> None:
        with shared_pickle.dumped(loaded.served) as packed:
            self._loaded = loaded._replace(served=shared_pickle.load(packed))
            self._pool.reload(worker.SWAP_MODEL, [packed])

    @property
    def _seconds_to_exit(self) -> float:
        return self._config.limits.shutdown_seconds + MAX_EXIT_SECONDS

    def _stop(self) -> None:
        systemd.notify("STOPPING=1", "STATUS=Finishing the mail in flight")
        self._log("stopping")
        self._sockets.close_for_mail()
        self._pool.stop()
        self._console.stop(self._seconds_to_exit)
        self._wait_for_exits(self._seconds_to_exit)
        self._pool.kill_all("it did not stop within limits.shutdown_seconds")
        self._console.stop(0)
        self._wait_for_exits(TICK_SECONDS)
        self._log("stopped", abandoned_connections=self._pool.abandoned)

    def _wait_for_exits(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while self._pool.children and time.monotonic() < end:
            self._wait()
        while self._console.is_running() and time.monotonic() < end:
            time.sleep(0.02)

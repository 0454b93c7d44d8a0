"""Run the daemon's main process, which carries no mail: it loads, reloads and keeps the workers."""

import contextlib
import signal
import socket
import time
from collections.abc import Callable
from functools import partial

import filterlib
from postsift.config.schema import MAX_WORKERS, Config
from postsift.errors import UsageError
from postsift.faults import locate
from postsift.server import models, parcel, systemd, worker
from postsift.server.cpus import usable_cpus
from postsift.server.crew import Crew
from postsift.server.doors import Door, Doors
from postsift.server.frontend import Shared, report_state
from postsift.server.log import Log
from postsift.smtp.tls import load_tls

TICK_SECONDS = 0.5

_NEED_A_RESTART = ("workers", "state")


class Supervisor:
    def __init__(self, read_settings: Callable[[], Config], log: Log) -> None:
        """Raise UsageError or InputError if the settings, a certificate or the model is bad."""
        self._signals: set[int] = set()
        for number in worker.SIGNALS:
            signal.signal(number, lambda number, _: self._signals.add(number))
        self._doors = Doors(systemd.passed_sockets())
        self._read_settings = read_settings
        self._config = read_settings()
        self._log = log
        log.format = self._config.log_format
        self._tls = [*map(load_tls, self._config.listeners)]
        self._stamp = models.stamp(self._config)
        self._model = models.load(self._config, partial(report_state, log))
        self._complaint = ""  # why the last reload was refused
        self._size = self._config.workers or min(usable_cpus(), MAX_WORKERS)
        self._crew = Crew(self._size, log, self._work)
        self._next_tick = 0.0

    def run(self) -> None:
        """Serve until SIGTERM or SIGINT, then finish the mail in flight."""
        with contextlib.closing(self._doors):
            with self._doors.changing(self._config.listeners):
                pass
            self._announce([])
            try:
                self._start()
                self._serve()
            finally:
                self._stop()

    def _work(self, channel: socket.socket) -> None:
        """In a fork. The worker must hold the only reference, so a reload can free the model."""
        shared = Shared(self._config, self._model, self._log, self._crew.accounts)
        del self._model
        worker.run(shared, channel, self._doors.sockets, self._tls)

    def _announce(self, before: list[Door]) -> None:
        for door in self._doors.open:
            if door not in before:
                door.announce(self._log)

    def _wait(self) -> bool:
        """Wait for something to happen. Return whether a tick has passed."""
        self._crew.listen(max(self._next_tick - time.monotonic(), 0))
        if time.monotonic() < self._next_tick:
            return False
        self._next_tick = time.monotonic() + TICK_SECONDS
        self._crew.check(TICK_SECONDS, self._config.limits.stall_seconds)
        if systemd.watches_us():
            systemd.notify("WATCHDOG=1")
        return True

    def _start(self) -> None:
        self._crew.fill()
        while not self._crew.is_settled:
            if self._crew.losses:
                raise UsageError("a worker could not start")
            self._wait()
        self._log("ready", model=self._model.id, recipe=self._model.recipe, workers=self._size)
        systemd.notify("READY=1", f"STATUS={self._status}")

    @property
    def _status(self) -> str:
        refusal = f"; the last reload was refused: {self._complaint}" if self._complaint else ""
        return " ".join(f"Serving with model {self._model.id}{refusal}".split())

    def _serve(self) -> None:
        unannounced = has_ticked = False
        while not self._signals - {signal.SIGHUP}:
            if signal.SIGHUP in self._signals:
                self._signals.discard(signal.SIGHUP)
                systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
                unannounced |= self._attempt(self._reload)
            elif has_ticked and models.stamp(self._config) != self._stamp:
                unannounced |= self._attempt(self._swap_model)
            self._crew.fill()
            if unannounced and self._crew.is_settled:
                unannounced = False
                self._crew.accounts.metrics.series("reloads", "ok").add()
                self._log("reloaded", model=self._model.id, recipe=self._model.recipe)
                systemd.notify("READY=1", f"STATUS={self._status}")
            has_ticked = self._wait()

    def _attempt(self, reload: Callable[[], None]) -> bool:
        try:
            reload()
        except Exception as error:  # whatever it is, what was serving goes on serving
            expected = isinstance(error, UsageError | filterlib.InputError | OSError)
            complaint = str(error) if expected else locate(error)
            is_retry = reload == self._swap_model and isinstance(error, OSError)
            if not (is_retry and complaint == self._complaint):
                self._complaint = complaint
                self._crew.accounts.metrics.series("reloads", "refused").add()
                self._log("reload_refused", reason=complaint)
                systemd.notify("READY=1", f"STATUS={self._status}")
            return False
        self._complaint = ""
        return True

    def _reload(self) -> None:
        config, before = self._read_settings(), self._doors.open
        for key in _NEED_A_RESTART:
            if getattr(config, key) != getattr(self._config, key):
                raise UsageError(f"{key} has changed, which needs a restart")
        tls = [*map(load_tls, config.listeners)]
        stamp = models.stamp(config)
        with parcel.packed(
            (config, models.load(config, partial(report_state, self._log)))
        ) as packed:
            with self._doors.changing(config.listeners):
                self._config, self._model = parcel.unpack(packed)
            self._tls, self._stamp, self._log.format = tls, stamp, config.log_format
            self._crew.reload(worker.RELOAD, [packed, *(s.fileno() for s in self._doors.sockets)])
        self._announce(before)

    def _swap_model(self) -> None:
        """A bad model is not read again until it changes. A full disk is tried again."""
        last, self._stamp = self._stamp, models.stamp(self._config)
        model = models.load(self._config)
        try:
            with parcel.packed(model) as packed:
                self._model = parcel.unpack(packed)
                self._crew.reload(worker.SWAP_MODEL, [packed])
        except OSError:
            self._stamp = last
            raise

    def _stop(self) -> None:
        systemd.notify("STOPPING=1", "STATUS=Finishing the mail in flight")
        self._log("stopping")
        self._doors.close_for_mail()
        self._crew.stop()
        while self._crew.members:
            self._wait()
        self._log("stopped", abandoned_connections=self._crew.abandoned)

"""Count and log the faults of the state and of DNS. They do not stop mail."""

import threading
import time

from postsift.store.errors import ReplacedError, StateError
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import NO_FRONTEND, Fault, Metrics

REPEAT_SECONDS = 60  # before the same fault is logged again


class BackgroundFaults:
    """Every fault is counted, but one that lasts does not flood the log. Safe in any thread."""

    def __init__(self, log: Log, metrics: Metrics, kind: Fault) -> None:
        self._log, self._kind = log, kind
        self._count = metrics.series("errors", NO_FRONTEND, kind)
        self._logged: dict[str, float] = {}  # each recent fault, and when it was logged
        self._lock = threading.Lock()

    def report(self, error: StateError | str) -> None:
        detail, now = str(error), time.monotonic()
        with self._lock:
            self._count.add()
            self._logged = {k: at for k, at in self._logged.items() if now - at < REPEAT_SECONDS}
            if isinstance(error, ReplacedError) or detail not in self._logged:
                self._logged[detail] = now
                self._log("error", kind=self._kind, detail=detail)

"""Hold what all requests to one console have in common."""

import threading
import time
from collections.abc import Generator

import filterlib
from postsift.config.schema import Config
from postsift.envelope import Envelope
from postsift.file_stamp import file_stamp
from postsift.process import models
from postsift.scan.scanner import Scan, Scanner
from postsift.store import database, history
from postsift.store.statistics import Statistics
from postsift.telemetry.log import Log
from postsift.telemetry.metrics import DaemonCounters
from postsift.verdict import Verdict

# The record of sent mail changes without a new stamp, so the scanner is loaded at least this often.
MAX_SCANNER_SECONDS = 300


class Installation:
    """Safe in any thread. Models are loaded when first needed, and again after they change."""

    def __init__(self, config: Config, log: Log, counters: DaemonCounters | None = None) -> None:
        self.config, self.log, self.counters = config, log, counters
        self.state = database.required(config.state)
        self.statistics = Statistics(self.state)
        self._model: tuple[object, filterlib.Model] | None = None
        self._scanner: tuple[object, Scanner] | None = None
        self._model_lock, self._scanner_lock = threading.Lock(), threading.Lock()

    @property
    def can_verify(self) -> bool:
        """Whether any sender can be verified, which an allow entry needs in order to count."""
        return bool(self.config.resolver or self.config.policy.verifier)

    def verdicts(self, search: history.Search) -> Generator[Verdict, None, None]:
        """The latest comes first. Close the generator, since it keeps the database open."""
        if history.DATABASE.exists(self.state):
            yield from history.find(self.state, search)

    def model(self) -> filterlib.Model:
        """The model without corrections. Raise ModelError."""
        with self._model_lock:
            stamp = self.config.model and file_stamp(self.config.model)
            if not self._model or self._model[0] != stamp:
                self._model = stamp, filterlib.load(self.config.model)
            return self._model[1]

    def scan(self, raw: bytes, envelope: Envelope) -> Scan:
        """Scan as the daemon would now, one message at a time. Raise ModelError or StateError."""
        with self._scanner_lock:
            stamp = models.stamp(self.config), time.monotonic() // MAX_SCANNER_SECONDS
            if not self._scanner or self._scanner[0] != stamp:
                self._scanner = stamp, Scanner.load(self.config)
            return self._scanner[1].scan_blocking(raw, envelope)

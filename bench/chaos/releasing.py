"""Have held mail released during a trial, through a next hop that fails, and see what is left."""

import contextlib
import itertools
import os
import random
import signal
import subprocess
import sys
import threading
from collections import Counter
from pathlib import Path

from bench.chaos import race
from bench.chaos.ledger import Ledger
from bench.chaos.mail import GIVE_UP_SECONDS, number_in
from bench.chaos.saboteur import SABOTAGE, Saboteur
from postsift.store.kept import Fate, HeldSearch
from servers.base import ROOT, running

SABOTAGE_SECONDS = 0.5
PAGE_ROWS = 5000
# A release names no client. A stall would only make it wait, for half a minute.
_SABOTAGE = [one for one in SABOTAGE if one[0] not in ("XCLIENT", "XFORWARD") and one[1] != "stall"]
_PHRASES = {
    "releasers killed": race.KILLED,
    "races lost at the final dot": "somebody else has just released",
    "refused as unsure": "is being released, or its release broke off",
    "failed and kept": "is still held for",
    "failed in the state": "cannot use",
}


class Releasers:
    def __init__(self, stack: contextlib.ExitStack, settings: Path, target: int) -> None:
        """The settings must name `saboteur.port` as `release_to`. It passes mail to `target`."""
        self._stack, self._settings = stack, settings
        self._log = settings.with_name("releases.log")
        self._ending = threading.Event()
        self.saboteur = stack.enter_context(Saboteur(target))

    def start(self, seed: int) -> None:
        command = [sys.executable, "-m", race.__name__, self._settings, str(seed)]
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        options = {"env": os.environ | {"PYTHONPATH": paths}, "cwd": ROOT, "stdin": subprocess.PIPE}
        process = running(command, self._log, start_new_session=True, **options)
        self._process = self._stack.enter_context(process)
        self._stack.callback(self._kill)
        threading.Thread(target=self._sabotage, args=[seed], daemon=True).start()

    def _kill(self) -> None:
        self._ending.set()
        self._process.stdin.close()
        if self._process.poll() is None:
            os.killpg(self._process.pid, signal.SIGKILL)

    def _sabotage(self, seed: int) -> None:
        """Arm one failure at a time, so that they cannot pile up while nothing is released."""
        deck = itertools.cycle(random.Random(seed).sample(_SABOTAGE, len(_SABOTAGE)))
        armed = 0
        while not self._ending.wait(SABOTAGE_SECONDS):
            if self.saboteur.struck.total() == armed:
                self.saboteur.arm(*next(deck))
                armed += 1

    def finish(self, ledger: Ledger) -> None:
        """Release all that can be released, and enter the rest in the ledger."""
        self._ending.set()
        self._process.stdin.close()
        assert self._process.wait(GIVE_UP_SECONDS) == 0, self._log.read_text()[-3000:]
        desk = race.desk_for(self._settings)
        for offset in itertools.count(0, PAGE_ROWS):
            if not (page := desk.held(HeldSearch(), PAGE_ROWS, offset)[0]):
                return
            for held in page:
                number = number_in(f"<{held.sender}>".encode())
                is_unsure = held.addressees[0].status is Fate.UNSURE
                ledger.add_held(held.id, number, desk.content(held.id), is_unsure)

    def counts(self) -> Counter[str]:
        log = self._log.read_text()
        counts = Counter({name: log.count(phrase) for name, phrase in _PHRASES.items()})
        counts["failures of the next hop"] = self.saboteur.struck.total()
        return counts

"""Run `postsift quarantine release` several times at once for the same ids, and kill some of them.

The arguments are a settings file and a seed. Once standard input closes, it releases what is left
and exits. It is a process of its own, so that it can fork each command without importing again."""

import argparse
import contextlib
import multiprocessing
import random
import select
import sys
import time
from pathlib import Path

from bench.chaos.mail import RELEASED_FOR
from postsift import cli, config
from postsift.quarantine.desk import Actor, Desk
from postsift.store.errors import StateError
from postsift.store.kept import Fate, HeldSearch

RACERS = 3
PAUSE_SECONDS = 0.5
MAX_IDS = 100  # for one command
KILLED = "a releaser was killed"


def desk_for(settings: Path) -> Desk:
    return Desk(config.load(argparse.Namespace(config=str(settings))), Actor("chaos"))


def _waiting(desk: Desk, is_thorough: bool) -> dict[Fate, list[str]]:
    """Unsure mail piles up, so only a thorough look is certain to get past it."""
    found: dict[Fate, list[str]] = {Fate.HELD: [], Fate.UNSURE: []}
    messages, _ = desk.held(HeldSearch(RELEASED_FOR), 30_000 if is_thorough else MAX_IDS)
    for message in messages:
        found.get(message.addressees[0].status, []).append(message.id)
    return found


def _race(settings: Path, ids: list[str], kill_after_seconds: float | None) -> None:
    command = ["quarantine", "release", "--config", str(settings), *ids]
    fork = multiprocessing.get_context("fork")
    racers = [fork.Process(target=cli.main, args=[command]) for _ in range(RACERS)]
    for racer in racers:
        racer.start()
    if kill_after_seconds is not None:
        racers[0].join(kill_after_seconds)
        racers[0].kill()
    for racer in racers:
        racer.join()
        if racer.exitcode < 0:
            print(KILLED, flush=True)
        assert racer.exitcode <= 0, "a releaser crashed"


def main(settings: Path, seed: int) -> None:
    desk, rng, seconds_per_id = desk_for(settings), random.Random(seed), 0.02
    cli.make_parser(["quarantine"])  # to import the command before the forks
    while True:
        is_ending = bool(select.select([sys.stdin], [], [], PAUSE_SECONDS)[0])
        with contextlib.suppress(StateError):
            waiting = _waiting(desk, is_thorough=is_ending or rng.random() < 0.05)
            if waiting[Fate.HELD]:
                # They also ask for some unsure mail, which they must not get.
                ids = waiting[Fate.HELD][:MAX_IDS] + waiting[Fate.UNSURE][:2]
                started, delay = time.monotonic(), rng.uniform(0, seconds_per_id * len(ids))
                _race(settings, ids, None if is_ending else delay)
                seconds_per_id = min((time.monotonic() - started) / len(ids), 0.1)
            elif is_ending:
                return


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))

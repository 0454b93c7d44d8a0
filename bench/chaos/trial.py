"""Deal the faults out over the messages, and run both."""

import contextlib
import random
import sys
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from bench.chaos.ledger import Ledger, Result, logged_events
from bench.chaos.saboteur import SABOTAGE
from bench.chaos.site import FAULTS, MODES, NEXT_HOP_SECONDS, Site, deferred_in_queue, empty_queue
from servers.base import wait_for

T = TypeVar("T")

SENDERS = 12
# In this many messages, each fault and each sabotage happens once.
ROUND_MESSAGES = 2500


def mode_of(number: int) -> str:
    return MODES[number % len(MODES)]


def _deal(deck: Sequence[T], messages: int, rng: random.Random) -> dict[int, T]:
    """Give each card to a message in every round, sparing the last tenth."""
    rounds = max(messages // ROUND_MESSAGES, 1)
    cards = [card for _ in range(rounds) for card in rng.sample(deck, len(deck))]
    return {(i + 1) * messages * 9 // 10 // len(cards): card for i, card in enumerate(cards)}


def run(messages: int, seed: int) -> Result:
    rng, start = random.Random(seed), time.monotonic()
    faults, sabotage = _deal(FAULTS, messages, rng), _deal(SABOTAGE, messages, rng)
    # Only the before-queue set-up sends XCLIENT.
    victims = {n: MODES[s[0] == "XCLIENT" or rng.randrange(2)] for n, s in sabotage.items()}
    with contextlib.ExitStack() as stack:
        site = Site(stack)
        ledger = Ledger(site.postfix.sink)
        site.releasers.start(seed)
        senders = stack.enter_context(ThreadPoolExecutor(SENDERS))
        gremlin = stack.enter_context(ThreadPoolExecutor(1))
        fault, sending = gremlin.submit(site.require_running), []
        for number in range(messages):
            wait_for(lambda n=number: n - len(ledger.replies) < SENDERS or ledger.collect())
            sending.append(senders.submit(ledger.send, site.ports[mode_of(number)], number))
            if number in sabotage:
                site.saboteurs[victims[number]].arm(*sabotage[number])
            if number in faults:
                fault.result()
                site.require_running()
                fault = gremlin.submit(faults[number], site)
            if number % 5000 == 4999:
                print(f"{number + 1} sent, {time.monotonic() - start:.0f} s", file=sys.stderr)
        for future in (fault, *sending):
            future.result()
        empty_queue(site.postfix)
        site.releasers.finish(ledger)
        empty_queue(site.postfix)
        site.require_running()
        return _result(site, ledger, Counter(f.__name__ for f in faults.values()), start)


def _result(site: Site, ledger: Ledger, faults: Counter[str], start: float) -> Result:
    condemned, struck, excuses, causes = set(), Counter(), Counter(), Counter()
    for saboteur in site.saboteurs.values():
        condemned |= saboteur.condemned
        struck += saboteur.struck
        for cause, numbers in saboteur.lost_replies(site.kills, NEXT_HOP_SECONDS).items():
            excuses.update(numbers)
            causes[cause] += len(numbers)
    outcomes = ledger.outcomes(condemned, excuses, deferred_in_queue(site.postfix))
    counts = {
        "Faults": faults,
        "Next hop": Counter(failures=struck.total(), kinds=len(struck)),
        "Replies that could not arrive": causes,
        "Releases": site.releasers.counts(),
        "postsift's log": logged_events(site.daemon.log().splitlines()),
    }
    return Result(outcomes, counts, time.monotonic() - start)

"""Send mail to two daemons without a pause, while their shared database comes and goes."""

import contextlib
import heapq
import itertools
import random
import sys
import threading
import time
from array import array
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np

from bench.chaos.cluster import OUTAGES, PORT, Cluster
from bench.chaos.ledger import FAILURES, Ledger, Result, logged_events
from bench.chaos.mail import GIVE_UP_SECONDS, Mix, send
from servers.client import Client

SENDERS = 12
MESSAGES_PER_CONNECTION = 50
# Held mail and large mail cost many times as much as the rest, so they are rarer here.
MIX = Mix(held_every=47, large_every=1000)
MAX_RETRY_SECONDS = 8
MAX_OUTAGE_SECONDS = 30
MAX_CALM_SECONDS = 30
# If the outages outlast the mail that was asked for, more follows at this gentler pace.
EXTRA_MAIL_PAUSE_SECONDS = 0.2


class _Senders:
    """They share one queue as an MTA's clients do, so a deferred message holds no other up."""

    def __init__(self, ledger: Ledger, messages: int) -> None:
        self._ledger, self.messages = ledger, messages
        self._lock = threading.Lock()
        self._retries: list[tuple[float, int]] = []  # a heap of (when, number)
        self._turns = itertools.cycle([True, False])
        self.started = 0
        self.may_finish = threading.Event()  # Until then they go on, even past `messages`.
        self.is_database_away = False
        # By whether the database was away: how long each ordinary message took, and the longest
        # time in which none was accepted.
        self.seconds = {False: array("f"), True: array("f")}
        self.longest_pause = {False: 0.0, True: 0.0}
        self._last_accepted = time.monotonic()

    def abandon(self) -> None:
        """Let every thread end soon, after an error or an interrupt."""
        with self._lock:
            self.messages = 0
            self._retries.clear()
        self.may_finish.set()

    def _next(self) -> int | None:
        """New mail and deferred mail take turns, as in Postfix's queue manager."""
        while True:
            with self._lock:
                has_new = self.started < self.messages or not self.may_finish.is_set()
                is_due = self._retries and self._retries[0][0] <= time.monotonic()
                if is_due and (next(self._turns) or not has_new):
                    return heapq.heappop(self._retries)[1]
                if has_new:
                    self.started += 1
                    return self.started - 1
                if not self._retries:
                    return None
            time.sleep(0.1)

    def run(self) -> None:
        while (number := self._next()) is not None:
            with Client(PORT) as client:
                self._send(client, number)
                for _ in range(MESSAGES_PER_CONNECTION - 1):
                    if (number := self._next()) is not None:
                        self._send(client, number)
                client.ask("QUIT")

    def _send(self, client: Client, number: int) -> None:
        if number >= self.messages:
            time.sleep(EXTRA_MAIL_PAUSE_SECONDS)
        ledger, start, was_away = self._ledger, time.monotonic(), self.is_database_away
        reply = send(client, number, MIX)
        with self._lock:
            now, is_away = time.monotonic(), was_away or self.is_database_away
            if not MIX.is_held(number):
                self.seconds[is_away].append(now - start)
                pause, self._last_accepted = now - self._last_accepted, now
                self.longest_pause[is_away] = max(self.longest_pause[is_away], pause)
            tries = ledger.deferrals[number]
            if reply.startswith(("2", "5")) or tries * MAX_RETRY_SECONDS > GIVE_UP_SECONDS:
                ledger.replies[number] = reply[:3]
            else:
                ledger.deferrals[number] += 1
                heapq.heappush(self._retries, (now + min(2**tries, MAX_RETRY_SECONDS), number))

    def timings(self, is_away: bool) -> dict[str, float]:
        median, high, most = np.percentile(self.seconds[is_away], [50, 99, 100]) * 1000
        return {
            "messages": len(self.seconds[is_away]),
            "ms at the median": round(median, 1),
            "ms at the 99th percentile": round(high, 1),
            "ms at most": round(most),
            "ms in the longest pause": round(self.longest_pause[is_away] * 1000),
        }


def _break_database(
    cluster: Cluster, senders: _Senders, rng: random.Random
) -> dict[str, Counter[str]]:
    """A first round of short outages always runs. Longer ones follow, sparing the last tenth."""
    outages, seconds = Counter(), Counter()

    def note_longest(name: str, value: float) -> None:
        seconds[name] = max(seconds[name], round(value, 1))

    try:
        for is_first in itertools.chain([True], itertools.repeat(False)):
            for outage, shortest in rng.sample([*OUTAGES.items()], len(OUTAGES)):
                if not is_first and senders.started > 0.9 * senders.messages:
                    return {"Outages": outages, "Seconds": seconds}
                time.sleep(1 if is_first else rng.uniform(1, MAX_CALM_SECONDS))
                start, senders.is_database_away = time.monotonic(), True
                outage(cluster, shortest if is_first else rng.uniform(shortest, MAX_OUTAGE_SECONDS))
                senders.is_database_away = False
                outages[outage.__name__] += 1
                seconds["of outage in all"] += round(time.monotonic() - start)
                note_longest(
                    "at most until both held mail again", cluster.seconds_until_both_hold()
                )
            note_longest("at most until both used a correction", cluster.seconds_until_both_learn())
    finally:
        senders.may_finish.set()


def run(messages: int, seed: int) -> Result:
    start = time.monotonic()
    with contextlib.ExitStack() as stack:
        cluster = Cluster(stack)
        ledger = Ledger(cluster.sink, MIX)
        senders = _Senders(ledger, messages)
        cluster.releasers.start(seed)
        threads = stack.enter_context(ThreadPoolExecutor(SENDERS + 1))
        stack.callback(senders.abandon)
        gremlin = threads.submit(_break_database, cluster, senders, random.Random(seed))
        running, reported = {gremlin, *(threads.submit(senders.run) for _ in range(SENDERS))}, 0
        while running:
            done, running = wait(running, timeout=0.1)
            for future in done:
                future.result()
            ledger.collect()
            if senders.started >= reported + 50_000:
                reported += 50_000
                print(f"{reported} sent, {time.monotonic() - start:.0f} s", file=sys.stderr)
        cluster.releasers.finish(ledger)
        cluster.stop_daemons()
        outcomes = ledger.outcomes()
        deferred = outcomes["deferred at first"]
        outcomes["ordinary mail deferred"] = [n for n in deferred if not MIX.is_held(n)]
        counts = gremlin.result() | {
            "Ordinary mail, database up": senders.timings(is_away=False),
            "Ordinary mail, database away": senders.timings(is_away=True),
            "History": cluster.history(),
            "Releases": cluster.releasers.counts(),
            "postsift's log": logged_events(cluster.log_lines()),
        }
    return Result(outcomes, counts, time.monotonic() - start, (*FAILURES, "ordinary mail deferred"))

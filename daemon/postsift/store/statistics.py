"""Count the history's rows over a period, for the console and for summaries."""

import json
import math
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postsift.envelope import fold_domain, mailbox_keys
from postsift.state import State
from postsift.store import history
from postsift.store import history_blocks as blocks
from postsift.store.sql import DAY_SECONDS, Sql, transaction_for_reading
from postsift.verdict import SCORE_PARTS, Reason

MIN_SCORE, MAX_SCORE = -10, 30
MAX_STEPS = 100_000
MAX_CACHE_BYTES = 128 * 1024 * 1024
_NAME_BYTES = 100  # about what an entry of a Counter takes
_BLOCKS_AT_ONCE = 256
_FOLDED_NAMES = 32_768
_SOME_POINTS = re.compile(r'",-?[1-9][0-9]*')  # after a finding's name, in the column `findings`

# A period is put together from spans of these lengths, which start at multiples of their length.
_SLOT_SECONDS, _HOUR_SECONDS = 300, 3600
_SPAN_SECONDS = DAY_SECONDS, _HOUR_SECONDS, _SLOT_SECONDS

_Span = tuple[float, float]  # its start, and its exclusive end
# For each slot that has rows, by its start: a sum that changes when a row comes or goes.
_Checksums = dict[int, int]


class Step(NamedTuple):
    start: float
    outcomes: Counter[str]
    spam: int


@dataclass
class Totals:
    steps: list[Step] = field(default_factory=list)
    outcomes: Counter[str] = field(default_factory=Counter)
    spam: int = 0  # messages whose score reached `tag_at`
    scores: Counter[int] = field(default_factory=Counter)  # rounded down, and clamped
    # The domain in From, or else that of the envelope's sender.
    senders: Counter[str] = field(default_factory=Counter)
    spam_senders: Counter[str] = field(default_factory=Counter)
    recipients: Counter[str] = field(default_factory=Counter)  # of spam; folded, without +detail
    reasons: Counter[str] = field(default_factory=Counter)  # the names in `tests=`, of spam


class _Tally(NamedTuple):
    """What is known of one span."""

    # The rows' times, by outcome and by whether they are spam. Any steps can be cut from these.
    times: dict[tuple[str, bool], NDArray[np.float64]]
    counters: dict[str, Counter[Any]]  # by the name of their field in `Totals`

    @property
    def size(self) -> int:
        names = sum(map(len, self.counters.values()))
        return sum(times.nbytes for times in self.times.values()) + _NAME_BYTES * (names + 20)


class Statistics:
    """Safe in any thread. Keep one for long, since it reads again only what has changed."""

    def __init__(self, state: State) -> None:
        self._state, self._lock = state, threading.Lock()
        self._block_checksums: dict[blocks.Extent, _Checksums] = {}
        self._cache: dict[_Span, tuple[int, _Tally]] = {}  # the least recently used comes first
        self._cache_bytes = 0

    def totals(self, since: float, until: float, step_seconds: float) -> Totals:
        """Count the rows from `since` up to, but not at, `until`. Raise StateError.

        The first step starts at `since`, and the last may be short. Empty steps are listed too."""
        if not (step_seconds > 0 and (until - since) / step_seconds <= MAX_STEPS):
            raise ValueError(f"step_seconds must be positive, and give at most {MAX_STEPS} steps")
        tallies = []
        if since < until and history.DATABASE.exists(self._state):
            with (
                self._lock,
                history.DATABASE.opened(self._state) as db,
                transaction_for_reading(db),
            ):
                spans = _spans(self._checksums(db, since, until), since, until, _SPAN_SECONDS)
                tallies = [self._tally(db, span, slots) for span, slots in spans.items()]
        count = max(math.ceil(round((until - since) / step_seconds, 6)), int(since < until))
        return _totals(_sum(tallies), [since + step_seconds * place for place in range(count)])

    def _checksums(self, db: Sql, since: float, until: float) -> _Checksums:
        """Get them from the search index, which is far quicker than asking the rows."""
        extents, old = blocks.extents(db, -math.inf, math.inf), self._block_checksums
        known = self._block_checksums = {one: old[one] for one in extents if one in old}
        wanted = {one.number: one for one in extents if one.newest >= since and one.oldest < until}
        new = [number for number, extent in wanted.items() if extent not in known]
        for start in range(0, len(new), _BLOCKS_AT_ONCE):
            for number, times in blocks.read(db, "times", new[start : start + _BLOCKS_AT_ONCE]):
                known[wanted[number]] = _checksums_of(blocks.times_in(times))
        sums = Counter[int]()
        for extent in wanted.values():
            sums.update(known[extent])
        return sums

    def _tally(self, db: Sql, span: _Span, slots: _Checksums) -> _Tally:
        start, end = span
        if start % _SLOT_SECONDS or end % _SLOT_SECONDS:  # a part of a slot is not asked for twice
            return _read(db, span)
        checksum = sum(slots.values()) % 2**64
        known_checksum, tally = self._cache.get(span, (None, None))
        if not tally or known_checksum != checksum:
            if end - start == DAY_SECONDS:
                hours = _spans(slots, start, end, [_HOUR_SECONDS])
                tally = _sum([self._tally(db, *hour) for hour in hours.items()])
            else:
                tally = _read(db, span)
        self._forget(span)
        self._cache[span] = checksum, tally
        self._cache_bytes += tally.size
        while self._cache_bytes > MAX_CACHE_BYTES:
            self._forget(next(iter(self._cache)))
        return tally

    def _forget(self, span: _Span) -> None:
        if span in self._cache:
            self._cache_bytes -= self._cache.pop(span)[1].size


def _checksums_of(times: NDArray[np.float64]) -> _Checksums:
    """The checksum of a slot is the sum of the bits of its times, modulo 2**64."""
    times = np.sort(times)
    starts, places = np.unique(times // _SLOT_SECONDS * _SLOT_SECONDS, return_index=True)
    sums = np.add.reduceat(times.view(np.uint64), places)
    return dict(zip(map(int, starts), sums.tolist(), strict=True))


def _spans(
    slots: _Checksums, since: float, until: float, lengths: Sequence[int]
) -> dict[_Span, _Checksums]:
    """Group the period's slots into the longest spans that fit inside it."""
    spans = defaultdict[_Span, _Checksums](dict)
    for slot, checksum in slots.items():
        span = max(slot, since), min(slot + _SLOT_SECONDS, until)
        for length in lengths:
            if since <= (start := slot - slot % length) and start + length <= until:
                span = start, start + length
                break
        if span[0] < span[1]:
            spans[span][slot] = checksum
    return spans


def _read(db: Sql, span: _Span) -> _Tally:
    query = """SELECT time, outcome, score, coalesce(nullif(author, ''), sender, ''),
            CASE WHEN score >= tag_at THEN reason END,
            CASE WHEN score >= tag_at THEN recipients END,
            CASE WHEN score >= tag_at THEN findings END
        FROM messages WHERE time >= ? AND time < ?"""
    rows = db.execute(query, span).fetchall()
    spam = [row for row in rows if row[4]]
    times = defaultdict(list)
    for row in rows:
        times[row[1], row[4] is not None].append(row[0])
    scores = np.array([row[2] for row in rows if row[2] is not None]).clip(MIN_SCORE, MAX_SCORE)
    recipients = "\n".join([row[5] for row in spam if row[5]]).splitlines()
    counters: dict[str, Counter[Any]] = {
        "scores": Counter(np.floor(scores).astype(int).tolist()),
        "senders": _domains(row[3] for row in rows),
        "spam_senders": _domains(row[3] for row in spam),
        "recipients": _count_as(_mailbox, recipients),
        "reasons": _test_names([row[4] for row in spam], [row[6] for row in spam]),
    }
    return _Tally({kind: np.array(found) for kind, found in times.items()}, counters)


def _count_as(fold: Callable[[str], str], names: Iterable[str]) -> Counter[str]:
    counts = Counter(map(fold, names))
    counts.pop("", None)
    return counts


# The same names recur in every span. These fold each only once, and all spans share the result.
@lru_cache(maxsize=_FOLDED_NAMES)
def _domain(name: str) -> str:
    return sys.intern(fold_domain(name))


@lru_cache(maxsize=_FOLDED_NAMES)
def _mailbox(address: str) -> str:
    return sys.intern(mailbox_keys(address)[1])


def _domains(addresses: Iterable[str]) -> Counter[str]:
    return _count_as(_domain, [one.rpartition("@")[2] for one in addresses if "@" in one])


def _test_names(reasons: list[str], findings: list[str]) -> Counter[str]:
    """Count the names that `Verdict.tests` gives. Making the verdicts would take far longer."""
    # It matters only whether a finding has points. With all of them set to 1, few rows differ.
    alike = _SOME_POINTS.sub('",1', "\n".join(findings)).splitlines()
    names = Counter[str]()
    for (reason, text), count in Counter(zip(reasons, alike, strict=True)).items():
        found = [f[0] for f in json.loads(text) if f[1] and f[0] not in SCORE_PARTS]
        for name in {Reason(reason).test_name, *found}:
            names[name] += count
    return names


def _sum(tallies: Sequence[_Tally]) -> _Tally:
    times = defaultdict(list)
    counters = defaultdict[str, dict[Any, int]](dict)
    for tally in tallies:
        for kind, found in tally.times.items():
            times[kind].append(found)
        for name, counter in tally.counters.items():
            total = counters[name]  # a plain dict is twice as quick as `Counter.update`
            for key, count in counter.items():
                total[key] = total.get(key, 0) + count
    return _Tally(
        {kind: np.concatenate(parts) for kind, parts in times.items()},
        {name: Counter(total) for name, total in counters.items()},
    )


def _totals(tally: _Tally, starts: list[float]) -> Totals:
    counters: dict[str, Any] = tally.counters
    totals = Totals(**counters)
    outcomes, spam = [Counter[str]() for _ in starts], [0] * len(starts)
    for (outcome, is_spam), times in tally.times.items():
        totals.outcomes[outcome] += len(times)
        counts = np.bincount(np.searchsorted(starts, times, side="right") - 1)
        for place in np.flatnonzero(counts).tolist():
            outcomes[place][outcome] += int(counts[place])
            spam[place] += int(counts[place]) * is_spam
    totals.steps, totals.spam = [*map(Step, starts, outcomes, spam)], sum(spam)
    return totals

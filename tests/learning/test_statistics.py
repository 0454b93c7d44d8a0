"""Totals over the history, against a plain count of the same verdicts."""

import math
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from postsift.envelope import Envelope, mailbox_keys
from postsift.store import history, statistics
from postsift.store.statistics import Statistics, Step, Totals
from postsift.verdict import Action, Finding, Reason, Verdict

DAY = 86_400
START = 20_000 * DAY
ADDRESSES = "a@x.test", "A+news@X.test", "b@例子.test", "c@z.test"
FINDINGS = Finding("TEXT", 3), Finding("SPF", 1, "a"), Finding("SPF", -1), Finding("NOTE", 0)


def some_verdict(rng, time):
    return Verdict(
        f"ID{time}",
        time,
        "smtp",
        Envelope(None, rng.choice([None, "", *ADDRESSES]), rng.sample(ADDRESSES, rng.randrange(3))),
        rng.choice([Action.ACCEPT, Action.TAG, Action.HOLD]),
        reason := rng.choice([Reason.SCORE, Reason.DENIED]),
        score=rng.choice([None, -50, -0.5, 4.99, 5, 7.5, 1000]),
        findings=rng.sample(FINDINGS, 3) if reason is Reason.SCORE else [Finding.final(reason, 9)],
        tag_at=5,
        author=rng.choice(["", *ADDRESSES]),
    )


def counted(verdicts, since, until, step):
    def between(start, end):
        return [one for one in verdicts if start <= one.time < min(end, until)]

    def outcomes_and_spam(some):
        return Counter(one.outcome for one in some), sum(one.spam for one in some)

    def domains(some):
        addresses = [one.author or one.envelope.sender for one in some]
        return Counter(mailbox_keys(address)[2] for address in addresses if address)

    rows = between(since, until)
    spam = [one for one in rows if one.spam]
    starts = [since + step * n for n in range(math.ceil((until - since) / step))]
    return Totals(
        [Step(start, *outcomes_and_spam(between(start, start + step))) for start in starts],
        *outcomes_and_spam(rows),
        Counter(min(max(math.floor(one.score), -10), 30) for one in rows if one.score is not None),
        domains(rows),
        domains(spam),
        Counter(mailbox_keys(to)[1] for one in spam for to in one.envelope.recipients),
        Counter(name for one in spam for name in one.tests.split(",")),
    )


@pytest.fixture
def db(any_state, stack):
    return stack.enter_context(history.DATABASE.opened(any_state))


@pytest.fixture
def verdicts(db):
    rng = random.Random(1)
    times = [START + rng.uniform(0, 3 * DAY) for _ in range(600)] + [START + DAY, START + 3600]
    history.append(db, made := [some_verdict(rng, time) for time in times])
    return made


def test_no_history_gives_empty_totals(any_state):
    steps = [Step(0, Counter(), 0), Step(60, Counter(), 0)]
    assert Statistics(any_state).totals(0, 100, 60) == Totals(steps)
    assert not history.DATABASE.exists(any_state)


@pytest.mark.parametrize("cache_bytes", [0, 20_000, statistics.MAX_CACHE_BYTES])
def test_any_period_is_counted_exactly(any_state, verdicts, monkeypatch, cache_bytes):
    monkeypatch.setattr(statistics, "MAX_CACHE_BYTES", cache_bytes)
    rng, source = random.Random(2), Statistics(any_state)
    periods = [(START, START + DAY, 3600), (START + DAY, START + DAY, 1), (0, 2 * START, START)]
    for _ in range(8):
        since = START + rng.uniform(-DAY, 2 * DAY)
        periods.append((since, since + rng.uniform(0, 3 * DAY), rng.choice([3600, 5000, DAY])))
    with ThreadPoolExecutor(3) as pool:
        found = [*pool.map(lambda period: source.totals(*period), periods)]
    assert found == [counted(verdicts, *period) for period in periods]
    assert sum(tally.size for _, tally in source._cache.values()) <= cache_bytes


def test_only_what_has_changed_is_read_again(any_state, db, verdicts, monkeypatch):
    source, period = Statistics(any_state), (START, START + 3 * DAY, DAY)
    source.totals(*period).senders.clear()  # which must not reach the cache
    spans, read = [], statistics._read
    monkeypatch.setattr(statistics, "_read", lambda db, span: spans.append(span) or read(db, span))
    assert (source.totals(*period), spans) == (counted(verdicts, *period), [])

    history.append(db, [late := some_verdict(random.Random(3), START + DAY + 10)])
    history.expire(db, before := START + 3601)
    left = [one for one in [*verdicts, late] if one.time >= before]
    assert source.totals(*period) == counted(left, *period)
    assert sorted(start - START for start, _ in spans) == [3600, DAY]


@pytest.mark.parametrize("period", [(0, 10, 0), (0, 10, -1), (0, 1e9, 1), (0, math.inf, DAY)])
def test_impossible_steps_are_refused(tmp_path, period):
    with pytest.raises(ValueError, match="step_seconds"):
        Statistics(tmp_path).totals(*period)

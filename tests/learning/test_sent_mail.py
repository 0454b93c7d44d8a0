"""The record of outgoing mail, and its copy in memory."""

import time

from postsift.store import sent, sent_mail
from postsift.store.sent_mail import Retention, SentMail
from postsift.store.sql import transaction


def remember(db, numbers):
    rows = [(sent.address_hash(f"{number}@example.net"),) for number in numbers]
    with transaction(db):
        sent.append(db, sent.CORRESPONDENTS, rows)


def known(copy):
    return [number for number in range(12) if copy.is_correspondent(f"{number}@example.net")]


def test_the_copy_follows_additions_expiry_and_trimming(any_state, monkeypatch):
    monkeypatch.setattr(sent_mail, "MAX_RECENT_HASHES", 3)
    copy = SentMail(Retention(30, 180))
    with sent.DATABASE.opened(any_state) as db:
        for batch in [0, 1, 1], [2, 3, 4, 5], [0, 6]:
            remember(db, batch)
            copy.refresh(db)
        assert known(copy) == [*range(7)]
        sent.trim(db, sent.CORRESPONDENTS._replace(max_rows=6))
        assert known(SentMail.load(any_state, copy.retention)) == [0, 2, 3, 4, 5, 6]
        sent.expire(db, sent.CORRESPONDENTS, time.time() + 1)
        copy.refresh(db)
        assert known(copy) == []


def test_a_host_with_a_slow_clock_is_still_heard(any_state, monkeypatch):
    copy, now = SentMail(Retention(30, 180)), time.time()
    with sent.DATABASE.opened(any_state) as db:
        remember(db, [1])
        copy.refresh(db)
        monkeypatch.setattr(time, "time", lambda: now - 3600)
        remember(db, [2])
        copy.refresh(db)
    assert known(copy) == [1, 2]
    monkeypatch.setattr(time, "time", lambda: now + 181 * 86_400)
    assert known(copy) == []

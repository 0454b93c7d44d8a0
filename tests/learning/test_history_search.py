"""The history's search index, against a plain scan of the same verdicts."""

import random
from itertools import islice

import pytest

from postsift.envelope import Envelope
from postsift.store import history, history_blocks, history_search
from postsift.store.history import Search
from postsift.verdict import Action, Delivery, Reason, Undelivered, Verdict

SUBJECTS = "", "Your INVOICE", "代开发票", "发货通知🚚", "Straße 100%_", "ПРИВЕТ\nмир"
ADDRESSES = "a@x.test", "A+news@X.test", "b@x.test", "a@y.test", "c@z.test"
FIELDS = {
    "id": ["odd7", "odd"],
    "sender": ["a@x.test", "a+news@x.test", "x.test", "z.test", "none.test"],
    "recipient": ["a@x.test", "a+news@x.test", "y.test", "b@y.test"],
    "subject": ["invoice", "发", "发票", "E", "%", "nothing"],
    "outcome": ["accept", "hold", "refused", "skip"],
    "login": ["ann", "BOB", "an"],
    "since": [100, 250.5],
    "until": [200, 300.5],
}


@pytest.fixture
def db(any_state, stack, monkeypatch):
    monkeypatch.setattr(history_blocks, "FULL_ROWS", 32)
    monkeypatch.setattr(history_blocks, "MAX_SMALL_BLOCKS", 4)
    monkeypatch.setattr(history_search, "PAGE_ROWS", 7)
    return stack.enter_context(history.DATABASE.opened(any_state))


def about(subject, time=1):
    verdict = Verdict(f"ID{time}", time, "smtp", Envelope(), Action.TAG, Reason.SCORE)
    return verdict._replace(subject=subject)


def some_verdict(rng, number):
    """Some arrive late, and some share a time."""
    envelope = Envelope(
        sender=rng.choice([None, "", *ADDRESSES]),
        recipients=rng.sample(ADDRESSES, rng.randrange(4)),
        login=rng.choice(["", "Ann", "bob"]),
    )
    outcome = rng.choice([Action.ACCEPT, Action.HOLD, Undelivered.REFUSED])
    reply = rng.choice(["", "250 ODD7", "250 odd77 xodd7", "250 queued as A1; 250 queued as Odd7"])
    return about(rng.choice(SUBJECTS), number - rng.choice([0, 0, 0, 1, 90]) + 90)._replace(
        id=f"ID{number:03}",
        envelope=envelope,
        author=rng.choice(["", *ADDRESSES]),
        delivery=Delivery(outcome, reply),
    )


def test_any_search_finds_what_a_scan_finds(db):
    rng, kept = random.Random(1), []
    while len(kept) < 400:
        batch = [some_verdict(rng, len(kept) + n) for n in range(rng.choice([1, 1, 3, 40]))]
        history.append(db, batch)
        history.expire(db, before=0)
        kept += [history.from_text(history.as_text(one)) for one in batch]
    history.expire(db, before=120)
    history.expire_subjects(db, before=170)
    kept = [one._replace(subject=one.subject * (one.time >= 170)) for one in kept]
    kept = sorted((one for one in kept if one.time >= 120), key=lambda one: (one.time, one.id))
    assert db.execute("SELECT sum(size) FROM blocks").fetchone() == (len(kept),)
    hits = 0
    for _ in range(150):
        names = rng.sample([*FIELDS], rng.randrange(4))
        search = Search(**{name: rng.choice(FIELDS[name]) for name in names})
        expected = [one for one in reversed(kept) if history_search.matches(one, search)]
        assert [*history.select(db, search)] == expected, search
        hits += bool(expected)
    assert 50 < hits < 140


@pytest.mark.parametrize(
    ("text", "places"),
    [
        ("r inVoi", [1]),
        ("发", [3, 2]),
        ("发票", [2]),
        ("票发", []),
        ("知🚚", [3]),
        ("🚚" * 40, []),
        ("STRASSE", [4]),
        ("%_", [4]),
        ("_%", []),
        ("привет\nМИР", [5]),
        ("\0\udcff", []),
    ],
    ids=ascii,
)
def test_any_part_of_a_subject_is_found_in_any_case(db, text, places):
    history.append(db, [about(subject, place) for place, subject in enumerate(SUBJECTS)])
    assert [one.time for one in history.select(db, Search(subject=text))] == places


def test_until_gives_the_next_page(db):
    history.append(db, [about("a", time + 0.1) for time in range(100)])
    search, times = Search(subject="a"), []
    while page := [one.time for one in islice(history.select(db, search), 30)]:
        search, times = search._replace(until=page[-1]), times + page
    assert times == [time + 0.1 for time in reversed(range(100))]


def test_small_blocks_are_merged(db):
    for time in range(70):
        history.append(db, [about("rare" * (time == 40), time)])
    history.expire(db, before=0)
    assert db.execute("SELECT size FROM blocks ORDER BY oldest").fetchall() == [(32,), (32,), (6,)]
    assert [one.time for one in history.select(db, Search(subject="rare"))] == [40]


@pytest.mark.parametrize("expire", [history.expire, history.expire_subjects, history.drop_oldest])
def test_expired_subjects_are_wholly_gone(db, any_state, expire):
    history.append(db, [about("Secret" if time < 50 else "Recent", time) for time in range(100)])
    expire(db, 50)
    tables = [db.execute(f"SELECT * FROM {table}").fetchall() for table in ("messages", "blocks")]
    assert "ecret" not in str(tables)
    assert len([*history.select(db, Search(subject="recent"))]) == 50
    if hasattr(any_state, "iterdir"):
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        assert b"ecret" not in (any_state / "history.db").read_bytes()


def test_no_space_is_spent_on_subjects_that_are_not_kept(db, any_state):
    history.append(db, [about("", time) for time in range(10)])
    assert db.execute("SELECT subjects, oldest_subject FROM blocks").fetchall() == [("", None)]
    assert not history.has_subjects(any_state)


def test_rows_of_version_2_are_indexed(any_state):
    older = history.DATABASE._replace(migrations=history.DATABASE.migrations[:2])
    with older.opened(any_state) as db:
        db.execute(
            """INSERT INTO messages (id, time, frontend, queue_id, client, author, recipients,
                action, outcome, reason, detail, tag_at, model, reply, findings)
            VALUES ('A', 1, 'smtp', '', '', 'a@x.test', ?, 'tag', 'tag', 'score', '', 5, '',
                '250 odd7', '[]')""",
            ["b@y.test\nc@z.test"],
        )
    search = Search("odd7", "x.test", "c@z.test", outcome="tag")
    assert [one.id for one in history.find(any_state, search)] == ["A"]

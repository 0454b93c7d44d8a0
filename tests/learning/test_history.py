"""The table of past verdicts, on SQLite and on PostgreSQL."""

import pytest

from filterlib import Feature
from postsift.address import parse_ip
from postsift.envelope import Envelope
from postsift.store import history
from postsift.store.history import Search
from postsift.verdict import Action, Delivery, Finding, Reason, Undelivered, Verdict


@pytest.fixture
def db(any_state, stack):
    return stack.enter_context(history.DATABASE.opened(any_state))


def verdict(number, reply="", author="", **envelope):
    base = Verdict(f"ID{number}", number, "smtp", Envelope(**envelope), Action.TAG, Reason.SCORE)
    return base._replace(author=author, delivery=Delivery(Action.TAG, reply))


def found(db, **search):
    return [int(verdict.time) for verdict in history.select(db, Search(**search))]


def test_a_verdict_comes_back_as_it_was(db):
    whole = Verdict(
        id="6B38ED38F440BBF3",
        time=1798911612.111346,
        frontend="smtp",
        envelope=Envelope(parse_ip("2001:db8::1"), "", ["李四@example.org", "b"], queue_id="4F"),
        action=Action.TAG,
        reason=Reason.SCORE,
        score=7.123456789,
        findings=[Finding("TEXT", 4.12), Finding("GIFT_CARD", 3.0, "rule 1")],
        tag_at=5.0,
        reject_at=10.0,
        author="a@example.com",
        model="0badc0de",
        delivery=Delivery(Undelivered.REFUSED, "554 No"),
        evidence=[Feature("link: through a shortener", 1.25, quotes_message=False)],
    )
    history.append(db, [whole])
    assert [*history.select(db, Search(id=whole.id.lower()))] == [whole]


def test_no_feature_that_quotes_the_message_is_kept(db):
    history.append(db, [verdict(1)._replace(evidence=[Feature("a secret", 9.0)])])
    assert "secret" not in str(db.execute("SELECT * FROM messages").fetchall())


def test_odd_bytes_are_spelled_out(db):
    history.append(db, [verdict(1, "250 \0", "\0@x", sender="\udcff@x", recipients=["a\nb@x"])])
    (stored,) = history.select(db, Search(sender="x"))
    assert stored.envelope[1:3] == ("\\udcff@x", ["a\\nb@x"])


@pytest.mark.parametrize(
    ("search", "numbers"),
    [
        ({"sender": "alice@example.com"}, [2, 1]),
        ({"sender": "alice+news@example.com"}, [1]),
        ({"sender": "example.com"}, [3, 2, 1]),
        ({"sender": "example.com", "since": 2}, [3, 2]),
        ({"recipient": "bob@example.org"}, [2, 1]),
        ({"recipient": "xn--fsqu00a.example"}, [2]),
        ({"recipient": "bob@example.org", "sender": "example.net"}, [2]),
        ({"id": "4f2a61c0"}, [1]),
        ({"id": "7B1D21C4"}, [1]),
        ({"id": "1rQx2a-0004Zk-0b"}, [2]),
        ({"id": "aB3+xY/9:R2"}, [3]),
        ({"id": "unusual77"}, [4]),
        ({"id": "7B1D"}, []),
    ],
    ids=str,
)
def test_searches(db, search, numbers):
    replies = "250 Ok: queued as 7B1D21C4", "250 OK id=1rQx2a-0004Zk-0b"
    bob = "Bob@example.org"
    verdicts = [
        verdict(
            1, replies[0], sender="Alice+news@Example.com", recipients=[bob], queue_id="4F2A61C0"
        ),
        verdict(
            2,
            replies[1],
            "alice@example.com",
            sender="a@example.net",
            recipients=["c@例子.example", bob],
        ),
        verdict(3, "250 <a@x> aB3+xY/9 Saved; 250 <b@x> aB3+xY/9:R2 Saved", "eve@example.com"),
        verdict(4, "250 Thanks for UNUSUAL77", recipients=["carol@example.org"]),
    ]
    history.append(db, verdicts)
    assert found(db, **search) == numbers


def test_many_rows_are_written_and_found_in_order(db):
    history.append(db, [verdict(number) for number in range(1234)])
    assert history.drop_oldest(db, 34) == 34
    assert found(db) == [*range(1233, 33, -1)]


@pytest.mark.parametrize(
    "search",
    [Search(id="ID1"), Search(id="x"), Search(sender="a.test"), Search(subject="a"), Search()],
)
def test_no_search_scans_the_rows(tmp_path, search):
    with history.DATABASE.opened(tmp_path) as db:
        history.append(db, [verdict(1, sender="a@a.test")._replace(subject="a")])
        db.set_trace_callback((queries := []).append)
        list(history.select(db, search._replace(until=9)))
        db.set_trace_callback(None)
        plan = [step[-1] for one in queries for step in db.execute(f"EXPLAIN QUERY PLAN {one}")]
    assert plan and [step for step in plan if step.startswith("SCAN messages")] == []


def test_the_history_expires_by_age_and_by_size(tmp_path, monkeypatch):
    count = "SELECT count(*) FROM messages"
    with history.DATABASE.opened(tmp_path) as db:
        history.append(db, [verdict(n)._replace(detail="x" * 1000) for n in range(2000)])
        history.expire(db, before=20)
        assert db.execute(count).fetchone() == (1980,)
        monkeypatch.setattr(history, "MAX_BYTES", 1_500_000)
        history.expire(db, before=20)
        assert 0 < db.execute(count).fetchone()[0] < 1500
        assert db.execute("SELECT max(time) FROM messages").fetchone() == (1999,)

"""Time the history on SQLite and PostgreSQL: searches, totals, migrations and shared writing.

The rows are synthetic, and skewed as a real site's are.
Run it with `make history`."""

import argparse
import contextlib
import json
import multiprocessing
import random
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from postsift.address import parse_ip
from postsift.envelope import Envelope
from postsift.state import State, parse_url
from postsift.store import history, history_schema
from postsift.store.database import Database
from postsift.store.history import Search
from postsift.store.sql import DAY_SECONDS, Sql, insert, transaction
from postsift.store.statistics import Statistics
from postsift.verdict import Action, Delivery, Finding, Reason, Verdict
from servers.postgresql import Server, postgresql

DAYS = 14
END = 1_800_001_234.5
START = END - DAYS * DAY_SECONDS
BATCH_ROWS = 500
WRITING_SECONDS = 4
PARTS = "searches", "migrations", "writers"

_WORDS = """meeting invoice report order project update your the for weekly account review request
    payment schedule delivery contract notice budget draft Re: Fwd: team question""".split()
_CHINESE = "关于 会议 通知 项目 报告 订单 合同 安排 审批 进度 发票 周报 确认 回复".split()


def verdict(rng: random.Random, when: float, place: float) -> Verdict:
    """`place` runs from 0 for the oldest row to 1 for the newest. A third of the mail is spam."""
    in_burst, is_rare = 0.05 < place < 0.07, rng.random() < 1e-5
    is_big = not (in_burst or is_rare) and rng.random() < 0.3
    is_spam = in_burst or (not is_big and rng.random() < 0.45)
    domain = "big.example" if is_big else f"sender{int(50_000 ** rng.random())}.example"
    domain = "burst.example" if in_burst else "rare.example" if is_rare else domain
    author = f"person{int(1000 ** rng.random())}@{domain}"
    count = rng.randint(2, 6) if rng.random() < 0.1 else 1
    recipients = [f"user{int(5000 ** rng.random())}@site.example" for _ in range(count)]
    if rng.random() < 0.3:
        subject = "".join(rng.choices(_CHINESE, k=7))
    else:
        subject = " ".join(rng.choices(_WORDS, k=6)).capitalize()
    subject += f" {rng.randrange(10**5)}" + " winner" * is_spam + " 中奖" * in_burst
    score = rng.uniform(5, 25) if is_spam else rng.uniform(-12, 4)
    action = Action.REJECT if score > 15 else Action.TAG if is_spam else Action.ACCEPT
    findings = [Finding(name, score / 4) for name in ("TEXT", "FRAME", "LAYOUT", "BASELINE")]
    findings += [Finding(name, 1.0) for name in ("SPF_FAIL", "LISTED") if rng.random() < score / 30]
    reply = f"250 2.0.0 Ok: queued as {rng.getrandbits(40):010X}" * (action is not Action.REJECT)
    return Verdict(
        id=f"{int(when):08X}{rng.getrandbits(32):08X}",
        time=when,
        frontend="smtp",
        envelope=Envelope(
            parse_ip(f"192.0.2.{rng.randrange(256)}"),
            author if rng.random() < 0.7 else f"bounce-{rng.getrandbits(32):x}@{domain}",
            recipients,
            login=f"user{rng.randrange(500)}" if not is_spam and rng.random() < 0.1 else "",
            queue_id=f"{rng.getrandbits(40):010X}",
        ),
        action=action,
        reason=Reason.SCORE,
        score=score,
        findings=findings,
        tag_at=5.0,
        reject_at=15.0,
        author=author,
        subject=subject,
        model="0badc0de",
        delivery=Delivery(reply=reply),
    )


def batches(rows: int, end: float = END) -> Iterator[list[Verdict]]:
    rng, period = random.Random(1), END - START
    made = (verdict(rng, end - period + period * n / rows, n / rows) for n in range(rows))
    while batch := [*islice(made, BATCH_ROWS)]:
        yield batch


def searches(old: Verdict) -> dict[str, Search]:
    big, site = "big.example", "site.example"
    return {
        "latest": Search(),
        "a week ago": Search(until=END - 7 * DAY_SECONDS),
        "reference": Search(id=old.id),
        "queue id": Search(id=old.envelope.queue_id),
        "unknown id": Search(id="0123456789"),
        "sender domain on 30%": Search(sender=big),
        "rare sender": Search(sender="rare.example"),
        "old burst": Search(sender="burst.example"),
        "unknown sender": Search(sender=f"nobody@{big}"),
        "recipient domain on all": Search(recipient=site),
        "rare recipient": Search(recipient=f"user4900@{site}"),
        "unknown recipient": Search(recipient=f"nobody@{site}"),
        "outcome on none": Search(outcome="hold"),
        "login": Search(login="user7"),
        "common Subject": Search(subject="INVOICE"),
        "Subject of the old burst": Search(subject="奖"),
        "unknown Subject": Search(subject="envoy"),
        "unknown Chinese Subject": Search(subject="退款"),
        "four common fields": Search(sender=big, recipient=site, subject="票", outcome="accept"),
        "three common fields, never together": Search(sender=big, recipient=site, outcome="tag"),
        "common Subject and outcome, never together": Search(subject="winner", outcome="accept"),
        "four common fields, never together": Search(
            sender=big, recipient=site, subject="winner", outcome="accept"
        ),
    }


def seconds(work: Callable[[], object], runs: int = 1) -> float:
    """The median time on the clock, since a server's work is not this process's."""
    found = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        found.append(time.perf_counter() - start)
    return statistics.median(found)


def used_bytes(state: State) -> int:
    with history.DATABASE.opened(state) as db:
        query = "SELECT pg_total_relation_size('messages') + pg_total_relation_size('blocks')"
        if isinstance(state, Path):
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(db.execute(query).fetchone()[0])


def fill(states: Sequence[State], rows: int) -> None:
    with contextlib.ExitStack() as stack:
        databases = [stack.enter_context(history.DATABASE.opened(state)) for state in states]
        for batch in batches(rows):
            for db in databases:
                with transaction(db):
                    history.append(db, batch)
                    history.expire(db, START)


def first_page(state: State, search: Search) -> list[Verdict]:
    return [*islice(history.find(state, search), 50)]


def time_reading(state: State, rows: int) -> dict[str, str]:
    results = {"bytes for each row": f"{used_bytes(state) / rows:.0f}"}
    for name, search in searches(next(batches(rows))[0]).items():
        took = seconds(partial(first_page, state, search), runs=5)
        results[f"search: {name} ({len(first_page(state, search))} found)"] = f"{took * 1e3:.0f} ms"
    source = Statistics(state)
    for name, days, step in ("all", 30, DAY_SECONDS), ("week", 7, 3600), ("day", 1, 3600):
        totals = partial(source.totals, END - days * DAY_SECONDS, END, step)
        if name == "all":
            results["totals: all, cold"] = f"{seconds(totals):.1f} s"
        results[f"totals: {name}, warm"] = f"{seconds(totals, runs=5) * 1e3:.0f} ms"
    return results


def _as_version_1(verdict: Verdict) -> list[object]:
    row = json.loads(history.as_text(verdict))
    points = [round(finding.points * 100) for finding in verdict.findings[:4]]
    row |= {"recipients": verdict.envelope.recipients, "points": points, "credit": 0}
    return [row[name] for name in history_schema._VERSION_1_FIELDS]


def _append_old(db: Sql, version: int, batch: list[Verdict]) -> None:
    records = [*map(_as_version_1, batch)]
    if version == 1:
        insert(db, "batches", ["time", "verdicts"], [(batch[-1].time, json.dumps(records))])
    else:
        rows = [*map(history_schema._from_version_1, records)]
        insert(db, "messages", history_schema._VERSION_2_COLUMNS, rows)


def _at_version(version: int) -> Database:
    return history.DATABASE._replace(migrations=history.DATABASE.migrations[:version])


def fill_old(state: State, version: int, rows: int) -> None:
    with _at_version(version).opened(state) as db:
        for batch in batches(rows):
            with transaction(db):
                _append_old(db, version, batch)


def time_migrations(state: State, rows: int) -> dict[str, str]:
    """Only SQLite ever had version 1. Its migration passes through version 2, so both are timed."""
    first = 1 if isinstance(state, Path) else 2
    fill_old(state, first, rows)
    took = [seconds(lambda to=to: _at_version(to).connect(state, 60).close()) for to in (2, 3)]
    return {
        "migration from version 2": f"{took[1]:.1f} s",
        "migration from version 1": f"{sum(took):.1f} s" if first == 1 else "",
    }


def _write(state: State, batch_rows: int, seed: int) -> tuple[int, float, float]:
    """Write as a `BatchWriter` does. Return the rows, the seconds and this process's CPU time."""
    rng = random.Random(seed)
    pool = [verdict(rng, END, 1) for _ in range(10_000)]
    rows, cpu, start = 0, 0.0, time.monotonic()
    while not rows or time.monotonic() < start + WRITING_SECONDS:
        batch = [_renewed(one, rng) for one in rng.sample(pool, batch_rows)]
        cpu -= time.process_time()
        with history.DATABASE.opened(state) as db, transaction(db):
            history.append(db, batch)
        cpu += time.process_time()
        rows += batch_rows
    with history.DATABASE.opened(state) as db, transaction(db):
        history.expire(db, 0)
    return rows, time.monotonic() - start, cpu


def _renewed(old: Verdict, rng: random.Random) -> Verdict:
    now = time.time()
    return old._replace(id=f"{int(now):08X}{rng.getrandbits(32):08X}", time=now)


def server_seconds(server: Server) -> float:
    """The CPU time of the server's processes, both running and ended (proc(5), fields 14 to 17)."""
    time.sleep(0.5)  # for the sessions that are ending
    stats = [Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2] for pid in server.pids()]
    return sum(int(ticks) for stat in stats for ticks in stat.split()[11:15]) / 100


def time_writers(server: Server, writers: int, batch_rows: int) -> list[str]:
    state = new_state(server)
    empty, before = used_bytes(state), server_seconds(server)
    with multiprocessing.Pool(writers) as pool:
        done = pool.starmap(_write, [(state, batch_rows, seed) for seed in range(writers)])
    rows, took, cpu = zip(*done, strict=True)
    return [
        str(writers),
        str(batch_rows),
        f"{sum(rows) / max(took):,.0f}",
        f"{(server_seconds(server) - before) / sum(rows) * 1e6:.0f}",
        f"{sum(cpu) / sum(rows) * 1e6:.0f}",
        f"{(used_bytes(state) - empty) / sum(rows):.0f}",
    ]


def new_state(server: Server) -> State:
    state = parse_url(server.new_database())
    assert state
    return state


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in headings, ["---"] * len(headings), *rows:
        print(f"| {' | '.join(row)} |")
    print(flush=True)


def print_both(rows: int, results: Sequence[dict[str, str]]) -> None:
    lines = [[name, *(one[name] for one in results)] for name in results[0]]
    print_table([f"{rows:,} rows", "SQLite", "PostgreSQL"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    args = parser.parse_args()
    parts = args.only or PARTS
    with tempfile.TemporaryDirectory() as folder, postgresql(durable=True) as server:
        if "searches" in parts:
            fill(states := [Path(folder, "new"), new_state(server)], args.rows)
            print_both(args.rows, [time_reading(state, args.rows) for state in states])
        if "migrations" in parts:
            states = [Path(folder, "old"), new_state(server)]
            print_both(args.rows, [time_migrations(state, args.rows) for state in states])
        if "writers" in parts:
            headings = "Writers", "Batch", "Rows/s", "Server µs/row", "Writer µs/row", "Bytes/row"
            cases = [(writers, size) for size in (10, 200) for writers in (1, 2, 4)]
            print_table(headings, [time_writers(server, *case) for case in cases])


if __name__ == "__main__":
    main()

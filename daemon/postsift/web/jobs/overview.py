"""Sum up the recent mail, and the health of the site."""

import math
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

import filterlib
from postsift.store import corrections, history, kept
from postsift.store.errors import StateError
from postsift.store.statistics import Totals
from postsift.symbols import Symbol
from postsift.telemetry.metrics import Metrics
from postsift.verdict import Reason
from postsift.web.jobs.caller import Caller
from postsift.web.jobs.inputs import Input
from postsift.web.labels import size_text
from postsift.web.text import harmless
from postsift.wording import verdicts
from postsift.wording.details import translated
from postsift.wording.phrase import Phrase

TOP_ROWS = 6
MAX_BARS = 48
NEARLY_FULL = 0.8
QUIET_SECONDS = 86_400

# For the reasons whose usual wording needs the particulars of one message.
_IN_GENERAL: dict[Reason | Symbol, Phrase] = {
    Reason.SCORE: Phrase("its score reached the threshold", "评分达到阈值"),
    Reason.DENIED: Phrase("its sender is on the deny list", "发件人在黑名单中"),
    Reason.LIMIT: Phrase("it is past a limit", "超出大小或结构限制"),
    Symbol.DANGEROUS_FILE: Phrase("it carries a dangerous file", "带有危险文件"),
    Symbol.HELD_FILE: Phrase("this site holds its type of file", "带有本站隔离的文件类型"),
    Symbol.REFUSED_FILE: Phrase("this site refuses its type of file", "带有本站拒收的文件类型"),
    Symbol.CLIENT_LISTED: Phrase("its server is on a DNS list", "发信服务器被列入 DNS 名单"),
    Symbol.SENDER_LISTED: Phrase("its sender is on a DNS list", "发件人被列入 DNS 名单"),
    Symbol.LINK_LISTED: Phrase("a link is on a DNS list", "链接被列入 DNS 名单"),
    Symbol.PROTECTED_NAME: Phrase("it misuses a protected name", "冒用受保护的姓名"),
    Symbol.LOOKALIKE_DOMAIN: Phrase("its domain imitates another", "使用仿冒域名"),
}
_State = Literal["ok", "warning", "failed"]


class OverviewQuery(Input):
    hours: Annotated[int, Meta(ge=1, le=24 * 366)] = 24


class Interval(Struct):
    start: float
    outcomes: dict[str, int]


class Tally(Struct):
    name: str
    count: int
    label: str = ""


class Vital(Struct):
    name: Literal["database", "model", "quarantine", "last_message", "workers", "faults"]
    state: _State
    message: str
    value: float | None = None


class Overview(Struct):
    since: float
    step_seconds: int
    total: int
    spam: int
    waiting: int | None  # in the quarantine now
    outcomes: dict[str, int]
    steps: list[Interval]
    scores: dict[int, int]
    tag_at: float
    senders: list[Tally]
    spam_senders: list[Tally]
    spam_recipients: list[Tally]
    spam_reasons: list[Tally]
    health: list[Vital]


def overview(caller: Caller, query: OverviewQuery) -> Overview:
    """Count the mail of the last hours, and report the site's health."""
    hours = next(one for one in (1, 6, 24, 168, 336) if query.hours / one <= MAX_BARS)
    step, now = 3600 * hours, time.time()
    # Steps start on the local clock's hours, and the last one is still filling.
    last = now - (now + time.localtime(now).tm_gmtoff) % min(step, 86_400)
    since = last - (math.ceil(query.hours / hours) - 1) * step
    totals, waiting = Totals(), None
    try:
        totals = caller.site.statistics.totals(since, last + step, step)
        _, waiting = caller.desk.held(kept.HeldSearch(), 0)
        if corrections.DATABASE.exists(caller.state):
            corrections.DATABASE.connect(caller.state, corrections.MAX_READ_WAIT_SECONDS).close()
        database = Vital("database", "ok", caller.tell("Working", "正常"))
    except StateError as error:
        database = Vital("database", "failed", harmless(str(error)))
    reasons = _top(totals.reasons)
    for reason in reasons:
        reason.label = caller.say(_meaning(reason.name).as_sentence()).rstrip(".。")
    return Overview(
        since=since,
        step_seconds=step,
        total=totals.outcomes.total(),
        spam=totals.spam,
        waiting=waiting,
        outcomes=dict(totals.outcomes),
        steps=[Interval(one.start, dict(one.outcomes)) for one in totals.steps],
        scores=dict(sorted(totals.scores.items())),
        tag_at=caller.config.policy.thresholds.tag_at,
        senders=_top(totals.senders),
        spam_senders=_top(totals.spam_senders),
        spam_recipients=_top(totals.recipients),
        spam_reasons=reasons,
        health=[database, *_health(caller, database.state == "ok")],
    )


def _top(counts: Counter[str]) -> list[Tally]:
    return [Tally(harmless(name), count) for name, count in counts.most_common(TOP_ROWS)]


def _meaning(test: str) -> Phrase:
    if test in Symbol.__members__:
        return _IN_GENERAL.get(Symbol[test]) or translated(Symbol[test].detail)
    for reason, rule in verdicts.RULES.items():
        if reason.test_name == test:
            return _IN_GENERAL.get(reason, rule)
    return _IN_GENERAL[Reason.SCORE] if test == Reason.SCORE.test_name else Phrase(test, test)


def _health(caller: Caller, has_database: bool) -> Iterator[Vital]:
    checks: dict[Any, Callable[[Caller], tuple[_State, str, float | None]]] = {"model": _model}
    if has_database:
        checks |= {"quarantine": _quarantine, "last_message": _last_message}
    for name, check in checks.items():
        try:
            yield Vital(name, *check(caller))
        except (StateError, filterlib.InputError) as error:
            yield Vital(name, "failed", harmless(str(error)))
    if caller.site.counters:
        yield from _daemon(caller, caller.site.counters.metrics)


def _model(caller: Caller) -> tuple[_State, str, None]:
    return "ok", caller.site.model().id, None


def _quarantine(caller: Caller) -> tuple[_State, str, float]:
    used, limit = 0, caller.config.limits.quarantine_bytes
    if kept.DATABASE.exists(caller.state):
        with kept.DATABASE.opened(caller.state, corrections.MAX_READ_WAIT_SECONDS) as db:
            used = kept.used_bytes(db, is_held=True)
    share, sizes = used / limit, (size_text(used), size_text(limit))
    if share >= NEARLY_FULL:
        message = caller.tell(
            "{} of {}. Once it is full, mail that should be held is deferred.",
            "已用 {}，共 {}。占满后，应隔离的邮件将暂缓接收。",
            *sizes,
        )
        return "warning", message, share
    return "ok", caller.tell("{} of {}", "已用 {}，共 {}", *sizes), share


def _last_message(caller: Caller) -> tuple[_State, str, float | None]:
    with closing(caller.site.verdicts(history.Search())) as found:
        last = next(found, None)
    if not last:
        return "warning", caller.tell("None yet", "尚无邮件"), None
    is_quiet = time.time() - last.time > QUIET_SECONDS
    shown = time.strftime("%Y-%m-%d %H:%M", time.localtime(last.time))
    return "warning" if is_quiet else "ok", shown, last.time


def _daemon(caller: Caller, metrics: Metrics) -> Iterator[Vital]:
    serving, restarts = (int(next(metrics.totals(n))[1]) for n in ("workers", "worker_restarts"))
    wanted = metrics.table.columns - 1
    state: _State = "failed" if not serving else "ok" if serving >= wanted else "warning"
    message = caller.tell(
        "{} of {} serving, {} restarted", "{} / {} 运行中，重启过 {} 次", serving, wanted, restarts
    )
    yield Vital("workers", state, message, serving)
    faults = Counter[str]()
    for (_, kind), count, _ in metrics.totals("errors"):
        faults[kind] += int(count)
    listed = ", ".join(f"{kind} {count}" for kind, count in (+faults).most_common())
    message = caller.tell("Since the start: {}", "启动以来：{}", listed or Phrase("none", "无"))
    yield Vital("faults", "warning" if listed else "ok", message, faults.total())

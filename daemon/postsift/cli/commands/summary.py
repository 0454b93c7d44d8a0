"""`postsift summary`: sum up the last week of mail, in the terminal or in a message."""

import argparse
import heapq
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from datetime import date, datetime, timedelta
from typing import NamedTuple

from postsift import config
from postsift.cli import inputs, times
from postsift.config import Config, options, values
from postsift.config.schema import Language
from postsift.config.table import read_value
from postsift.errors import UsageError
from postsift.quarantine.digest import inert, notice
from postsift.quarantine.sending import Sending, required_relay, send
from postsift.state import State
from postsift.store import corrections, database, history, kept
from postsift.store.corrections import Label
from postsift.store.sql import DAY_SECONDS
from postsift.store.statistics import Statistics
from postsift.terminal import printable

DEFAULT_DAYS = 7
MAX_LISTED = 10


class Day(NamedTuple):
    date: str  # in local time
    messages: int
    spam: int


class Summary(NamedTuple):
    """The fields are the keys of `--json`. Each mapping has its largest count first."""

    since: float
    until: float
    messages: int
    spam: int
    days: list[Day]  # from the first one that had mail
    outcomes: dict[str, int]
    spam_senders: dict[str, int]
    spam_recipients: dict[str, int]
    spam_reasons: dict[str, int]
    held: int  # now, from whatever period
    held_bytes: int
    corrections: dict[str, int]  # by label


class _Wording(NamedTuple):
    title: str
    period: str
    no_mail: str
    volume: str
    days: str
    day: str
    outcomes: str
    spam_senders: str
    spam_recipients: str
    spam_reasons: str
    held: str
    corrections: str
    outcome_names: Mapping[str, str]


_WORDING = {
    Language.ENGLISH: _Wording(
        title="Spam filter summary for {host}",
        period="From {since} to {until}",
        no_mail="The history has no mail from this period.",
        volume="Messages: {messages:,}. Spam: {spam:,} ({share:.1%}).",
        days="Messages by day",
        day="{date}  {messages:>9,} in all  {spam:>9,} spam",
        outcomes="Outcomes",
        spam_senders="Top senders of spam",
        spam_recipients="Top recipients of spam",
        spam_reasons="Top reasons for spam",
        held="Held in the quarantine now: {count:,} ({mebibytes:,.1f} MiB).",
        corrections="Corrections made: {spam:,} as spam, {ham:,} as wanted, {forget:,} withdrawn.",
        outcome_names={
            "accept": "accepted",
            "tag": "tagged as spam",
            "reject": "refused",
            "quarantine": "held by the mail server",
            "hold": "held in the quarantine",
            "skip": "passed on untouched",
            "unscanned": "passed on unscanned",
            "tempfail": "deferred",
            "refused": "refused by the next hop",
        },
    ),
    Language.CHINESE: _Wording(
        title="{host} 垃圾邮件过滤汇总",
        period="统计时段：{since} 至 {until}",
        no_mail="该时段内没有邮件记录。",
        volume="共处理邮件 {messages:,} 封，其中垃圾邮件 {spam:,} 封，占 {share:.1%}。",
        days="每日邮件量",
        day="{date}  共 {messages:>9,} 封  垃圾邮件 {spam:>9,} 封",
        outcomes="处理结果",
        spam_senders="垃圾邮件的主要来源域名",
        spam_recipients="收到垃圾邮件最多的收件人",
        spam_reasons="判为垃圾邮件的主要原因",
        held="隔离区现有邮件 {count:,} 封（{mebibytes:,.1f} MiB）。",
        corrections="纠正记录：标为垃圾邮件 {spam:,} 次，标为正常邮件 {ham:,} 次，"
        "撤销 {forget:,} 次。",
        outcome_names={
            "accept": "正常接收",
            "tag": "标记为垃圾邮件",
            "reject": "拒收",
            "quarantine": "由邮件服务器隔离",
            "hold": "存入隔离区",
            "skip": "跳过检查，原样转交",
            "unscanned": "未能扫描，已转交",
            "tempfail": "暂缓接收",
            "refused": "被下一跳服务器拒收",
        },
    ),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--since",
        type=times.parse_time,
        default=f"{DEFAULT_DAYS}d",
        metavar="TIME",
        help=f"{times.HELP} (default: %(default)s)",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print one JSON object")
    output.add_argument(
        "--mail",
        action="append",
        default=[],
        metavar="ADDRESS",
        help="send it there through release_to, and print nothing; may be repeated",
    )
    config.add_arguments(parser)
    options.add(parser, {"release_to": options.SERVING["release_to"]})


def run(args: argparse.Namespace) -> int:
    settings, now = config.load(args), time.time()
    state = database.required(settings.state)
    addresses = [read_value(values.mailbox, address, "--mail") for address in args.mail]
    if addresses:
        required_relay(settings)
    if args.since > now:
        raise UsageError("--since is in the future")
    summary = _gather(history.required(state), max(args.since, 0.0), now)
    if addresses:
        return _mail(summary, settings, addresses)
    if args.json:
        print(json.dumps(summary._asdict() | {"days": [day._asdict() for day in summary.days]}))
    else:
        print(_text(summary, settings, printable))
    return 0


def _gather(state: State, since: float, until: float) -> Summary:
    statistics = Statistics(state)
    totals = statistics.totals(since, until, DAY_SECONDS)
    first = next((step.start for step in totals.steps if step.outcomes), until)
    days = [*_days(statistics, first, since, until)]
    while days and not days[0].messages:
        del days[0]
    return Summary(
        since,
        until,
        totals.outcomes.total(),
        totals.spam,
        days,
        _top(totals.outcomes, len(totals.outcomes)),
        _top(totals.spam_senders),
        _top(totals.recipients),
        _top(totals.reasons),
        *_held(state),
        _corrections(state, since),
    )


def _days(statistics: Statistics, first: float, since: float, until: float) -> Iterator[Day]:
    """Each day is counted by itself, since a change of the clocks makes one longer or shorter."""
    day = date.fromtimestamp(first)
    while (start := _midnight(day)) < until:
        end = _midnight(following := day + timedelta(days=1))
        totals = statistics.totals(max(start, since), min(end, until), DAY_SECONDS)
        yield Day(day.isoformat(), totals.outcomes.total(), totals.spam)
        day = following


def _midnight(day: date) -> float:
    return datetime(day.year, day.month, day.day).timestamp()


def _top(counts: Counter[str], most: int = MAX_LISTED) -> dict[str, int]:
    return dict(heapq.nsmallest(most, counts.items(), key=lambda item: (-item[1], item[0])))


def _held(state: State) -> tuple[int, int]:
    if not kept.DATABASE.exists(state):
        return 0, 0
    with kept.DATABASE.opened(state) as db:
        return kept.count_held(db, kept.HeldSearch()), kept.used_bytes(db, is_held=True)


def _corrections(state: State, since: float) -> dict[str, int]:
    counts = Counter({label.value: 0 for label in Label})
    if corrections.DATABASE.exists(state):
        with corrections.DATABASE.opened(state) as db:
            query = "SELECT label, count(*) FROM journal WHERE time >= ? GROUP BY label"
            counts.update(dict(db.execute(query, [since]).fetchall()))
    return _top(counts)


def _text(summary: Summary, settings: Config, made_safe: Callable[[str], str]) -> str:
    """`made_safe` is applied to every name that may come from mail."""
    words, total = _WORDING[settings.language], summary.messages
    period = words.period.format(since=times.shown(summary.since), until=times.shown(summary.until))
    paragraphs = [
        f"{words.title.format(host=settings.hostname)}\n{period}",
        words.volume.format(messages=total, spam=summary.spam, share=summary.spam / total)
        if total
        else words.no_mail,
    ]

    def add_list(heading: str, lines: list[str]) -> None:
        if lines:
            paragraphs.append("\n  ".join([heading, *lines]))

    add_list(words.days, [words.day.format(**day._asdict()) for day in summary.days])
    for heading, counts, whole, shown in (
        (words.outcomes, summary.outcomes, total, words.outcome_names.__getitem__),
        (words.spam_senders, summary.spam_senders, summary.spam, made_safe),
        (words.spam_recipients, summary.spam_recipients, summary.spam, made_safe),
        (words.spam_reasons, summary.spam_reasons, summary.spam, made_safe),
    ):
        add_list(heading, [f"{n:>9,} {n / whole:>7.1%}  {shown(key)}" for key, n in counts.items()])
    held = words.held.format(count=summary.held, mebibytes=summary.held_bytes / 2**20)
    return "\n\n".join([*paragraphs, f"{held}\n{words.corrections.format(**summary.corrections)}"])


def _mail(summary: Summary, settings: Config, addresses: list[str]) -> int:
    subject = _WORDING[settings.language].title.format(host=settings.hostname)
    text, problems = _text(summary, settings, inert), inputs.ProblemReporter()
    for address in dict.fromkeys(addresses):
        # The null sender, so that neither a bounce nor an automatic reply comes back.
        attempts = send(settings, "", [address], notice(settings, address, subject, text))
        result, reply = attempts[address]
        if result is not Sending.DONE:
            fate = "may not have reached" if result is Sending.UNKNOWN else "was not sent to"
            problems.report_problem(f"the summary {fate} {address}: {reply}")
    return problems.exit_status

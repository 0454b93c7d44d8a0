"""Measure what a site's rules, a full store of corrections and the console's history cost."""

import itertools
import random
import re
import tempfile
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

import filterlib
from bench import mail
from bench.speed import commands, daemon
from bench.speed.classes import for_warming
from bench.speed.figures import Figure, number
from bench.speed.load import race
from filterlib.features.evidence import link_host
from postsift.policy import Policy
from postsift.store import corrections
from postsift.store.corrections import MAX_CORRECTIONS, Label, Reporter
from postsift.store.reports import ReportReader

# The first user is the recipient of the mail that is measured.
USERS = ["bob@example.org", *(f"user{n}@example.org" for n in range(39))]
REPORTS_AT_ONCE = 20

_EXTENSIONS = "ace arj cab chm hta iqy one svg xll xlsm".split()
_HEADERS = "x-mailer user-agent reply-to message-id received".split()
_PHRASE = re.compile(r"([A-Za-z]{4,12}) ([A-Za-z]{4,12})|([\u4e00-\u9fff]{2})([\u4e00-\u9fff]{2})")


def _phrases(texts: Sequence[str]) -> Iterator[str]:
    """Patterns for two words from the middle of each text. One in five has a counted repeat."""
    gaps = itertools.cycle([r"\s*", r"\W*", " ?", r"[\s_-]*", ".{0,20}"])
    for text in texts:
        if found := _PHRASE.search(text, len(text) // 3):
            yield "(?i)" + next(gaps).join(filter(None, found.groups()))


def _domains(names: Sequence[str]) -> Iterator[str]:
    return (re.escape(name) for name in dict.fromkeys(names) if re.fullmatch(r"[a-z0-9.-]+", name))


def rules(training: Sequence[mail.Labelled]) -> list[str]:
    """The tables of 200 rules, as a postmaster would write them against past spam."""
    spam = random.Random(0).sample([message.raw for message in training if message.spam], 600)
    read = [*map(filterlib.read, spam)]
    subjects, bodies = _phrases([m.subject for m in read]), _phrases([m.text for m in read])
    senders = _domains([m.sender.domain for m in read])
    hosts = _domains([link_host(link.target) or "" for m in read for link in m.links[:1]])
    patterns = [
        *(f"body = '{next(bodies)}'" for _ in range(60)),
        *(f"subject = '{next(subjects)}'" for _ in range(40)),
        *(f"from = '@{next(senders)}$'" for _ in range(25)),
        *(f"link = '^https?://{next(hosts)}/'" for _ in range(25)),
        *(f"subject = '{next(subjects)}'\nbody = '{next(bodies)}'" for _ in range(10)),
        *(f"subject = '{next(subjects)}'\nfrom = '@{next(senders)}$'" for _ in range(10)),
        *(rf"attachment = '(?i)\.{extension}$'" for extension in _EXTENSIONS),
        *(f"header.{name} = '(?i){next(senders)}'" for name in _HEADERS * 3),
        *(f"header = '(?i)^x-[a-z-]+: .*{next(senders)}'" for _ in range(5)),
    ]
    return [
        f'[[policy.rules]]\nname = "RULE_{count}"\npoints = 1\n{pattern}\n'
        for count, pattern in enumerate(patterns)
    ]


def fill_store(state: Path, training: Sequence[mail.Labelled]) -> None:
    """Store corrections until the store is at its cap. One in five is the administrator's.

    The model has this mail right, and a report that agrees with it would teach little. So the
    messages nearest the threshold are each reported as the opposite of their verdict."""
    scored = [(mail.score(message.raw) - filterlib.TAG_SCORE, message) for message in training[::5]]
    nearest = iter(sorted(scored, key=lambda pair: abs(pair[0])))
    users = [Reporter(user, personal=True) for user in USERS]
    reporters = itertools.cycle(users + [Reporter("admin", personal=False)] * 10)
    while batch := [*itertools.islice(nearest, REPORTS_AT_ONCE)]:
        reporter = next(reporters)
        for label, is_flagged in (Label.SPAM, False), (Label.HAM, True):
            reader = ReportReader(mail.scanner().model, Policy(), label, reporter, as_is=True)
            raws = [message.raw for margin, message in batch if (margin >= 0) == is_flagged]
            reports = [report for raw in raws for report in reader.read(raw)]
            if corrections.learn(state, reports, label, reporter).dropped:
                return
    raise RuntimeError("there is too little mail to fill the store")


async def measure(mix: Sequence[bytes], training: Sequence[mail.Labelled]) -> AsyncIterator[Figure]:
    tables = rules(training)
    extras = f"{len(tables)} rules, {MAX_CORRECTIONS:,} corrections and the console"
    with tempfile.TemporaryDirectory() as folder:
        fill_store(state := Path(folder), training)
        for way in "milter", "spamd":
            with (
                daemon.running(1) as plain,
                daemon.running(1, "".join(tables), state, console=True) as full,
            ):
                contestants = {"plain": getattr(plain, way), "full": getattr(full, way)}
                await race(contestants, for_warming(training))
                without, with_ = (one.cpu_ms for one in (await race(contestants, mix)).values())
            measure, more = f"More CPU with {extras}, by {way}", 100 * (with_ / without - 1)
            note = f"{number(without)} ms a message without, {number(with_)} ms with"
            yield Figure(measure, more, "%", "at most", 25, note)
        measure = f"to ready with {MAX_CORRECTIONS:,} corrections"
        first = commands.time_to_ready(f"First start {measure}", state)
        yield first._replace(note="they are fitted, as after an upgrade or with PostgreSQL")
        corrections.adapted(filterlib.load(), state, Policy(), keep_fit=True)  # as a daemon does
        yield commands.time_to_ready(f"Restart {measure}", state)

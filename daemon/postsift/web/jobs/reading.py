"""Describe a verdict, and the message itself if it is at hand."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

import filterlib
from filterlib import Feature, Message, Part
from filterlib.reading.headers import Mailbox
from filterlib.reading.message import Place
from postsift.headers import header_end
from postsift.verdict import NEVER, Reason, Verdict
from postsift.web.jobs.caller import Caller
from postsift.web.text import Span, harmless, harmless_lines, marked
from postsift.wording import evidence, verdicts
from postsift.wording.details import translated

MAX_HEADER_BYTES = 32 * 1024
MAX_LISTED = 50  # links, or files
MAX_LINE_CHARACTERS = 500


class ScorePart(Struct):
    name: str
    points: float
    label: str


class Judgement(Struct):
    """Why a message got its verdict."""

    score: float | None
    is_spam: bool
    tag_at: float
    hold_at: float | None
    reject_at: float | None
    rule: str
    reasons: list[str]
    unverified: str
    parts: list[ScorePart]


class ShownText(Struct):
    place: str
    spans: list[Span]


class ShownLink(Struct):
    target: str
    text: str


class ShownFile(Struct):
    name: str
    hazards: list[str]


class ShownMail(Struct):
    """What a mail program would show, as plain text."""

    author: str
    reply_to: str
    subject: list[Span]
    texts: list[ShownText]
    links: list[ShownLink]
    files: list[ShownFile]
    header: str


def judgement(caller: Caller, verdict: Verdict, itemised: evidence.Itemised | None) -> Judgement:
    is_scored = verdict.reason is Reason.SCORE
    unverified = verdict.unverified and caller.say(translated(verdict.unverified).as_sentence())
    return Judgement(
        score=None if verdict.score is None else verdict.shown_score,
        is_spam=verdict.spam,
        tag_at=verdict.tag_at,
        hold_at=None if verdict.hold_at == NEVER else verdict.hold_at,
        reject_at=None if verdict.reject_at == NEVER else verdict.reject_at,
        rule=caller.say(verdicts.rule(verdict).as_sentence()),
        reasons=[*map(caller.say, evidence.reasons(verdict, itemised))] if is_scored else [],
        unverified=unverified,
        parts=[
            ScorePart(one.name, round(one.points, 2), caller.say(verdicts.described(one)))
            for one in verdict.findings
            if is_scored and round(one.points, 2)
        ],
    )


def itemise(model: filterlib.Model, message: Message) -> evidence.Itemised:
    assessment = model.assess(message)
    return evidence.Itemised(model.itemise(assessment), assessment.reading.view)


def shown_mail(
    caller: Caller, raw: bytes, message: Message, itemised: evidence.Itemised | None
) -> ShownMail:
    """A user is not shown the header, which names the other recipients."""
    parts: Mapping[str, Sequence[Feature]]
    parts, view = itemised or evidence.Itemised({}, message)
    words = parts.get(Part.TEXT, ())
    # Only the text that gave the score is marked.
    texts = {Place.BODY: (message.text, ()), view.place: (view.text, words)}
    header = raw[: min(header_end(raw), MAX_HEADER_BYTES)] if caller.role else b""
    links = [*dict.fromkeys([*message.links, *view.links])]
    return ShownMail(
        author=_mailbox(message.sender),
        reply_to=_mailbox(message.reply_to),
        subject=marked(harmless(message.subject), words),
        texts=[
            ShownText(caller.say(translated(place)), marked(harmless_lines(text).strip(), terms))
            for place, (text, terms) in texts.items()
        ],
        links=[ShownLink(_line(link.target), _line(link.text)) for link in links[:MAX_LISTED]],
        files=[
            ShownFile(_line(file.name), [caller.say(translated(h)) for h in sorted(file.hazards)])
            for file in sorted(message.files, key=lambda file: not file.hazards)[:MAX_LISTED]
        ],
        header=harmless_lines(header.decode(errors="replace")).rstrip(),
    )


def _line(text: str) -> str:
    return harmless(text[:MAX_LINE_CHARACTERS])


def _mailbox(mailbox: Mailbox) -> str:
    name, address = _line(mailbox.name), _line(mailbox.address)
    return f"{name} <{address}>" if name and address else name or address

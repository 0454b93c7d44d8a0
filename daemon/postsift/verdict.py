"""Define the record of what was found in a message and what became of it.

Header fields, the log line, the metrics, the history, `explain` and `why` are all views of it."""

import random
import time
from collections.abc import Sequence
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from filterlib import Feature, Part
from postsift.envelope import Envelope

NEVER = float("inf")  # as a threshold


class Action(StrEnum):
    ACCEPT = "accept"
    TAG = "tag"
    REJECT = "reject"
    QUARANTINE = "quarantine"  # in the MTA's hold queue
    HOLD = "hold"  # in our own quarantine
    SKIP = "skip"  # passed on untouched
    UNSCANNED = "unscanned"  # passed on, marked as not scanned


class Undelivered(StrEnum):
    """The outcome of a message whose action could not be carried out."""

    TEMPFAIL = "tempfail"
    REFUSED = "refused"  # permanently, by the next hop


class Reason(StrEnum):
    """What decided the outcome."""

    SCORE = "score"
    GTUBE = "gtube"
    ALLOWED = "allowed"
    DENIED = "denied"
    LIMIT = "limit"
    AUTHENTICATED = "authenticated"
    REPORT = "report"  # a user's mail to the report address
    RELEASED = "released"  # from the quarantine, and on its way through the filter again
    ERROR = "error"
    # With these, a front end refused or deferred the message before any scan.
    SIZE = "size"
    DOMAIN = "domain"
    RELAY = "relay"
    SPOOL = "spool"
    RATE = "rate"

    @cached_property
    def test_name(self) -> str:
        """The reason, spelled as the name of a SpamAssassin rule."""
        return "GTUBE" if self is Reason.GTUBE else f"POSTSIFT_{self.name}"


UNVERIFIED = "UNVERIFIED"  # a note: an allow entry matched, but its sender was not verified

# `tests=` lists these findings together, as POSTSIFT_SCORE. People are shown these labels.
SCORE_PARTS = {part.name: part.value for part in Part}
_LABELS = SCORE_PARTS | {"REPLY": "reply to our own mail"}


class Finding(NamedTuple):
    """One thing that a check found."""

    name: str  # in upper case, since it is listed in `tests=`
    points: float  # positive for spam, negative for ham; zero makes the finding only a note
    detail: str = ""  # The history keeps it, so it must not quote the message.
    tag_only: bool = False  # Its points may get a message tagged, but never refused.
    reason: Reason | None = None  # If set, this finding ends the scan and is the whole score.
    always_tags: bool = False  # Its points are raised, if need be, until the message is tagged.

    @classmethod
    def final(cls, reason: Reason, score: float, detail: str = "") -> "Finding":
        return cls(reason.test_name, score, detail, reason=reason)

    @property
    def label(self) -> str:
        return _LABELS.get(self.name) or f"{self.name} {self.detail}".strip()


class Delivery(NamedTuple):
    """What happened when the front end carried out the action."""

    # Set only if it differs from the verdict's action.
    outcome: Action | Undelivered | None = None
    reply: str = ""  # the next hop's reply
    error: str = ""  # why relaying or editing failed
    relay_seconds: float | None = None


class Verdict(NamedTuple):
    id: str  # the reference that header fields, refusals and the log all carry
    time: float
    frontend: str
    envelope: Envelope
    action: Action
    reason: Reason
    detail: str = ""  # the list entry, limit or fault behind `reason`; never text from the mail
    score: float | None = None  # the sum of the findings; None if the message was not scanned
    findings: Sequence[Finding] = ()
    tag_at: float = 0.0
    reject_at: float = NEVER
    hold_at: float = NEVER
    author: str = ""  # the address in From
    subject: str = ""  # empty unless the site keeps Subjects
    model: str = ""
    size: int | None = None
    scan_seconds: float | None = None
    delivery: Delivery = Delivery()
    evidence: Sequence[Feature] = ()  # a refusal's strongest features; none quotes the message

    @property
    def outcome(self) -> Action | Undelivered:
        return self.delivery.outcome or self.action

    @property
    def spam(self) -> bool:
        return self.score is not None and self.score >= self.tag_at

    @property
    def shown_score(self) -> float:
        """The score to one decimal, never rounded up to a threshold that it fell short of."""
        shown = round(self.score or 0.0, 1) + 0.0  # the sum turns -0.0 into 0.0
        return shown if shown < self.tag_at or self.spam else round(self.tag_at - 0.1, 1)

    @property
    def symbols(self) -> list[str]:
        """The names of the findings that gave points beside the model's."""
        return [
            f.name for f in self.findings if f.name not in SCORE_PARTS and f.points and not f.reason
        ]

    @property
    def tests(self) -> str:
        """The names of the reason and of the symbols, as `tests=` lists them."""
        first, others = self.reason.test_name, self.symbols
        return ",".join(dict.fromkeys([first, *others])) if others else first

    @property
    def unverified(self) -> str:
        """The allow entry that matched but did not count, and why."""
        for finding in self.findings:
            if finding.name == UNVERIFIED:
                return finding.detail
        return ""


def new_reference() -> str:
    """16 hex digits: the time, so that references sort, then 32 random bits."""
    return f"{int(time.time()) << 32 | random.getrandbits(32):016X}"

"""Add up a message's findings, and choose what to do with it."""

import math
from collections.abc import Sequence

from postsift.policy import Policy, Thresholds
from postsift.scan.mail import Route
from postsift.symbols import Symbol
from postsift.verdict import NEVER, Action, Finding, Reason

# A `tag_at` above this is taken to mean that the recipient wants nothing tagged.
MAX_RAISED_SCORE = 20.0

_REFUSED_FILE, _HELD_FILE = Symbol.REFUSED_FILE.name, Symbol.HELD_FILE.name


def add_up(findings: list[Finding], tag_at: float) -> float:
    """Return the score, after raising the points of a finding that always tags, if need be."""
    score = sum([finding.points for finding in findings])
    if not math.isfinite(score):
        raise ArithmeticError("the score is not a number")
    if (shortfall := min(tag_at, MAX_RAISED_SCORE) - score) > 0:
        for at, finding in enumerate(findings):
            if finding.always_tags:
                raised = math.floor((finding.points + shortfall) * 100 + 1.5) / 100
                findings[at] = finding._replace(points=raised)
                return score - finding.points + raised
    return score


def choose_action(
    reason: Reason,
    score: float,
    findings: Sequence[Finding],
    thresholds: Thresholds,
    policy: Policy,
    route: Route,
) -> Action:
    names = (
        [finding.name for finding in findings] if policy.refuse_files or policy.hold_files else ()
    )
    is_spam = score >= thresholds.tag_at
    if policy.trial or not (is_spam or names):
        return Action.TAG if is_spam else Action.ACCEPT
    is_refused = _REFUSED_FILE in names or _deserves_refusal(reason, score, findings, thresholds)
    if is_refused and thresholds.refusable and route.can_refuse:
        if not policy.quarantine:
            return Action.REJECT
        if route.can_quarantine:
            return Action.QUARANTINE
    # A file that cannot be refused on this path is at least held.
    has_held_file = thresholds.refusable and (_HELD_FILE in names or _REFUSED_FILE in names)
    if route.can_hold and (has_held_file or score >= thresholds.hold_at):
        return Action.HOLD
    if has_held_file and route.can_refuse and route.can_quarantine:
        return Action.QUARANTINE
    return Action.TAG if is_spam else Action.ACCEPT


def _deserves_refusal(
    reason: Reason, score: float, findings: Sequence[Finding], thresholds: Thresholds
) -> bool:
    if reason is Reason.DENIED:
        return True
    # Mail over a limit may be harmless, so it is refused only if `reject_at` is set.
    if reason is Reason.LIMIT:
        return thresholds.reject_at != NEVER
    return score - sum([max(f.points, 0) for f in findings if f.tag_only]) >= thresholds.reject_at

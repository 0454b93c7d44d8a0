"""Add up a message's findings, and choose what to do with it."""

import math
from collections.abc import Sequence

from postsift.policy import Thresholds
from postsift.scan.mail import Mail, Route
from postsift.symbols import Symbol
from postsift.verdict import NEVER, Action, Finding, Reason

# A `tag_at` above this is taken to mean that the recipient wants nothing tagged.
MAX_RAISED_SCORE = 20.0

_REFUSED_FILE, _HELD_FILE = FILE_POLICY = Symbol.REFUSED_FILE.name, Symbol.HELD_FILE.name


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
    mail: Mail, route: Route, reason: Reason, score: float, findings: Sequence[Finding]
) -> Action:
    policy, thresholds = mail.policy, mail.thresholds
    marked = Action.TAG if score >= thresholds.tag_at else Action.ACCEPT
    for_files = _action_for_files(mail, route, reason, findings)
    if policy.trial or (marked is Action.ACCEPT and not for_files):
        return marked
    is_refused = thresholds.refusable and _deserves_refusal(reason, score, findings, thresholds)
    if route.can_refuse and (is_refused or for_files is Action.REJECT):
        if not policy.quarantine:
            return Action.REJECT
        if route.can_quarantine:
            return Action.QUARANTINE
    # A file that cannot be refused on this path is at least held.
    if route.can_hold and (for_files or score >= thresholds.hold_at):
        return Action.HOLD
    return Action.QUARANTINE if for_files and route.can_refuse and route.can_quarantine else marked


def _action_for_files(
    mail: Mail, route: Route, reason: Reason, findings: Sequence[Finding]
) -> Action | None:
    """What `refuse_files` and `hold_files` ask for. They cover mail that could not be examined."""
    policy = mail.policy
    if not (policy.refuse_files or policy.hold_files) or policy.spares_all(mail.envelope):
        return None
    if reason is Reason.LIMIT:
        can_keep = route.can_hold or route.can_quarantine
        return Action.REJECT if policy.refuse_files and not can_keep else Action.HOLD
    names = [finding.name for finding in findings]
    return Action.REJECT if _REFUSED_FILE in names else Action.HOLD if _HELD_FILE in names else None


def _deserves_refusal(
    reason: Reason, score: float, findings: Sequence[Finding], thresholds: Thresholds
) -> bool:
    if reason is Reason.DENIED:
        return True
    # Mail over a limit may be harmless, so it is refused only if `reject_at` is set.
    if reason is Reason.LIMIT:
        return thresholds.reject_at != NEVER
    return score - sum([max(f.points, 0) for f in findings if f.tag_only]) >= thresholds.reject_at

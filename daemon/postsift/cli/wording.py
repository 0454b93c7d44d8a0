"""Put a verdict's reasons into words, for `explain` and for `why`."""

from collections.abc import Mapping

from rich.table import Table

from postsift.cli import display
from postsift.symbols import Symbol
from postsift.terminal import printable
from postsift.verdict import Action, Finding, Reason, Verdict

NO_EVIDENCE = "Nothing in it stands out."

_RULES = {
    Reason.GTUBE: "it holds the GTUBE test string, which is always spam",
    Reason.ALLOWED: "{} is on the allow list",
    Reason.DENIED: "{} is on the deny list",
    Reason.LIMIT: "it is past a limit: {}",
    Reason.AUTHENTICATED: "its sender had logged in, so it was not scanned",
    Reason.REPORT: "one of our users sent it to the report address, so it was not scanned",
    Reason.RELEASED: "it was sent by the quarantine, so it was not scanned again",
    Reason.RATE: "its sender's account is past the limit of {}",
    Reason.ERROR: "the scan failed: {}",
    Reason.SIZE: "it is larger than limits.message_bytes",
    Reason.DOMAIN: "the recipient is not in the listener's domains, and postsift does not relay",
    Reason.RELAY: "the next hop could not be used: {}",
    Reason.SPOOL: "there was no room to keep it during the scan: {}",
}


def rule(verdict: Verdict) -> str:
    """Describe the policy rule that decided the verdict."""
    if verdict.reason is not Reason.SCORE or verdict.score is None:
        return _RULES[verdict.reason].format(verdict.detail)
    tag_at, reject_at = verdict.tag_at, verdict.reject_at
    if verdict.action not in (Action.ACCEPT, Action.TAG):
        for finding in verdict.findings:
            if finding.name in (Symbol.REFUSED_FILE.name, Symbol.HELD_FILE.name):
                return finding.detail
    if verdict.action is Action.HOLD:
        return f"the score reaches hold_at = {verdict.hold_at}"
    if verdict.score < tag_at:
        return f"the score is below tag_at = {tag_at}"
    if verdict.action in (Action.REJECT, Action.QUARANTINE):
        return f"the score reaches reject_at = {reject_at}"
    tagged = f"the score reaches tag_at = {tag_at}"
    if verdict.score < reject_at:
        return tagged
    return (
        f"{tagged}; reject_at = {reject_at} does not apply on this path, or to some of the points"
    )


def sentence(verdict: Verdict) -> str:
    """The rule as a sentence, for a verdict that the score did not decide."""
    return _as_sentence(rule(verdict))


def finding_sentence(finding: Finding) -> str:
    return _as_sentence(finding.detail or finding.name)


def _as_sentence(clause: str) -> str:
    first, space, rest = clause.partition(" ")
    return f"{first.capitalize() if first.isalpha() and first.islower() else first}{space}{rest}."


def sum_table(parts: Mapping[str, float], score: float) -> Table:
    rows = [(f"{points:+.2f}", printable(name)) for name, points in parts.items() if points]
    return display.table("", (">Points", "Part"), [*rows, (f"= {score:.2f}", "score")])

"""Run the checks on a message, add up their findings, and apply the site's policy.

Every front end and every command gets its verdicts from `Scanner.scan`."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import filterlib
from filterlib import Feature
from postsift import release_token
from postsift.config import Config
from postsift.envelope import Envelope
from postsift.faults import locate
from postsift.policy import Policy
from postsift.scan.actions import FILE_POLICY, add_up, choose_action
from postsift.scan.checks import CHECKS, Check
from postsift.scan.mail import Mail, Route
from postsift.scan.report_address import Report, find_report
from postsift.store import corrections, list_entries
from postsift.store.recorder import retention
from postsift.store.sent_mail import SentMail
from postsift.verdict import NEVER, Action, Finding, Reason, Verdict, new_reference

if TYPE_CHECKING:
    from postsift.scan.lookups import Dns, Question
    from postsift.senders.verification import Verified

_NO_ENVELOPE = Envelope(has_own_received=True)
_ANY_ROUTE = Route(can_hold=False)


class Scan(NamedTuple):
    """A verdict, and what is needed to explain it without reading the message again."""

    verdict: Verdict
    model: filterlib.Model
    message: filterlib.Message | None  # None if the verdict was reached without reading it
    assessment: filterlib.Assessment | None  # None if the model did not decide the score
    verified: "Verified | None" = None  # what postsift's own checks of the sender found
    report: Report | None = None  # set if the message was sent to a report address
    is_outgoing: bool = False  # worked out only for mail that is to be held

    def features(self) -> dict[str, Sequence[Feature]]:
        """Break each finding down into its features, under its label. They sum to the score."""
        found = self.model.itemise(self.assessment) if self.assessment else {}
        for finding in self.verdict.findings:
            if finding.points and finding.name not in filterlib.Part.__members__:
                own = Feature(finding.label, finding.points, quotes_message=False)
                found[finding.label] = [*found.get(finding.label, ()), own]
        return found


class Scanner(NamedTuple):
    model: filterlib.Model
    policy: Policy
    sent_mail: SentMail | None = None
    dns: "Dns | None" = None
    release_key: bytes = b""  # signs the mail that the quarantine sends
    checks: Sequence[Check] = CHECKS

    @classmethod
    def load(cls, config: Config) -> "Scanner":
        """The scanner that a daemon with these settings has. Raise InputError or StateError."""
        model = corrections.adapted(filterlib.load(config.model), config.state, config.policy)
        policy, sent_mail, dns = config.policy, None, None
        if config.state:
            policy = policy.with_entries(list_entries.read(config.state))
            sent_mail = (
                SentMail.load(config.state, retention(config)) if config.reply_days else None
            )
        if config.resolver:
            from postsift.scan.lookups import Dns  # slow to import

            dns = Dns(config.resolver)
        return cls(model, policy, sent_mail, dns)

    def scan(
        self,
        raw: bytes,
        envelope: Envelope = _NO_ENVELOPE,
        route: Route = _ANY_ROUTE,
        reference: str = "",
        over_limit: str = "",
    ) -> "Scan | PendingScan":
        """Return the result, or a scan that has to wait for DNS first.

        This is safe in any thread. A check that fails gives an unscanned verdict, not an error."""
        mail = Mail(raw, envelope, self.model, self.policy, self.sent_mail, over_limit)
        return PendingScan(self, mail, route, reference or new_reference()).begin()

    def scan_blocking(self, raw: bytes, envelope: Envelope = _NO_ENVELOPE) -> Scan:
        """Scan for a command, which has no event loop of its own."""
        route = Route(can_hold=self.policy.has_hold_at)
        if isinstance(result := self.scan(raw, envelope, route), Scan):
            return result
        import asyncio  # slow to import

        asyncio.run(result.look_up())
        return result.finish(raw)


class PendingScan:
    """One scan in progress. While it waits for DNS, it does not hold the message's bytes."""

    def __init__(self, scanner: Scanner, mail: Mail, route: Route, reference: str) -> None:
        self._scanner, self._mail, self._route, self._reference = scanner, mail, route, reference
        self._started = time.perf_counter()
        self._questions: Sequence[Question] = ()
        self._report: Report | None = None
        self._fault = ""

    def begin(self) -> "Scan | PendingScan":
        scanner, mail = self._scanner, self._mail
        try:
            if scanner.release_key and release_token.is_valid(mail.raw, scanner.release_key):
                return self._result(Action.SKIP, Reason.RELEASED)
            if scanner.dns:
                self._questions = scanner.dns.questions(mail)
        except Exception as error:
            self._fault = locate(error)
        if not self._questions:
            return self.finish(mail.raw)
        mail.raw = b""
        return self

    async def look_up(self) -> None:
        """Wait for DNS, in the event loop. Then call `finish`, in any thread."""
        assert self._scanner.dns
        try:
            await self._scanner.dns.ask(self._questions)
        except Exception as error:
            self._fault = locate(error)

    def finish(self, raw: bytes) -> Scan:
        """`raw` is the same message again."""
        self._mail.raw = raw
        if not self._fault:
            try:
                return self._decide()
            except Exception as error:
                self._fault = locate(error)
        self._mail.verified = None
        return self._result(Action.UNSCANNED, Reason.ERROR, self._fault)

    def _decide(self) -> Scan:
        mail = self._mail
        self._report = find_report(mail)
        if self._report and self._report.reporter:
            return self._result(Action.SKIP, Reason.REPORT)
        if mail.envelope.login and not mail.policy.scan_authenticated:
            return self._result(Action.SKIP, Reason.AUTHENTICATED)
        findings = self._run_checks()
        final = findings[-1] if findings and findings[-1].reason else None
        reason, detail = (final.reason, final.detail) if final else (None, "")
        reason = reason or Reason.SCORE
        score = add_up(findings, mail.thresholds.tag_at)
        action = choose_action(mail, self._route, reason, score, findings)
        return self._result(action, reason, detail, score, findings)

    def _run_checks(self) -> list[Finding]:
        """Stop at a final finding, which replaces all points, but not the policy on files."""
        findings: list[Finding] = []
        for check in self._scanner.checks:
            for finding in check(self._mail):
                if finding.reason:
                    notes = [f for f in findings if not f.points or f.name in FILE_POLICY]
                    return [*(note._replace(points=0.0) for note in notes), finding]
                findings.append(finding)
        return findings

    def _result(
        self,
        action: Action,
        reason: Reason,
        detail: str = "",
        score: float | None = None,
        findings: Sequence[Finding] = (),
    ) -> Scan:
        mail = self._mail
        message, thresholds = mail.message_if_read, mail.thresholds
        verified = mail.verified if mail.verification else None
        verdict = Verdict(
            id=self._reference,
            time=time.time(),
            frontend=self._route.frontend,
            envelope=mail.envelope,
            action=action,
            reason=reason,
            detail=detail,
            score=score,
            findings=findings,
            tag_at=thresholds.tag_at,
            reject_at=NEVER if score is None else thresholds.reject_at,
            hold_at=NEVER if score is None else thresholds.hold_at,
            author=message.sender.address if message else "",
            model=mail.model.id,
            size=len(mail.raw),
            scan_seconds=time.perf_counter() - self._started,
        )
        is_outgoing = action is Action.HOLD and mail.is_outgoing
        assessment = mail.assessment if reason is Reason.SCORE else None
        return Scan(verdict, mail.model, message, assessment, verified, self._report, is_outgoing)

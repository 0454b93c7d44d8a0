"""Serve the connections of one listener: have their messages scanned, and record the verdicts."""

import asyncio
import time
from collections.abc import Sequence

from postsift.config.schema import Listener
from postsift.envelope import Envelope
from postsift.policy import Policy
from postsift.protocols.admission import Admission
from postsift.protocols.context import WorkerContext
from postsift.protocols.scan_job import MarkedScan, ScanJob
from postsift.protocols.spool import Spool
from postsift.scan.mail import Route
from postsift.scan.marking import HeaderField
from postsift.store.corrections import fold_user
from postsift.telemetry.log import message_fields
from postsift.telemetry.metrics import Fault, Meters
from postsift.verdict import (
    SCORE_PARTS,
    Action,
    Delivery,
    Reason,
    Undelivered,
    Verdict,
    new_reference,
)


class Frontend:
    def __init__(self, listener: Listener, context: WorkerContext, name: str = "") -> None:
        """Call this in the event loop that will serve the connections."""
        self.loop = asyncio.get_running_loop()
        self.context = context
        self.meters = Meters(context.metrics, listener.kind)
        name = name or str(listener)
        self.admission = Admission(name, context.usage, self.meters, context.descriptors)
        self.configure(listener)

    def configure(self, listener: Listener) -> None:
        """Apply `context.config`. Open connections use it from their next message on."""
        self.listener = listener
        self.limits = self.context.config.limits
        self.admission.configure(listener, self.limits)
        self._may_hold = self.context.config.has_quarantine and listener.can_hold
        self._routes = {
            (can_quarantine, can_hold): Route(
                listener.kind, listener.can_refuse, can_quarantine, can_hold
            )
            for can_quarantine in (False, True)
            for can_hold in (False, True)
        }

    @property
    def policy(self) -> Policy:
        return self.context.scanner.policy

    def new_spool(self) -> Spool:
        return Spool(self.limits.message_bytes, self.context.spool_budget)

    def scan(
        self,
        spool: Spool,
        envelope: Envelope,
        *,
        reference: str = "",
        can_quarantine: bool = False,
        policy: Policy | None = None,
        mark: bool = True,
        edit: bool = False,
        own_fields: Sequence[HeaderField] = (),
    ) -> asyncio.Future[MarkedScan]:
        """Scan a whole message, under the current policy unless another is given.

        With `mark`, the verdict's header fields are worked out. With `edit` as well, they are
        spliced into the spool, below `own_fields`. The future may be done already."""
        scanner = self.context.scanner
        if policy and policy is not scanner.policy:
            scanner = scanner._replace(policy=policy)
        # Mail can be held only if it is whole, and there is somebody to release it to.
        can_hold = self._may_hold and bool(envelope.recipients) and not spool.too_large
        route = self._routes[can_quarantine, can_hold]
        job = ScanJob(
            self.context, scanner, spool, envelope, route, reference, mark, edit, own_fields
        )
        return self.context.scheduler.run(job.run, spool.size_class)

    def check_rate(self, envelope: Envelope) -> str:
        """Count a login's recipients. Past the limit, return the reply that defers them."""
        limit = self.policy.recipients_per_hour
        if not limit or not envelope.login or self.policy.trial:
            return ""
        login, count = fold_user(envelope.login), len(envelope.recipients)
        if "@" not in login and len(self.policy.own_domains) == 1:  # Both forms may log in.
            login += "@" + min(self.policy.own_domains)
        recorder = self.context.recorder
        elsewhere = recorder.sent_mail.recipients_elsewhere(login) if recorder else 0
        if self.context.counters.recipients.take(login, count, limit - elsewhere):
            if recorder:
                recorder.count_outgoing(new_reference(), login, count)
            return ""
        detail = f"{limit} recipients an hour"
        reference = self.record_unscanned(envelope, Undelivered.TEMPFAIL, Reason.RATE, detail)
        return (
            f"451 4.7.1 This account may send to {detail}, try again later (reference {reference})"
        )

    def record(self, verdict: Verdict, delivery: Delivery | None = None) -> None:
        """Count the verdict, log it and add it to the history."""
        if delivery:
            verdict = verdict._replace(delivery=delivery)
        self.meters.count(verdict)
        for finding in verdict.findings:
            if finding.name not in SCORE_PARTS:
                self.context.counters.findings.add(finding.name)
        if self.context.recorder:
            self.context.recorder.record(verdict)
        self.context.log.write("message", message_fields(verdict))

    def record_unscanned(
        self, envelope: Envelope, outcome: Action | Undelivered, reason: Reason, detail: str = ""
    ) -> str:
        """Record a message that was refused or deferred before its scan. Return its reference."""
        verdict = Verdict(
            id=new_reference(),
            time=time.time(),
            frontend=self.listener.kind,
            envelope=envelope,
            action=Action.UNSCANNED,
            reason=reason,
            detail=detail,
            model=self.context.scanner.model.id,
        )
        self.record(verdict, Delivery(outcome))
        return verdict.id

    def report(self, fault: Fault, detail: object, client: object = None) -> None:
        """Log and count a fault that belongs to no message."""
        self.meters.errors[fault].add()
        self.context.log(
            "error", frontend=self.listener.kind, kind=fault, client=client, detail=detail
        )

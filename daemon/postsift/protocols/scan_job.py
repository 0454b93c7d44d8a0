"""Take a spooled message through its scan, and carry out what does not depend on the protocol."""

import asyncio
from collections.abc import Coroutine, Sequence
from functools import partial
from typing import Any, NamedTuple

from filterlib.hazards import Hazard
from postsift import release_token
from postsift.envelope import Envelope
from postsift.headers import SPAM_FIELDS
from postsift.policy.files import DANGEROUS, first_type, hazards_of
from postsift.protocols.context import WorkerContext
from postsift.protocols.learning import Learned, log_report, store_report
from postsift.protocols.smtp.client import Client
from postsift.protocols.spool import Spool
from postsift.scan.mail import Route
from postsift.scan.marking import HeaderField, Marks, marked_header, marks_for, with_results
from postsift.scan.report_address import Report
from postsift.scan.scanner import PendingScan, Scan, Scanner
from postsift.store.kept import Fate, Kind, NewMessage
from postsift.store.reports import ReportReader
from postsift.verdict import Action, Delivery, Undelivered, Verdict

MAX_COPY_BYTES = 10 * 1024 * 1024  # No copy is kept of a larger message, unless it is held.
MAX_REPORT_WAIT_SECONDS = 5


class MarkedScan(NamedTuple):
    """If the verdict's action is to hold the message, its delivery says whether that was done."""

    verdict: Verdict
    scan: Scan
    marks: Marks
    header_bytes: int  # If the spool was edited: its header's size, with the empty line after it.


_Result = MarkedScan | Coroutine[Any, Any, MarkedScan]


class ScanJob(NamedTuple):
    """The scheduler may run the plain methods in any thread. The coroutines only wait."""

    context: WorkerContext
    scanner: Scanner
    spool: Spool
    envelope: Envelope
    route: Route
    reference: str
    mark: bool
    edit: bool
    own_fields: Sequence[HeaderField]

    def run(self) -> _Result:
        spool = self.spool
        raw = spool.read()
        over_limit = f"larger than {spool.max_bytes} bytes" if spool.too_large else ""
        result = self.scanner.scan(raw, self.envelope, self.route, self.reference, over_limit)
        return self._after_scan(raw, result) if isinstance(result, Scan) else self._look_up(result)

    async def _look_up(self, pending: PendingScan) -> MarkedScan:
        await pending.look_up()
        finish = partial(self._finish, pending)
        return await self.context.scheduler.run(finish, self.spool.size_class)

    def _finish(self, pending: PendingScan) -> _Result:
        raw = self.spool.read()
        return self._after_scan(raw, pending.finish(raw))

    def _after_scan(self, raw: bytes, scan: Scan) -> _Result:
        return self._learn(scan, scan.report) if scan.report else self._mark(raw, scan)

    async def _learn(self, scan: Scan, report: Report) -> MarkedScan:
        """The report is passed on whatever comes of it, so that it is never lost."""
        context, (label, reporter) = self.context, report
        result = Learned(refusal="its sender is not verified as one of our users")
        if reporter and not self.spool.too_large:
            read = ReportReader.read_forward
            store = partial(
                store_report, context, self.spool, label, reporter, read, MAX_REPORT_WAIT_SECONDS
            )
            result = await asyncio.wrap_future(context.corrections_thread.submit(store))
        log_report(context, result, label, reporter.name if reporter else "", self.envelope.client)
        return await context.scheduler.run(
            lambda: self._mark(self.spool.read(), scan), self.spool.size_class
        )

    def _mark(self, raw: bytes, scan: Scan) -> _Result:
        verdict, recorder, config = scan.verdict, self.context.recorder, self.context.config
        if self.spool.too_large:
            verdict = verdict._replace(size=self.spool.size)
        if verdict.action is Action.HOLD:
            return self._prepare_hold(raw, scan)
        if recorder:
            recorder.remember_sent(raw, verdict)
            verdict = recorder.with_evidence(verdict, scan.features)
            if config.subject_days and scan.message:
                verdict = verdict._replace(subject=scan.message.subject)
            if config.flagged_days if verdict.spam else config.accepted_days:
                self._keep_copy(raw, scan)
        if not self.mark:
            return MarkedScan(verdict, scan, Marks([]), 0)
        marks = self._with_own_fields(marks_for(verdict, raw, self.scanner.policy), raw, scan)
        header_bytes = 0
        if self.edit and verdict.action is not Action.REJECT:
            header, end = marked_header(raw, marks)
            header_bytes = len(header) + (raw.find(b"\n", end) + 1 or end) - end
            self.spool.replace_start(raw, header, end)
        return MarkedScan(verdict, scan, marks, header_bytes)

    def _with_own_fields(self, marks: Marks, raw: bytes, scan: Scan) -> Marks:
        marks.added[:0] = self.own_fields
        if not scan.verified or self.scanner.policy.trial:
            return marks
        hostname = self.context.config.hostname
        return with_results(marks, raw, scan.verified.header(hostname), hostname)

    def _kept_header(self, raw: bytes, scan: Scan) -> tuple[bytes, int]:
        """The header as it would be delivered, but without any flag."""
        envelope, fields = self.envelope, []
        if not (envelope.has_own_received or self.own_fields):  # a milter is not shown the MTA's
            hostname, protocol = (
                self.context.config.hostname,
                "ESMTPA" if envelope.login else "ESMTP",
            )
            client, helo = Client(envelope.client), envelope.helo or "unknown"
            fields = [(b"Received", client.received(helo, hostname, protocol, scan.verdict.id))]
        return marked_header(raw, self._with_own_fields(Marks(fields, SPAM_FIELDS), raw, scan))

    def _new_message(self, scan: Scan, kind: Kind, status: Fate | None) -> NewMessage:
        """Only staff may release mail that carries a dangerous file, or whose files are unknown."""
        message, policy = scan.message, self.scanner.policy
        staff_only = (
            message is None
            or not hazards_of(message.files).isdisjoint([*DANGEROUS, Hazard.UNLISTED])
            or bool(first_type(message.files, policy.hold_files | policy.refuse_files))
        )
        verdict = scan.verdict._replace(subject=message.subject if message else "")
        return NewMessage(verdict, kind, (), 0, staff_only, scan.is_outgoing, status)

    def _keep_copy(self, raw: bytes, scan: Scan) -> None:
        verdict, recorder = scan.verdict, self.context.recorder
        is_whole = len(raw) <= MAX_COPY_BYTES and not self.spool.too_large
        if not recorder or not is_whole or verdict.score is None:
            return
        kind = Kind.FLAGGED if verdict.spam else Kind.ACCEPTED
        copy = self._new_message(
            scan, kind, Fate.REFUSED if verdict.action is Action.REJECT else None
        )
        header, end = self._kept_header(raw, scan)
        content = header + raw[end:]
        recorder.keep_copy(copy._replace(chunks=[content], size=len(content)))

    def _prepare_hold(self, raw: bytes, scan: Scan) -> _Result:
        if not self.scanner.release_key and release_token.is_present(raw):
            error = "it may have been released, but the key to check that is not loaded yet"
            deferred = scan.verdict._replace(delivery=Delivery(Undelivered.TEMPFAIL, error=error))
            return MarkedScan(deferred, scan, Marks([]), 0)
        self.spool.replace_start(raw, *self._kept_header(raw, scan))
        message = self._new_message(scan, Kind.HELD, Fate.HELD)
        return self._hold(scan, message._replace(chunks=self.spool.chunks(), size=self.spool.size))

    async def _hold(self, scan: Scan, message: NewMessage) -> MarkedScan:
        holder, verdict = self.context.holder, message.verdict
        assert holder, "the route lets mail be held only if there is a quarantine"
        if failure := await holder.hold(message, self.context.config.limits.quarantine_bytes):
            verdict = verdict._replace(delivery=Delivery(Undelivered.TEMPFAIL, error=failure))
        return MarkedScan(verdict, scan, Marks([]), 0)

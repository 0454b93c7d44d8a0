"""Answer the one request of a spamd connection."""

import itertools

import filterlib
from postsift.envelope import Envelope
from postsift.faults import locate
from postsift.protocols.connection import Connection
from postsift.protocols.frontend import Frontend
from postsift.protocols.learning import Learned
from postsift.protocols.scan_job import MarkedScan
from postsift.protocols.spamd import response
from postsift.protocols.spamd.request import Request, RequestError, Status
from postsift.protocols.spamd.tell import Tell
from postsift.telemetry.metrics import Fault
from postsift.verdict import Reason, Undelivered, new_reference

_ERROR_REPLIES = {
    Fault.PEER: response.error(Status.EX_NOPERM, "Not an allowed peer"),
    Fault.BUSY: response.error(Status.EX_TEMPFAIL, "Too many connections"),
    Fault.TIMEOUT: response.error(Status.EX_TIMEOUT, "Timeout"),
    Fault.INTERNAL: response.error(Status.EX_SOFTWARE, "Internal error"),
}


class SpamdConnection(Connection):
    def __init__(self, frontend: Frontend) -> None:
        super().__init__(frontend)
        self._request = Request(frontend.new_spool())

    def begin(self) -> None:
        limits = self.frontend.limits
        self._end = self.loop.time() + limits.data_seconds
        self.deadline.set(min(limits.idle_seconds, limits.data_seconds))

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._request.spool.close()

    def begin_shutdown(self) -> None:
        """Let the request finish: a client that is cut off would deliver its mail unscanned."""
        if not self._request.has_begun:
            self.deadline.set(1.0)

    def error_reply(self, fault: Fault) -> bytes:
        return _ERROR_REPLIES[fault]

    def eof_received(self) -> bool:
        """Clients close their side once the request is sent, and then wait for the answer."""
        if self._request.has_begun and not self._request.is_complete and not self.failed:
            self.guarded(self.receive, b"")
        return self._request.is_complete and not self.failed

    def receive(self, data: bytes) -> None:
        request = self._request
        if request.is_complete:
            return
        try:
            request.feed(data)
        except RequestError as error:
            self.fail(Fault.PROTOCOL, error, response.error(error.status, str(error)))
            return
        if not request.is_complete:
            left = max(self._end - self.loop.time(), 0)
            self.deadline.set(min(self.frontend.limits.idle_seconds, left))
        elif request.command in ("PING", "SKIP"):
            self.send_and_close(iter([response.PONG] if request.command == "PING" else []))
        elif request.spool.failure:
            failure = request.spool.failure
            self.frontend.record_unscanned(Envelope(), Undelivered.TEMPFAIL, Reason.SPOOL, failure)
            self.send_and_close(iter([response.error(Status.EX_TEMPFAIL, "Insufficient storage")]))
        elif request.command == "TELL":
            self._tell()
        else:
            self._scan()

    def _tell(self) -> None:
        try:
            tell = Tell(self.frontend, self._request, self.peer)
        except RequestError as error:
            fault = Fault.PEER if error.status is Status.EX_NOPERM else Fault.PROTOCOL
            self.fail(fault, error, response.error(error.status, str(error)))
            return

        def answer(result: Learned) -> None:
            self.send_and_close(iter([tell.answer(result)]))

        thread = self.frontend.context.corrections_thread
        self.when_done(self.loop.run_in_executor(thread, tell.store), answer)

    def _scan(self) -> None:
        request, reference = self._request, new_reference()
        edit = request.command in ("PROCESS", "HEADERS")
        own_fields = []
        if edit and request.is_from_spamass_milter and not self.frontend.policy.trial:
            # spamass-milter copies only the fields that it knows, and X-Spam-Id is not one of them.
            own_fields = [(b"X-Spam-Checker-Version", f" postsift id={reference}".encode())]
        envelope = request.envelope(self.frontend.listener.trust)
        scan = self.frontend.scan(
            request.spool,
            envelope,
            reference=reference,
            mark=edit,
            edit=edit,
            own_fields=own_fields,
        )
        self.when_done(scan, self._answer)

    def _answer(self, marked: MarkedScan) -> None:
        request, verdict = self._request, marked.verdict
        self.frontend.record(verdict)
        if request.command in ("PROCESS", "HEADERS"):
            size = marked.header_bytes if request.command == "HEADERS" else request.spool.size
            head = response.head(request, verdict, size)
            self.send_and_close(itertools.chain([head], request.spool.chunks(size)))
        elif verdict.score is None:
            # These replies have no way to say "unscanned", and "not spam" would be untrue.
            self.send_and_close(iter([response.error(Status.EX_SOFTWARE, "The scan failed")]))
        else:
            body = self._body(marked)
            length = None if request.command == "CHECK" else len(body)
            self.send_and_close(iter([response.head(request, verdict, length) + body]))

    def _body(self, marked: MarkedScan) -> bytes:
        command, verdict = self._request.command, marked.verdict
        if command == "SYMBOLS":
            return verdict.tests.encode()
        if command == "CHECK" or (command == "REPORT_IFSPAM" and not verdict.spam):
            return b""
        features: list[filterlib.Feature] = []
        try:
            features = filterlib.strongest_first(marked.scan.features())
        except Exception as error:  # the verdict is still sent, without its features
            self.frontend.report(Fault.SCAN, locate(error))
        return response.report(self._request, verdict, features)

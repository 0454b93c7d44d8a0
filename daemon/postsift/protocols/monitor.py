"""Answer /metrics, /healthz and /readyz, from the same event loop that carries the mail."""

from http import HTTPStatus

from postsift.protocols.connection import Connection
from postsift.telemetry.metrics import Fault

MAX_REQUEST_BYTES = 16 * 1024
MAX_REQUEST_SECONDS = 10.0

_PLAIN = "text/plain; charset=utf-8"
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


def _response(status: HTTPStatus, body: bytes = b"", content_type: str = _PLAIN) -> list[bytes]:
    body = body or f"{status.phrase}\n".encode()
    head = (
        f"HTTP/1.1 {status.value} {status.phrase}\r\nContent-Type: {content_type}\r\n"
        f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
    )
    return [head.encode(), body]


class MonitorConnection(Connection):
    _request = b""

    def begin(self) -> None:
        self.deadline.set(MAX_REQUEST_SECONDS)

    def receive(self, data: bytes) -> None:
        self._request += data
        if b"\n\r\n" in self._request or b"\n\n" in self._request:
            method, _, rest = self._request.partition(b" ")
            response = self._answer(method, rest.partition(b" ")[0].partition(b"?")[0])
            self.send_and_close(iter(response[:1] if method == b"HEAD" else response))
        elif len(self._request) > MAX_REQUEST_BYTES:
            reply = b"".join(_response(HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE))
            self.fail(Fault.PROTOCOL, "the request is too long", reply)

    def _answer(self, method: bytes, path: bytes) -> list[bytes]:
        context = self.frontend.context
        if method not in (b"GET", b"HEAD"):
            return _response(HTTPStatus.NOT_IMPLEMENTED)
        if path == b"/metrics":
            from postsift.telemetry.exposition import render  # slow to import

            model, spool_bytes = context.scanner.model, context.spool_budget.used_bytes
            body = render(context.counters, context.config, model, spool_bytes)
            return _response(HTTPStatus.OK, body, _EXPOSITION)
        if path == b"/readyz" and context.stopping:
            return _response(HTTPStatus.SERVICE_UNAVAILABLE)
        return _response(
            HTTPStatus.OK if path in (b"/healthz", b"/readyz") else HTTPStatus.NOT_FOUND
        )

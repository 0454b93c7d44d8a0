"""Carry out TELL: store a correction, and reply only once it is stored."""

import stat
from pathlib import Path

from postsift.address import IP, LOOPBACK, within
from postsift.config.schema import Listener
from postsift.protocols.frontend import Frontend
from postsift.protocols.learning import Learned, log_report, store_report
from postsift.protocols.spamd import response
from postsift.protocols.spamd.request import Request, RequestError, Status
from postsift.store.corrections import Label, Reporter, fold_user
from postsift.telemetry.metrics import Fault

# A correction that names no user counts for the whole site.
UNNAMED = Reporter("spamd", personal=False)


class Tell:
    def __init__(self, frontend: Frontend, request: Request, peer: IP | None) -> None:
        """Raise RequestError if this peer may not send corrections, or the request is invalid."""
        listener, state = frontend.listener, frontend.context.config.state
        if state is None:
            raise RequestError("TELL needs a state folder (--state)", Status.EX_UNAVAILABLE)
        if obstacle := why_not_allowed(listener, peer):
            raise RequestError(obstacle, Status.EX_NOPERM)
        self._frontend, self._request, self._peer = frontend, request, peer
        self._label = _label(request.tell_headers)
        self._reporter = Reporter(fold_user(request.user), True) if request.user else UNNAMED

    def store(self) -> Learned:
        """Store the correction. This may wait for the disk, so call it in a thread."""
        context, spool = self._frontend.context, self._request.spool
        return store_report(context, spool, self._label, self._reporter)

    def answer(self, result: Learned) -> bytes:
        """Log the result, and return the reply."""
        if result.fault:
            self._frontend.report(Fault.STATE, result.fault, self._peer)
            return response.error(Status.EX_IOERR, "Could not be stored")
        log_report(self._frontend.context, result, self._label, self._reporter.name, self._peer)
        if result.refusal:
            return response.error(Status.EX_DATAERR, f"Cannot be learned: {result.refusal}")
        return response.tell_reply(result.changed, self._label is Label.FORGET)


def why_not_allowed(listener: Listener, peer: IP | None) -> str:
    """Why this peer may not send corrections, or "" if it may. It can name any user in them."""
    allowed = listener.tell_peers
    if not listener.listen.path:
        if allowed is None:
            return "TELL needs a Unix socket, or tell_peers"
        return "" if peer and within(peer, allowed) else "Not among tell_peers"
    if allowed == ():
        return "Not among tell_peers"
    # Any account can use a world-writable socket, so treat it like TCP on loopback.
    allows_loopback = any(
        network.overlaps(local) for network in allowed or () for local in LOOPBACK
    )
    if not allows_loopback and _is_open_to_all(Path(listener.listen.path)):
        return "TELL needs a socket that is not open to every account, or loopback in tell_peers"
    return ""


def _is_open_to_all(socket: Path) -> bool:
    """Check the file's mode, not `socket_mode`, because systemd may have made the socket."""
    try:
        folders = socket.resolve().parents
        can_enter = all(folder.stat().st_mode & stat.S_IXOTH for folder in folders)
        return can_enter and bool(socket.stat().st_mode & stat.S_IWOTH)
    except OSError:
        return True


def _label(headers: dict[str, str]) -> Label:
    """The label that TELL's headers ask for. `remote`, for shared databases, is ignored."""
    sets, removes = ("local" in headers.get(name, "") for name in ("set", "remove"))
    if sets == removes:
        raise RequestError("TELL needs either Set: local or Remove: local")
    if removes:
        return Label.FORGET
    if headers.get("message-class") not in (Label.SPAM, Label.HAM):
        raise RequestError("Message-class must be spam or ham")
    return Label(headers["message-class"])

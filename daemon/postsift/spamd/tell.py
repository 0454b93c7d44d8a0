"""Carry out TELL: store a correction, and only then say so."""

from typing import NamedTuple

import filterlib
from postsift.address import IP, within
from postsift.server.frontend import Frontend
from postsift.server.metrics import Fault
from postsift.site import corrections, lessons
from postsift.site.corrections import Label
from postsift.site.database import StateError
from postsift.spamd import response
from postsift.spamd.request import Request, RequestError, Status

UNNAMED_USER = "spamd"


class Told(NamedTuple):
    reply: bytes
    changed: bool = False
    fault: StateError | None = None


class Tell:
    def __init__(self, frontend: Frontend, request: Request, peer: IP | None) -> None:
        """Raise RequestError if this peer may not teach, or asks for what makes no sense."""
        listener, state = frontend.listener, frontend.shared.config.state
        if state is None:
            raise RequestError("TELL needs a state folder (--state)", Status.EX_UNAVAILABLE)
        # File permissions guard a Unix socket.
        on_socket = listener.listen.path and listener.tell_peers
        if not (on_socket or (peer and within(peer, listener.tell_peers))):
            raise RequestError("Not among tell_peers", Status.EX_NOPERM)
        self._frontend, self._request, self._peer, self._state = frontend, request, peer, state
        self._label = _label(request.told)
        self._user = request.user or UNNAMED_USER

    def store(self) -> Told:
        """It may wait for the disk, so run it in a thread."""
        model, prefix = self._frontend.shared.model, self._frontend.policy.subject_prefix
        try:
            lesson = lessons.prepare(self._request.spool.read(), model, prefix)
            changed = corrections.teach(self._state, [lesson], self._label, self._user).changed > 0
        except filterlib.InputError as error:
            return Told(response.error(Status.EX_DATAERR, f"Cannot be learned: {error}"))
        except StateError as error:
            return Told(response.error(Status.EX_IOERR, "Could not be stored"), fault=error)
        return Told(response.told(changed, self._label is Label.FORGET), changed)

    def record(self, told: Told) -> None:
        if told.fault:
            self._frontend.report(Fault.STATE, told.fault, self._peer)
        elif told.changed:
            self._frontend.shared.log(
                "learned", label=self._label, user=self._user, client=self._peer
            )


def _label(told: dict[str, str]) -> Label:
    """`remote`, which names databases that sites share, is passed over."""
    sets, removes = ("local" in told.get(name, "") for name in ("set", "remove"))
    if sets == removes:
        raise RequestError("TELL needs either Set: local or Remove: local")
    if removes:
        return Label.FORGET
    if told.get("message-class") not in (Label.SPAM, Label.HAM):
        raise RequestError("Message-class must be spam or ham")
    return Label(told["message-class"])

"""Wrap aiosmtpd 1.4's private members. No other module may use them.

`tests/daemon/test_structure.py` fails, and names the member, if aiosmtpd changes one of them."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable
from typing import cast

import aiosmtpd.smtp
from aiosmtpd.smtp import SMTP

from postsift.protocols.deadline import Deadline

# aiosmtpd logs what clients send, unescaped.
for _name in ("mail.log", "mail.debug"):
    logging.getLogger(_name).disabled = True
# Even then, it would search each command twice for a password to leave out of the log.
aiosmtpd.smtp.sanitized_log = lambda *_: None


class AdaptedSmtp(SMTP):
    """A subclass lists its commands in `verbs` and implements each as `smtp_VERB`."""

    verbs: tuple[str, ...]

    def __init__(self, hostname: str, ident: str, deadline: Deadline) -> None:
        """`deadline` replaces aiosmtpd's timer, which is not restarted while DATA arrives."""
        loop = asyncio.get_running_loop()
        super().__init__(self, hostname=hostname, ident=ident, enable_SMTPUTF8=True, loop=loop)
        self._smtp_methods = {verb: getattr(self, "smtp_" + verb) for verb in self.verbs}
        self._timeout_handle = cast(asyncio.TimerHandle, deadline)  # aiosmtpd only cancels it

    def __dir__(self) -> Iterable[str]:
        """Return nothing, for speed: aiosmtpd searches `dir` four times for each connection."""
        return ()

    async def admit(self) -> bool:
        """Called before the greeting. Return False to end the session."""
        raise NotImplementedError

    def reset_session(self) -> None:
        """Discard the session's state. It is called when the session ends."""
        raise NotImplementedError

    def restart_timer(self) -> None:
        """Called whenever aiosmtpd would restart its own timer."""
        raise NotImplementedError

    @property
    def reader(self) -> asyncio.StreamReader:
        return self._reader

    @property
    def writer(self) -> asyncio.StreamWriter:
        return self._writer

    @property
    def unread(self) -> bytearray:
        """What the client has sent and the session has not yet read."""
        return self._reader._buffer  # type: ignore[attr-defined,no-any-return]

    @property
    def is_secure(self) -> bool:
        return self._tls_protocol is not None

    def _set_rset_state(self) -> None:
        """Do nothing: aiosmtpd's envelope is not used."""

    def _reset_timeout(self, duration: float | None = None) -> None:
        self.restart_timer()

    async def _handle_client(self) -> None:
        try:
            with contextlib.suppress(OSError):
                if await self.admit():
                    await super()._handle_client()
        finally:
            self.reset_session()
            self._smtp_methods.clear()  # break the reference cycle, to free the session at once

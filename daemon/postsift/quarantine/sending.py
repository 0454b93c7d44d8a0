"""Send one message to `release_to`, with a step that runs just before its final dot."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from postsift.config.schema import Config, Listener, ListenerKind, Relay
from postsift.errors import UsageError
from postsift.protocols.smtp.client import Client
from postsift.protocols.smtp.data import with_crlf_only
from postsift.protocols.smtp.next_hop import NextHop
from postsift.protocols.smtp.reply import RelayError, Reply
from postsift.protocols.spool import CHUNK_BYTES

MAX_WAIT_SECONDS = 30


class Sending(Enum):
    DONE = auto()
    DEFERRED = auto()
    REFUSED = auto()
    UNKNOWN = auto()  # The final dot was sent, and no answer came.


class Attempt(NamedTuple):
    """What came of a message for one recipient."""

    result: Sending
    reply: str  # the server's, or the error in reaching it


def required_relay(config: Config) -> Relay:
    if not config.release_to:
        raise UsageError("release_to is not set: name the SMTP port that takes released mail")
    return config.release_to


def send(
    config: Config,
    sender: str,
    recipients: Sequence[str],
    raw: bytes,
    commit: Callable[[list[str]], None] = lambda _: None,
) -> dict[str, Attempt]:
    """Return each recipient's result. Call this where no event loop is running.

    `commit` gets the recipients that the server accepted. Until it returns, nothing can be
    delivered. If it raises, the message is abandoned and the exception is passed on."""
    return asyncio.run(_Transaction(config, commit).run(sender, recipients, raw))


def _attempt(reply: Reply) -> Attempt:
    failure = Sending.REFUSED if reply.code >= 500 else Sending.DEFERRED
    return Attempt(Sending.DONE if reply.ok else failure, str(reply))


class _Transaction:
    def __init__(self, config: Config, commit: Callable[[list[str]], None]) -> None:
        self._relay, self._hostname, self._commit = required_relay(config), config.hostname, commit
        self._results: dict[str, Attempt] = {}
        self._has_sent_dot = False

    async def run(self, sender: str, recipients: Sequence[str], raw: bytes) -> dict[str, Attempt]:
        listener = Listener(ListenerKind.SMTP, self._relay.address, relay=self._relay)
        try:
            hop = await NextHop.open(listener, MAX_WAIT_SECONDS, None, Client(), self._hostname)
            with contextlib.closing(hop):
                await self._send(hop, sender, recipients, raw)
        except RelayError as error:
            result = Sending.UNKNOWN if self._has_sent_dot else Sending.DEFERRED
            self._settle(recipients, Attempt(result, f"{self._relay}: {error}"))
        return self._results

    def _settle(self, recipients: Sequence[str], attempt: Attempt) -> None:
        for recipient in recipients:
            self._results.setdefault(recipient, attempt)

    async def _send(self, hop: NextHop, sender: str, recipients: Sequence[str], raw: bytes) -> None:
        line = _command("MAIL FROM", sender)
        if b"8BITMIME" in hop.extensions and not raw.isascii():
            line += b" BODY=8BITMIME"
        if b"SMTPUTF8" in hop.extensions and not "".join([sender, *recipients]).isascii():
            line += b" SMTPUTF8"
        if not (reply := await hop.command(line)).ok:
            self._settle(recipients, _attempt(reply))
            return
        for recipient in recipients:
            if not (reply := await hop.command(_command("RCPT TO", recipient))).ok:
                self._results[recipient] = _attempt(reply)
        if not (accepted := [one for one in recipients if one not in self._results]):
            return
        groups = [[one] for one in accepted] if self._relay.lmtp else [accepted]
        if refusal := await hop.send_message(self._chunks(raw, accepted), len(groups)):
            self._settle(accepted, _attempt(refusal))
            return
        self._has_sent_dot = True
        for group in groups:
            self._settle(group, _attempt(await hop.reply()))

    def _chunks(self, raw: bytes, accepted: list[str]) -> Iterator[bytes]:
        raw = with_crlf_only(raw if raw.endswith(b"\n") else raw + b"\r\n")
        for start in range(0, len(raw), CHUNK_BYTES):
            yield raw[start : start + CHUNK_BYTES]
        self._commit(accepted)


def _command(verb: str, address: str) -> bytes:
    """An MTA may give a milter an address with line ends in it, which must not end the command."""
    line = f"{verb}:<{address}>".encode(errors="surrogateescape")
    return line.translate(bytes.maketrans(b"\0\r\n", b"???"))

"""Release, delete and learn kept mail on somebody's behalf.

A release marks its recipients as unsure just before the final dot, in one transaction that fails if
anyone else has changed them. So of two releases at once, on any hosts, only one sends the dot. A
release that is cut off after that point stays unsure, and is sent again only if staff say so."""

from collections.abc import Sequence
from typing import NamedTuple

import filterlib
from postsift import release_token
from postsift.config.schema import Config
from postsift.errors import UsageError
from postsift.quarantine.sending import Attempt, Sending, required_relay, send
from postsift.scan.marking import Marks, marked_header
from postsift.store import corrections, database, kept, list_entries
from postsift.store.corrections import Label, Reporter
from postsift.store.errors import StateError
from postsift.store.kept import Addressee, Fate, HeldSearch, KeptMessage
from postsift.store.reports import ReportReader
from postsift.store.site_key import site_key
from postsift.store.sql import transaction, transaction_for_reading
from postsift.terminal import printable

MAX_WAIT_SECONDS = 20


class NotKeptError(UsageError):
    """There is no such message, or it is not this user's."""


class NotReleasableError(UsageError):
    """The message is there, but cannot be released or deleted as asked."""


class StaffOnlyError(NotReleasableError):
    """A user may not release this message."""

    def __init__(self, reference: str) -> None:
        super().__init__(f"{reference} may be dangerous, so only staff can release it")


class Actor(NamedTuple):
    name: str
    mailbox: str = ""  # For a user, the only address whose mail they may see. Empty for staff.


class Released(NamedTuple):
    """The recipients, by what came of a release."""

    delivered: list[str]
    failed: dict[str, str]  # Each with the reason. The message is still held for them.
    unsure: dict[str, str]  # The server may or may not have taken it.


class Desk:
    """Every method may raise StateError. They block, and run their own event loop to send mail."""

    def __init__(self, config: Config, actor: Actor) -> None:
        self._config, self._actor = config, actor
        self._state = database.required(config.state)

    def held(
        self, search: HeldSearch, limit: int, offset: int = 0
    ) -> tuple[list[KeptMessage], int]:
        """One page of held mail, latest first, and the number of all that match."""
        if self._actor.mailbox:
            search = search._replace(recipient=self._actor.mailbox, incoming_only=True)
        if not kept.DATABASE.exists(self._state):
            return [], 0
        with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db, transaction_for_reading(db):
            page, count = kept.list_held(db, search, limit, offset), kept.count_held(db, search)
        return [*map(self._as_seen, page)], count

    def get(self, reference: str) -> KeptMessage:
        """A user is not shown the other recipients. Raise NotKeptError."""
        found = None
        if kept.DATABASE.exists(self._state):
            with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db:
                found = kept.get(db, reference)
        found = found and self._as_seen(found)
        is_hidden = (
            found
            and self._actor.mailbox
            and (found.is_outgoing or found.kind is not kept.Kind.HELD or not found.addressees)
        )
        if not found or is_hidden:
            raise NotKeptError(f"no message {printable(reference)} is kept; it may have expired")
        return found

    def _as_seen(self, message: KeptMessage) -> KeptMessage:
        if not self._actor.mailbox:
            return message
        own = [one for one in message.addressees if one.mailbox == self._actor.mailbox]
        envelope = message.verdict.envelope._replace(recipients=[one.address for one in own])
        return message._replace(verdict=message.verdict._replace(envelope=envelope), addressees=own)

    def content(self, reference: str) -> bytes:
        return self._content_of(self.get(reference))

    def _content_of(self, message: KeptMessage) -> bytes:
        with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db:
            return kept.content(db, message)

    def release(self, reference: str, to: Sequence[str] = (), again: bool = False) -> Released:
        """Release to these recipients, or to all who are waiting. `again` includes unsure ones."""
        required_relay(self._config)
        message = self.get(reference)
        is_user = bool(self._actor.mailbox)
        if is_user and message.staff_only:
            raise StaffOnlyError(message.id)
        content = self._content_of(message)
        if is_user and self._is_denied(message, content):
            raise StaffOnlyError(message.id)
        statuses = [Fate.HELD, Fate.REFUSED, *[Fate.UNSURE] * (again and not is_user)]
        chosen = {one.address: one for one in _choose(message, to, statuses)}
        claimed: list[Addressee] = []

        def claim(accepted: list[str]) -> None:
            claimed.extend(self._change(message, [chosen[one] for one in accepted], Fate.UNSURE))

        raw = sealed(self._config, content, message.id)
        results = send(self._config, message.sender, [*chosen], raw, claim)
        self._settle(message, claimed, chosen, results)
        reasons = {
            kinds: {address: one.reply for address, one in results.items() if one.result in kinds}
            for kinds in [(Sending.DONE,), (Sending.DEFERRED, Sending.REFUSED), (Sending.UNKNOWN,)]
        }
        delivered, failed, unsure = reasons.values()
        return Released([*delivered], failed, unsure)

    def _is_denied(self, message: KeptMessage, raw: bytes) -> bool:
        """Staff may have denied the sender since the message arrived."""
        policy = self._config.policy.with_entries(list_entries.read(self._state))
        listing, _ = policy.match_lists(raw, message.verdict.envelope, lambda: "not checked again")
        return bool(listing and not listing.allowed)

    def _settle(
        self,
        message: KeptMessage,
        claimed: list[Addressee],
        before: dict[str, Addressee],
        results: dict[str, Attempt],
    ) -> None:
        groups: dict[Fate, list[Addressee]] = {}
        for one in claimed:
            if (result := results[one.address].result) is not Sending.UNKNOWN:
                status = Fate.RELEASED if result is Sending.DONE else before[one.address].status
                groups.setdefault(status, []).append(one)
        try:
            with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db, transaction(db):
                for status, group in groups.items():
                    kept.change_status(db, message.id, group, status, self._actor.name)
        except StateError as error:
            if Fate.RELEASED not in groups:
                raise
            raise StateError(f"{message.id} was sent, but stays marked unsure: {error}") from None

    def delete(
        self, reference: str, to: Sequence[str] = (), learner: filterlib.Model | None = None
    ) -> list[str]:
        """Return the recipients. The message is erased once it is deleted for all of them.

        With a `learner`, it is first learned as spam."""
        message = self.get(reference)
        chosen = _choose(message, to, [Fate.HELD, Fate.REFUSED, Fate.UNSURE])
        if learner:
            self.learn(self._content_of(message), Label.SPAM, learner)
        return [one.address for one in self._change(message, chosen, Fate.DELETED)]

    def _change(
        self, message: KeptMessage, addressees: list[Addressee], status: Fate
    ) -> list[Addressee]:
        with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db, transaction(db):
            changed = kept.change_status(db, message.id, addressees, status, self._actor.name)
        if changed is None:
            raise NotReleasableError(f"somebody else has just released or deleted {message.id}")
        return changed

    def learn(
        self, raw: bytes, label: Label, model: filterlib.Model, was_kept: bool = True
    ) -> bool:
        """Teach the whole site, or for a user only that user's mail. Return whether that was new.

        Kept mail is what the filter saw. Other mail may be a forward of the message that is meant.
        Raise InputError if the message cannot be learned."""
        name, mailbox = self._actor
        reporter = Reporter(corrections.fold_user(mailbox or name), personal=bool(mailbox))
        reader = ReportReader(model, self._config.policy, label, reporter, as_is=was_kept)
        return corrections.learn(self._state, reader.read(raw), label, reporter).changed > 0


def sealed(config: Config, raw: bytes, reference: str) -> bytes:
    """Add the fields that call a message good and let it pass the filter. DKIM stays intact."""
    token = release_token.make(raw, site_key(database.required(config.state)))
    fields = [
        (b"X-Spam-Status", b" No, released=yes"),
        (b"X-Spam-Id", f" {reference}".encode()),
        (release_token.NAME, token),
    ]
    header, end = marked_header(raw, Marks(fields))
    return header + raw[end:]


def _choose(message: KeptMessage, wanted: Sequence[str], statuses: list[Fate]) -> list[Addressee]:
    named = [] if wanted else message.addressees
    for address in wanted:
        exact = [one for one in message.addressees if one.address.lower() == address.lower()]
        mailbox = kept.mailbox_of(address)
        if not (found := exact or [one for one in message.addressees if one.mailbox == mailbox]):
            raise NotReleasableError(f"{message.id} was not held for {printable(address)}")
        named += [one for one in found if one not in named]
    if chosen := [one for one in named if one.status in statuses]:
        return chosen
    if not named:
        raise NotReleasableError(f"{message.id} was not held: this is a copy of mail passed on")
    if any(one.status is Fate.UNSURE for one in named):
        raise NotReleasableError(
            f"{message.id} is being released, or its release broke off and it may have been "
            "delivered; check the MTA's log before releasing it again"
        )
    raise NotReleasableError(f"{message.id} has been {named[0].status} already")

"""Find past messages, and tell what became of one."""

import math
from contextlib import closing, suppress
from typing import NamedTuple

from msgspec import Struct

import filterlib
from postsift.address import format_ip
from postsift.envelope import mailbox_keys
from postsift.quarantine.desk import NotKeptError
from postsift.quarantine.views import expiry_time
from postsift.store import audit, history
from postsift.store.audit import Deed
from postsift.store.errors import DamageError
from postsift.store.kept import Fate, KeptMessage
from postsift.verdict import Action, Reason, Undelivered, Verdict
from postsift.web.jobs import inputs, reading
from postsift.web.jobs.audit import AuditEntry, entry_of
from postsift.web.jobs.caller import Caller, JobError, MissingError
from postsift.web.jobs.inputs import ById, Input, Limit, Line, Moment
from postsift.web.text import harmless
from postsift.wording import verdicts


class MessageQuery(Input):
    sender: Line = ""
    recipient: Line = ""
    subject: Line = ""
    id: Line = ""
    outcome: Line = ""
    login: Line = ""
    since: Moment = ""
    until: Moment = ""
    limit: Limit = inputs.PAGE_ROWS


class MessageRow(Struct):
    id: str
    time: float
    outcome: str
    score: float | None
    is_spam: bool
    author: str
    sender: str | None
    recipients: list[str]
    subject: str
    released_to: list[str]  # as far as a kept copy still tells
    is_released: bool  # to all recipients, or in a search by recipient to all who match


class FoundMessages(Struct):
    """If there are more, give `next_until` as `until` to get them."""

    items: list[MessageRow]
    next_until: float | None


class RecipientFate(Struct):
    address: str
    status: Fate
    changed: float
    actor: str


class KeptCopy(Struct):
    size: int
    expires: float
    staff_only: bool
    recipients: list[RecipientFate]


class MessageDetail(Struct):
    """`kept` is null if no copy is kept. `mail` is null too if the copy cannot be read."""

    message: MessageRow
    what_happened: str
    judgement: reading.Judgement
    client: str
    login: str
    queue_id: str
    reply: str
    frontend: str
    model: str
    kept: KeptCopy | None
    mail: reading.ShownMail | None
    actions: list[AuditEntry]


class Located(NamedTuple):
    verdict: Verdict
    kept: KeptMessage | None


def search(caller: Caller, query: MessageQuery) -> FoundMessages:
    """Search the history, latest first.

    `sender` and `recipient` are addresses or domains, and `subject` is a part of the Subject. `id`
    is a refusal's reference, an X-Spam-Id or a queue id. `until` is exclusive."""
    if query.outcome not in ("", *Action, *Undelivered):
        known = ", ".join([*Action, *Undelivered])
        raise JobError("The outcome must be one of: {}.", "结果只能是以下之一：{}。", known)
    wanted = history.Search(
        id=query.id.strip().strip(" ():<>").removeprefix("id="),
        sender=inputs.mailbox_or_domain(query.sender),
        recipient=inputs.mailbox_or_domain(query.recipient),
        subject=query.subject.strip(),
        outcome=query.outcome,
        login=query.login.strip(),
        since=inputs.moment(query.since, 0.0),
        until=inputs.moment(query.until, math.inf),
    )
    rows: list[MessageRow] = []
    with closing(caller.site.verdicts(wanted)) as found:
        for verdict in found:
            # A page never ends among rows of one time, or the next page would skip some.
            if len(rows) >= query.limit and verdict.time < rows[-1].time:
                return FoundMessages(rows, rows[-1].time)
            rows.append(_row(verdict, _kept_if_stopped(caller, verdict), wanted.recipient))
    return FoundMessages(rows, None)


def _kept_if_stopped(caller: Caller, verdict: Verdict) -> KeptMessage | None:
    """A search works even if the quarantine's database is damaged."""
    with suppress(NotKeptError, DamageError):
        if verdict.outcome in (Action.HOLD, Action.REJECT):
            return caller.desk.get(verdict.id)
    return None


def _row(verdict: Verdict, kept: KeptMessage | None, recipient: str = "") -> MessageRow:
    sender, addressees = verdict.envelope.sender, kept.addressees if kept else ()
    concerned = [one for one in addressees if recipient in ("", *mailbox_keys(one.address))]
    released = [one.address for one in concerned if one.status is Fate.RELEASED]
    return MessageRow(
        id=verdict.id,
        time=verdict.time,
        outcome=str(verdict.outcome),
        score=None if verdict.score is None else verdict.shown_score,
        is_spam=verdict.spam,
        author=harmless(verdict.author),
        sender=sender and harmless(sender),
        recipients=[*map(harmless, verdict.envelope.recipients)],
        subject=harmless(kept.verdict.subject if kept else verdict.subject),
        released_to=[*map(harmless, released)],
        is_released=0 < len(released) == len(concerned),
    )


def not_kept(reference: str) -> MissingError:
    return MissingError(
        "The message {} is not kept. It may have been deleted, or have expired.",
        "邮件 {} 没有留存，可能已被删除或已过期。",
        reference,
    )


def kept_message(caller: Caller, reference: str) -> KeptMessage:
    try:
        return caller.desk.get(reference)
    except NotKeptError:
        raise not_kept(reference) from None


def kept_bytes(caller: Caller, reference: str) -> bytes:
    try:
        return caller.desk.content(reference)
    except NotKeptError:
        raise not_kept(reference) from None


def locate(caller: Caller, reference: str) -> Located:
    """The history's verdict is preferred, since only it says how the delivery went."""
    reference, kept = reference.strip().upper(), None
    with suppress(NotKeptError):
        kept = caller.desk.get(reference)
    with closing(caller.site.verdicts(history.Search(id=reference))) as found:
        verdict = next((one for one in found if one.id == reference), None) if reference else None
    if kept:
        return Located(verdict or kept.verdict, kept)
    if not verdict:
        raise MissingError(
            "There is no message {}. It may have expired.", "找不到邮件 {}，可能已过期。", reference
        )
    return Located(verdict, None)


def detail(caller: Caller, query: ById) -> MessageDetail:
    """Tell what became of one message and why, with its text if a copy is kept."""
    verdict, kept = locate(caller, query.id)
    envelope, mail, itemised = verdict.envelope, None, None
    if kept:
        with suppress(filterlib.LimitError):
            model, raw = caller.site.model(), kept_bytes(caller, kept.id)
            message = model.read(raw)
            itemised = reading.itemise(model, message) if verdict.reason is Reason.SCORE else None
            mail = reading.shown_mail(caller, raw, message, itemised)
    actions = audit.about(caller.state, verdict.id, inputs.PAGE_ROWS)
    row = _row(verdict, kept)
    return MessageDetail(
        message=row,
        what_happened=_what_happened(caller, verdict, row, kept),
        judgement=reading.judgement(caller, verdict, itemised),
        client=format_ip(envelope.client),
        login=harmless(envelope.login),
        queue_id=harmless(envelope.queue_id),
        reply=harmless(verdict.delivery.reply),
        frontend=verdict.frontend,
        model=verdict.model,
        kept=kept and _copy(caller, kept),
        mail=mail,
        actions=[entry_of(caller, row) for row in actions],
    )


def _what_happened(
    caller: Caller, verdict: Verdict, row: MessageRow, kept: KeptMessage | None
) -> str:
    said = caller.say(verdicts.OUTCOMES[verdict.outcome].as_sentence())
    if row.is_released:
        return said + caller.tell(" It was later released.", "之后已放行。")
    if row.released_to:
        names = ", ".join(row.released_to)
        return said + caller.tell(
            " It was later released to {} only.", "之后只放行给了 {}。", names
        )
    if verdict.outcome is Action.HOLD and not kept:
        return said + caller.tell(
            " It has since been deleted or has expired.", "现已被删除或已过期。"
        )
    return said


def _copy(caller: Caller, kept: KeptMessage) -> KeptCopy:
    fates = [
        RecipientFate(harmless(one.address), one.status, one.changed, one.actor)
        for one in kept.addressees
    ]
    return KeptCopy(kept.size, expiry_time(kept, caller.config), kept.staff_only, fates)


def download(caller: Caller, query: ById) -> bytes:
    """Download the kept copy of a message, as an .eml file."""
    reference = kept_message(caller, query.id).id
    with caller.audited(Deed.DOWNLOAD, reference):
        return kept_bytes(caller, reference)

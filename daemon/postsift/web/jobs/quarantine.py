"""List, release and delete held mail. Users may do these jobs too, for their own mail."""

import contextlib
import time
from collections.abc import Callable, Iterator
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

import filterlib
from postsift.errors import UsageError
from postsift.quarantine import links
from postsift.quarantine.desk import NotKeptError, NotReleasableError, StaffOnlyError
from postsift.quarantine.views import held_record
from postsift.store import kept
from postsift.store.audit import Deed
from postsift.store.corrections import Label
from postsift.store.errors import StateError
from postsift.web.jobs import corrections, inputs, messages, reading
from postsift.web.jobs.caller import Caller, ConflictError, JobError, UnconfirmedError
from postsift.web.jobs.inputs import ById, Input, Line, Moment, Paged, PageOf
from postsift.web.text import harmless

MAX_BULK_SECONDS = 30  # after which no further message of one request is begun


class HeldQuery(Paged):
    recipient: Line = ""
    text: Line = ""
    since: Moment = ""


class HeldMail(Struct):
    id: str
    time: float
    expires: float
    sender: str
    author: str
    subject: str
    score: float | None
    tests: list[str]
    size: int
    staff_only: bool
    recipients: list[str]
    status: dict[str, kept.Fate]


class Preview(Struct):
    held: HeldMail
    mail: reading.ShownMail | None


class Selection(Input):
    ids: Annotated[list[Line], Meta(max_length=inputs.MAX_ROWS)] = msgspec.field(
        default_factory=list
    )
    to: list[Line] = msgspec.field(default_factory=list)
    teach: bool = False


class ReleaseOrder(Selection):
    again: bool = False
    confirm: bool = False


class Handled(Struct):
    """What came of one message. `done` lists the recipients for whom it was released or deleted."""

    id: str
    done: list[str] = []
    taught: bool = False
    problems: list[str] = []


class BulkResult(Struct):
    message: str
    items: list[Handled]


class ByAddress(Input):
    address: Line


class UserLink(Struct):
    address: str
    url: str
    days: int


def _held_mail(caller: Caller, message: kept.KeptMessage) -> HeldMail:
    mail = msgspec.convert(held_record(message, caller.config), HeldMail)
    mail.sender, mail.recipients = harmless(mail.sender), [*map(harmless, mail.recipients)]
    mail.status = {harmless(address): fate for address, fate in mail.status.items()}
    return mail


def held(caller: Caller, query: HeldQuery) -> PageOf[HeldMail]:
    """List the held mail, latest first.

    `recipient` is an address or a domain, and `text` is a part of the sender or of the Subject."""
    recipient, since = inputs.mailbox_or_domain(query.recipient), inputs.moment(query.since, 0.0)
    search = kept.HeldSearch(recipient, query.text.strip(), since)
    page, total = caller.desk.held(search, query.limit, query.offset)
    return PageOf([_held_mail(caller, message) for message in page], total)


def preview(caller: Caller, query: ById) -> Preview:
    """Show a message's text, but nothing of its score, which would help a spammer."""
    message, mail = messages.kept_message(caller, query.id), None
    if not message.is_held:
        raise messages.not_kept(query.id)
    with contextlib.suppress(filterlib.LimitError):
        raw = messages.kept_bytes(caller, message.id)
        mail = reading.shown_mail(caller, raw, caller.site.model().read(raw), None)
    return Preview(_held_mail(caller, message), mail)


def release(caller: Caller, order: ReleaseOrder) -> BulkResult:
    """Deliver held mail, or the copies of refused mail. See `problems` for each message.

    `to` chooses among the recipients, and `teach` also learns the mail as wanted. `again` includes
    recipients whom an earlier release may have reached. Mail that may be dangerous needs
    `confirm`."""
    if not caller.config.release_to:
        raise ConflictError(
            "Mail cannot be released until an administrator sets release_to.",
            "管理员设置 release_to 之后才能放行邮件。",
        )
    if caller.role and not order.confirm and (count := _count_dangerous(caller, order.ids)):
        raise UnconfirmedError(
            "Messages that may carry dangerous files: {}. Release them only if the recipient "
            "expects these files from this sender.",
            "有 {} 封邮件可能带有危险文件。请先确认收件人确实在等对方发来这些文件，再放行。",
            count,
        )

    def release_one(reference: str, result: Handled) -> None:
        with caller.audited(Deed.RELEASE, reference) as note, _desk_errors(reference):
            delivered, failed, unsure = caller.desk.release(reference, order.to, order.again)
            note.detail = ", ".join([*delivered, *(f"{address}?" for address in unsure)])
            note.has_changed = bool(note.detail)
        result.done = [*map(harmless, delivered)]
        for address, reply in failed.items():
            said = caller.tell(
                "It could not be delivered to {}, and is still kept.",
                "未能投递给 {}，邮件仍保留着。",
                address,
            )
            result.problems.append(f"{said} ({harmless(reply)})" if caller.role else said)
        for address, reply in unsure.items():
            said = caller.tell(
                "The server did not answer, so it may or may not have reached {}.",
                "服务器没有应答，无法确定 {} 是否已收到。",
                address,
            )
            result.problems.append(f"{said} ({harmless(reply)})" if caller.role else said)
        if delivered and order.teach:
            _teach(caller, result, Label.HAM)

    items = _each(caller, order, release_one)
    count = sum(bool(item.done) for item in items)
    said = caller.tell("Released {} of {}.", "所选 {1} 封，已放行 {0} 封。", count, len(items))
    return BulkResult(said, items)


def delete(caller: Caller, order: Selection) -> BulkResult:
    """Delete held mail for good. See `problems` for each message.

    `to` chooses among the recipients, and `teach` also learns the mail as spam."""

    def delete_one(reference: str, result: Handled) -> None:
        raw = messages.kept_bytes(caller, reference) if order.teach else None
        with caller.audited(Deed.DELETE, reference) as note, _desk_errors(reference):
            result.done = [*map(harmless, caller.desk.delete(reference, order.to))]
            note.detail = ", ".join(result.done)
        if order.teach:
            _teach(caller, result, Label.SPAM, raw)

    items = _each(caller, order, delete_one)
    count = sum(bool(item.done) for item in items)
    said = caller.tell("Deleted {} of {}.", "所选 {1} 封，已删除 {0} 封。", count, len(items))
    return BulkResult(said, items)


def _teach(caller: Caller, result: Handled, label: Label, raw: bytes | None = None) -> None:
    raw = raw or messages.kept_bytes(caller, result.id)
    corrections.learn(caller, raw, label, result.id)
    result.taught = True


def _count_dangerous(caller: Caller, references: list[str]) -> int:
    count = 0
    for reference in set(references):
        with contextlib.suppress(NotKeptError):
            count += caller.desk.get(reference).staff_only
    return count


def _each(caller: Caller, order: Selection, step: Callable[[str, Handled], None]) -> list[Handled]:
    """One message's failure neither stops the others nor hides what was done before it."""
    if not order.ids:
        raise JobError("Select at least one message.", "请至少选择一封邮件。")
    results = [Handled(one) for one in dict.fromkeys(harmless(i).upper() for i in order.ids)]
    deadline = time.monotonic() + MAX_BULK_SECONDS
    for result in results:
        has_begun = False
        try:
            if time.monotonic() > deadline:
                raise JobError("There was no time for it. Try again.", "来不及处理，请重试。")
            result.id, has_begun = messages.kept_message(caller, result.id).id, True
            step(result.id, result)
        except JobError as error:
            result.problems.append(caller.say(error.phrase))
        except (StateError, filterlib.ModelError) as error:
            if result is results[0] and not has_begun:
                raise
            deadline = 0.0
            said = caller.tell("A fault stopped the work.", "发生故障，操作中断。")
            result.problems.append(f"{said} ({harmless(str(error))})" if caller.role else said)
    return results


@contextlib.contextmanager
def _desk_errors(reference: str) -> Iterator[None]:
    try:
        yield
    except NotKeptError:
        raise messages.not_kept(reference) from None
    except StaffOnlyError:
        raise ConflictError(
            "It may be dangerous, so only your helpdesk can release it.",
            "此邮件可能有危险，只能由服务台放行。",
        ) from None
    except NotReleasableError as error:
        raise ConflictError(
            "{}.",
            "{1} 并未在等待投递给所选收件人：可能已被放行或删除，也可能正在放行或上次放行中断。"
            "再次放行之前，请先查看邮件服务器的日志。",
            error,
            reference,
        ) from None


def user_link(caller: Caller, query: ByAddress) -> UserLink:
    """Make the link to one user's own page, as a digest has it."""
    mailbox = kept.mailbox_of(inputs.mailbox(query.address))
    try:
        links.console_url(caller.config)
    except UsageError:
        raise ConflictError(
            "Links cannot be made until an administrator sets web_url.",
            "管理员设置 web_url 之后才能生成链接。",
        ) from None
    with caller.audited(Deed.USER_LINK, mailbox):
        return UserLink(mailbox, links.link_for(caller.config, mailbox), links.VALID_DAYS)

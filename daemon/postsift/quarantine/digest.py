"""Tell each user of their newly held mail, once, with a link to their own page."""

import re
import time
from collections.abc import Iterator, Sequence
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate
from typing import NamedTuple

from postsift.config.schema import Config, Language
from postsift.quarantine import links
from postsift.quarantine.desk import sealed
from postsift.quarantine.sending import Attempt, Sending, required_relay, send
from postsift.store import database, digests, kept
from postsift.store.sql import transaction
from postsift.terminal import printable
from postsift.verdict import new_reference

MAX_LISTED = 50
MAX_TEXT_CHARACTERS = 100

_PLAIN_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[a-z0-9_.-]+")
_NO_SUCH_USER = re.compile(r"5\d\d[ -]5\.1\.1 ")  # RFC 3463
# Mail programs turn these into links.
_LINKED = re.compile(
    r"""(?<=[\w-])[.。．｡](?=[^\W\d]{2})      # a domain
    | (?<=www)[.。．｡]
    | (?<=\d)[.。．｡](?=\d+[.。．｡]\d+[.。．｡]\d)  # an IPv4 address
    | :(?=//) | (?:(?<=tel)|(?<=sms)|(?<=callto)|(?<=mailto)|(?<=file)):(?=\S)
    | \\(?=\\)                              # a Windows share""",
    re.IGNORECASE | re.VERBOSE,
)


class _Wording(NamedTuple):
    subject: str
    opening: str
    link: str
    entry: str
    staff_only: str
    more: str
    closing: str


_WORDING = {
    Language.ENGLISH: _Wording(
        "Held mail for {mailbox}: {count} new",
        "The spam filter has held the mail below, which was sent to {mailbox}.",
        "To have any of it delivered, open your page. The link works for {days} days. "
        "Do not forward it.",
        "{time}\nFrom:    {author}\nSubject: {subject}",
        "It may be dangerous, so only your helpdesk can release it.",
        "Your page has {count} more.",
        "If you want none of it, do nothing. Held mail is deleted after {days:g} days.",
    ),
    Language.CHINESE: _Wording(
        "{mailbox} 有 {count} 封新的隔离邮件",
        "垃圾邮件过滤器隔离了以下发给 {mailbox} 的邮件。",
        "如需接收其中的邮件，请打开您的页面。链接 {days} 天内有效，请勿转发。",
        "{time}\n发件人：{author}\n主题：{subject}",
        "此邮件可能有危险，只能由服务台放行。",
        "另有 {count} 封，请在页面中查看。",
        "如果都不需要，则无需处理。隔离邮件将在 {days:g} 天后删除。",
    ),
}


class _Overtaken(Exception):
    """Another process has sent this digest."""


def send_digests(config: Config, min_hours: float) -> Iterator[tuple[str, Attempt]]:
    """Yield each mailbox that was due, with the result. Raise UsageError.

    A mailbox is due if it has new held mail, and has had no digest for `min_hours`."""
    state, before = database.required(config.state), time.time() - min_hours * 3600
    required_relay(config)
    links.console_url(config)
    if not kept.DATABASE.exists(state):
        return
    with kept.DATABASE.opened(state) as db:
        with transaction(db):
            digests.expire(db, min(before, time.time() - config.digest_hours * 3600))
        mailboxes = digests.due(db, before)
    own = config.policy.own_domains
    for mailbox in filter(_PLAIN_ADDRESS.fullmatch, mailboxes):
        if (not own or own.has_address(mailbox)) and (attempt := _send(config, mailbox, before)):
            yield mailbox, attempt


def _send(config: Config, mailbox: str, before: float) -> Attempt | None:
    state = database.required(config.state)
    with kept.DATABASE.opened(state) as db:
        references = digests.untold(db, mailbox)
        listed = [found for one in references[:MAX_LISTED] if (found := kept.get(db, one))]
    if not listed:
        return None
    is_claimed = False

    def claim(_: object = None) -> None:
        nonlocal is_claimed
        with kept.DATABASE.opened(state) as db, transaction(db):
            if not (is_claimed := digests.claim(db, mailbox, references, before)):
                raise _Overtaken

    try:
        # The null sender, so that neither a bounce nor an automatic reply comes back.
        raw = _compose(config, mailbox, listed, len(references))
        attempt = send(config, "", [mailbox], raw, claim)[mailbox]
        if _NO_SUCH_USER.match(attempt.reply):
            if not is_claimed:
                claim()  # so that it is not tried again
            return attempt
    except _Overtaken:
        return None
    if attempt.result is Sending.REFUSED or (attempt.result is Sending.DEFERRED and is_claimed):
        with kept.DATABASE.opened(state) as db, transaction(db):
            if is_claimed:
                digests.unclaim(db, mailbox, references)
            if attempt.result is Sending.REFUSED:  # Try again after the usual interval.
                digests.note_attempt(db, mailbox)
    return attempt


def inert(text: str) -> str:
    """Text from held mail, in a form that no mail program will make a link of."""
    return _LINKED.sub(r"[\g<0>]", printable(text[:MAX_TEXT_CHARACTERS]))


def _compose(config: Config, mailbox: str, listed: Sequence[kept.KeptMessage], count: int) -> bytes:
    words = _WORDING[config.language]
    paragraphs = [
        words.opening.format(mailbox=mailbox),
        words.link.format(days=links.VALID_DAYS) + "\n" + links.link_for(config, mailbox),
    ]
    for message in listed:
        verdict = message.verdict
        entry = words.entry.format(
            time=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(verdict.time)),
            author=inert(verdict.author or message.sender),
            subject=inert(verdict.subject),
        )
        paragraphs.append(f"{entry}\n{words.staff_only}" if message.staff_only else entry)
    if count > len(listed):
        paragraphs.append(words.more.format(count=count - len(listed)))
    paragraphs.append(words.closing.format(days=config.quarantine_days))
    subject = words.subject.format(mailbox=mailbox, count=count)
    return notice(config, mailbox, subject, "\n\n".join(paragraphs))


def notice(config: Config, recipient: str, subject: str, text: str) -> bytes:
    """A plain message from postsift itself, which the filter will let pass."""
    reference = new_reference()
    sender = config.digest_from or f"postmaster@{recipient.rpartition('@')[2]}"
    # The library would decode an address that looks like an encoded-word.
    addresses = printable(f"From: postsift <{sender}>"), printable(f"To: <{recipient}>"), ""
    message = EmailMessage(SMTP)
    message["Subject"] = subject.replace("=?", "= ?")
    message["Date"] = formatdate(localtime=True)
    message["Message-ID"] = f"<{reference}@{config.hostname}>"
    message["Auto-Submitted"] = "auto-generated"  # RFC 3834
    message["X-Auto-Response-Suppress"] = "All"  # for Exchange, whose reply could quote the link
    message.set_content(text + "\n", cte="7bit" if text.isascii() else "base64")
    return sealed(config, "\r\n".join(addresses).encode() + message.as_bytes(), reference)

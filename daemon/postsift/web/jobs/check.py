"""Score a message that somebody pastes or uploads, or learn from it."""

import tempfile
from itertools import islice
from typing import Annotated

from msgspec import Meta, Struct

from filterlib import CorpusError, mailboxes
from filterlib.mailboxes import header
from postsift.envelope import Envelope
from postsift.store.corrections import Label
from postsift.web.jobs import corrections, inputs, reading
from postsift.web.jobs.caller import Caller, Done, JobError
from postsift.web.jobs.inputs import Input, Line
from postsift.wording.evidence import Itemised

MAX_MESSAGE_MIB = 10
MAX_MESSAGE_BYTES = MAX_MESSAGE_MIB * 1024 * 1024

_PLAIN_HEADER = b"Content-Type: text/plain; charset=utf-8\n\n"


class GivenMail(Input, kw_only=True):
    file: Annotated[bytes, Meta(description="A saved message, such as an .eml file.")] = b""
    text: Annotated[str, Meta(description="Or else a message's source, or only its text.")] = ""


class CheckQuery(GivenMail):
    recipient: Line = ""


class GivenLesson(GivenMail):
    label: corrections.Lesson


class Checked(Struct):
    action: str
    judgement: reading.Judgement
    mail: reading.ShownMail | None


def message_in(given: GivenMail) -> bytes:
    raw = given.file or given.text.lstrip("\ufeff \t\r\n").encode(errors="replace")
    if not raw:
        raise JobError("Paste a message, or choose a file.", "请粘贴邮件，或选择一个文件。")
    if given.file or raw.startswith(b"From "):
        try:
            raw = _only_message(raw)
        except JobError:
            if given.file:
                raise
    if len(raw) > MAX_MESSAGE_BYTES:
        raise JobError("It is larger than {} MiB.", "邮件大于 {} MiB。", MAX_MESSAGE_MIB)
    return raw if given.file or header.starts_at(raw, 0) else _PLAIN_HEADER + raw


def _only_message(content: bytes) -> bytes:
    """Read a file as the commands do, in any of the formats that mail programs save."""
    with tempfile.NamedTemporaryFile(prefix="postsift-", buffering=0) as file:
        file.write(content)
        try:
            found = [bytes(raw) for _, raw in islice(mailboxes.messages(file.name), 2)]
        except CorpusError as error:
            cause = str(error).replace(file.name, "the file")
            raise JobError("This cannot be read: {}.", "无法读取此文件：{}。", cause) from None
    if len(found) != 1:
        raise JobError("The file must hold exactly one message.", "文件中必须恰好有一封邮件。")
    return found[0]


def check(caller: Caller, query: CheckQuery) -> Checked:
    """Score a message as the filter would now. Nothing is kept.

    With `recipient`, that person's thresholds, lists and corrections apply."""
    raw = message_in(query)
    recipients = [inputs.mailbox(query.recipient)] if query.recipient.strip() else []
    trust = max(listener.trust for listener in caller.config.listeners)
    envelope = Envelope(recipients=recipients, trust=trust, has_own_received=True)
    scan = caller.site.scan(raw, envelope)
    itemised = scan.assessment and Itemised(scan.features(), scan.assessment.reading.view)
    mail = reading.shown_mail(caller, raw, scan.message, itemised) if scan.message else None
    if mail and raw.startswith(_PLAIN_HEADER):
        mail.header = ""
    return Checked(
        str(scan.verdict.action), reading.judgement(caller, scan.verdict, itemised), mail
    )


def teach(caller: Caller, lesson: GivenLesson) -> Done:
    """Learn a message of which no copy is kept, for the whole site.

    If it forwards another as an attachment, that one is learned."""
    return corrections.learn(caller, message_in(lesson), Label(lesson.label))

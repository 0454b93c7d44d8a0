"""Reduce a reported message to what is stored of it, and to what it is recognised by."""

import hashlib
import json
import re
import zlib
from dataclasses import fields
from typing import Any, NamedTuple

import filterlib
from filterlib import Message
from filterlib.reading.headers import Address
from filterlib.reading.html import Link
from filterlib.reading.message import SUBJECT_CHARS, Attachment

FIELD_CHARS = 500  # of a link, its text, or a part of an address
# A prefix pushes the end of a long Subject out of the reader's sight.
_COMPARED_SUBJECT_CHARS = SUBJECT_CHARS - 100
# So that the usual prefixes go even when `learn` is not given the daemon's settings.
_USUAL_PREFIX = re.compile(
    r"[\[{*【]{1,5} ?(?:spam|junk|垃圾邮件)\?? ?[\]}*】]{1,5}", re.IGNORECASE
)


class Lesson(NamedTuple):
    digest: bytes
    content: bytes
    flagged: bool  # by the model alone


def prepare(raw: bytes, model: filterlib.Model, subject_prefix: str) -> Lesson:
    """Raise InputError if there is nothing to learn from.

    The reader takes no header but From, Reply-To, Subject and those of MIME. So what delivery
    adds, our own headers included, is neither learned nor compared."""
    message = filterlib.read(raw)
    subject = message.subject.replace(" ".join(subject_prefix.split()), "")
    message.subject = " ".join(_USUAL_PREFIX.sub("", subject).split())
    if message == Message():
        raise filterlib.InputError("it has no sender, Subject or content")
    message.sender, message.reply_to = (
        Address(*_clipped(address)) for address in (message.sender, message.reply_to)
    )
    message.links = [Link(*_clipped(link)) for link in message.links]
    identity = (
        message.sender,
        message.subject[:_COMPARED_SUBJECT_CHARS],
        message.text.split(),
        message.alternative.split(),
        [link.target for link in message.links],
        message.attachments,
    )
    assessment = model.assess(raw)
    return Lesson(
        hashlib.sha256(json.dumps(identity).encode()).digest(),
        zlib.compress(json.dumps(as_record(message)).encode()),
        assessment.score - assessment.learned >= filterlib.TAG_SCORE,
    )


def _clipped(texts: tuple[str, ...]) -> list[str]:
    return [text[:FIELD_CHARS] for text in texts]


def as_record(message: Message) -> dict[str, Any]:
    record = {field.name: getattr(message, field.name) for field in fields(message)}
    return record | {"html_tags": sorted(message.html_tags)}


def restore(content: bytes) -> Message:
    """Raise ValueError if `content` is not that of a lesson."""
    try:
        message = Message(**json.loads(zlib.decompress(content)))
        message.sender, message.reply_to = Address(*message.sender), Address(*message.reply_to)
        message.links = [Link(*link) for link in message.links]
        message.attachments = [Attachment(*attachment) for attachment in message.attachments]
        message.html_tags = set(message.html_tags)
    except (zlib.error, TypeError) as error:
        raise ValueError(error) from error
    return message

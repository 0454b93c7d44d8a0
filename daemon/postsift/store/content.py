"""Store the content of a corrected message, and recognise that message when it comes again.

The keys and layouts here are a released format. They are spelled out so that renaming or adding a
field of `filterlib.Message` cannot change them. A key that is added later must be optional."""

import hashlib
import json
import zlib
from typing import Any

from filterlib import Message
from filterlib.reading.headers import Mailbox
from filterlib.reading.message import Attachment, Link, Passage, Place
from filterlib.reading.reader import urls_in

MAX_FIELD_CHARACTERS = 500  # of a link, of its text, or of a part of an address
# The reader keeps 500 characters of a Subject, so a prefix pushes the end of a long one away.
_COMPARED_SUBJECT_CHARACTERS = 400
_IDENTIFYING_PLACES = (Place.ALTERNATIVE, Place.ATTACHMENT)


def as_record(message: Message) -> dict[str, Any]:
    sender, reply_to = message.sender, message.reply_to
    return {
        "subject": message.subject,
        "sender": _clipped(sender.name, sender.local, sender.domain),
        "reply_to": _clipped(reply_to.name, reply_to.local, reply_to.domain),
        "text": message.text,
        "links": _link_records(message.links),
        "attachments": [[file.name, file.media_type] for file in message.attachments],
        "images": message.images,
        "hidden_chars": message.hidden_chars,
        "html_tags": sorted(message.html_tags),
        "alternative": next((p.text for p in message.passages if p.place is Place.ALTERNATIVE), ""),
        "passages": [[p.place.name, p.text, _link_records(p.links)] for p in message.passages],
        "gtube": message.gtube,
    }


def _link_records(links: list[Link]) -> list[list[str]]:
    return [_clipped(link.target, link.text) for link in links]


def _clipped(*texts: str) -> list[str]:
    return [text[:MAX_FIELD_CHARACTERS] for text in texts]


def encode(message: Message) -> bytes:
    return zlib.compress(json.dumps(as_record(message)).encode())


def decode(content: bytes) -> Message:
    """Raise ValueError if `content` is not what `encode` gives."""
    try:
        record = json.loads(zlib.decompress(content))
        return Message(
            subject=record["subject"],
            sender=_mailbox(*record["sender"]),
            reply_to=_mailbox(*record["reply_to"]),
            text=record["text"],
            links=_links(record["links"]),
            attachments=[Attachment(name=n, media_type=t) for n, t in record["attachments"]],
            images=record["images"],
            hidden_chars=record["hidden_chars"],
            html_tags=set(record["html_tags"]),
            passages=_passages(record),
            gtube=record["gtube"],
        )
    except (zlib.error, TypeError, KeyError) as error:
        raise ValueError(error) from error


def _links(records: list[list[str]]) -> list[Link]:
    return [Link(target=target, text=text) for target, text in records]


def _passages(record: dict[str, Any]) -> list[Passage]:
    """Version 0.1.0 knew only one passage, the plain alternative."""
    if "passages" in record:
        return [
            Passage(Place[name], text, _links(links)) for name, text, links in record["passages"]
        ]
    text = record["alternative"]
    return [Passage(Place.ALTERNATIVE, text, [*map(Link, urls_in(text))])] if text else []


def _mailbox(name: str, local: str, domain: str) -> Mailbox:
    return Mailbox(name=name, local=local, domain=domain)


def digest(message: Message) -> bytes:
    """It leaves out what delivery changes: other headers, line ends and spacing."""
    record = as_record(message)
    identity = (
        record["sender"],
        record["subject"][:_COMPARED_SUBJECT_CHARACTERS],
        message.text.split(),
        [w for p in message.passages if p.place in _IDENTIFYING_PLACES for w in p.text.split()],
        [target for target, _ in record["links"]],
        record["attachments"],
    )
    return hashlib.sha256(json.dumps(identity).encode()).digest()

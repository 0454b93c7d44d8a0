"""Define what the reader makes of a message."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import NamedTuple

from filterlib.hazards import FileFacts
from filterlib.reading.headers import Mailbox

GTUBE = "XJS*C4JDBQADN1.NSBN3*2IDNEN*GTUBE-STANDARD-ANTI-UBE-TEST-EMAIL*C.34X"


class Link(NamedTuple):
    target: str
    text: str = ""


# The media type of a file that is known only by its name in an archive.
IN_ARCHIVE = "in an archive"


class Attachment(NamedTuple):
    name: str
    media_type: str


class Place(StrEnum):
    """Where some text lies. Stored corrections hold the names, and people are shown the values."""

    BODY = "the body"
    ALTERNATIVE = "a version that only some mail programs show"
    UNSURE = "text that only some screens show"
    HIDDEN = "hidden text"
    ATTACHMENT = "an attachment"
    END = "the end of a very long body"


class Passage(NamedTuple):
    """Text that a recipient might see, or might not."""

    place: Place
    text: str
    links: list[Link]


class Sign(StrEnum):
    """Something that the reader met, and that is evidence apart from any words."""

    UNREAD_CONTENT = "part of it was too long or too tangled to read"
    BURIED_TEXT = "so much of it is not text that the text may be out of reach"
    PASSWORD_FORM = "it holds a form that asks for a password"
    ATTACHED_SCRIPT = "an attached page or image holds a script"


_NOBODY = Mailbox()


@dataclass(slots=True)
class Message:
    """The only view of a message that features get: no transport header, charset or date."""

    subject: str = ""
    sender: Mailbox = _NOBODY
    reply_to: Mailbox = _NOBODY
    text: str = ""  # What every recipient sees.
    links: list[Link] = field(default_factory=list)
    attachments: list[Attachment] = field(default_factory=list)
    images: int = 0
    hidden_chars: int = 0
    html_tags: set[str] = field(default_factory=set)
    passages: list[Passage] = field(default_factory=list)
    signs: list[Sign] = field(default_factory=list)
    gtube: bool = False
    place: Place = Place.BODY  # Of `text`.
    # Every file at any depth. These are for the site's policy, and no feature reads them.
    files: list[FileFacts] = field(default_factory=list, compare=False)

    def views(self) -> list["Message"]:
        """The message itself, then a copy with each passage for its text.

        A message gets the score of its worst view. So a passage always counts against it, and
        never for it."""
        return [self, *map(self._view, self.passages)]

    def _view(self, passage: Passage) -> "Message":
        place, text, links = passage
        if place in (Place.ALTERNATIVE, Place.ATTACHMENT):
            attachments = self.attachments if place is Place.ALTERNATIVE else []
            return Message(
                self.subject, self.sender, self.reply_to, text, links, attachments, place=place
            )
        links = links + self.links
        return replace(self, text=text, links=links, hidden_chars=0, passages=[], place=place)

    def text_with(self, view: "Message") -> str:
        """The message's text, followed by that of one of its views if that is another text."""
        return self.text if view is self else f"{self.text}\n\n{view.text}"

"""Work out which messages a report is about, and prepare them for the journal of corrections."""

import re
from collections.abc import Iterator

import filterlib
from filterlib import InputError, Message
from filterlib.reading.forwards import has_forward_subject, is_inline_forward, split_forward
from postsift.envelope import mailbox_names
from postsift.headers import Field
from postsift.policy import Policy
from postsift.store import content
from postsift.store.corrections import Label, Reporter, Submission

MAX_FORWARD_DEPTH = 10  # of forwards within forwards

# The usual prefixes are removed even when `learn` is not given the daemon's settings.
_USUAL_PREFIX = re.compile(
    r"[\[{*【]{1,5} ?(?:spam|junk|垃圾邮件)\?? ?[\]}*】]{1,5}", re.IGNORECASE
)
_SPAM_FLAG = Field(rb"x-spam-flag")
_RESENT = Field(rb"resent-from")
_ADVICE = "report the original, or forward it as an attachment (.eml)"


class ReportReader:
    """Reads the reports of one person, which all have one label."""

    def __init__(
        self,
        model: filterlib.Model,
        policy: Policy,
        label: Label,
        reporter: Reporter,
        as_is: bool = False,
    ) -> None:
        """With `as_is`, a message that looks like a forward is taken like any other."""
        self._model, self._label, self._reporter, self._as_is = model, label, reporter, as_is
        self._prefix = " ".join(policy.subject_prefix.split())
        self._tag_at = policy.tag_at_for(reporter.name)

    def read(self, raw: bytes) -> list[Submission]:
        """Raise InputError, with the reason, if the report cannot be learned."""
        return [*map(self._submission, self._reported(raw, MAX_FORWARD_DEPTH))]

    def read_forward(self, raw: bytes) -> list[Submission]:
        """Read mail to the report address. The user's own note is never what is reported."""
        attached, _ = split_forward(raw)
        if attached:
            found = [m for inner in attached for m in self._reported(inner, MAX_FORWARD_DEPTH - 1)]
            return [*map(self._submission, found)]
        if _RESENT.values(raw, 1):  # It was redirected, and is still the original.
            return self.read(raw)
        _refuse_forward(filterlib.read(raw))
        raise InputError("no message is attached to it; forward the original as an attachment")

    def _reported(self, raw: bytes, depth_left: int) -> Iterator[Message]:
        """Learning a forward would blame the person who sent it, so take what they attached."""
        message = self._unmarked(filterlib.read(raw))
        if self._as_is:
            yield message
            return
        attached, cover = split_forward(raw)
        if self._label is Label.FORGET:
            yield message
        elif self._is_meant_itself(raw, message, cover if attached else None):
            yield message
            # A user's ham report counts for that user alone, so it may safely cover both.
            if not (self._label is Label.HAM and self._reporter.personal):
                return
        elif not attached:
            _refuse_forward(message)
            yield message
        if attached and not depth_left:
            raise InputError(f"it is a forward more than {MAX_FORWARD_DEPTH} levels deep")
        for inner in attached:
            yield from self._reported(inner, depth_left - 1)

    def _is_meant_itself(self, raw: bytes, message: Message, cover: bytes | None) -> bool:
        """Whether the report is about this very message, even if that forwards another."""
        if self._label is Label.SPAM:
            # Spam can carry an innocent message. A reporter's own note does not read as spam.
            if cover is None or has_forward_subject(message):
                return False
            return self._is_flagged(filterlib.read(cover))
        # Ham is reported because it went to Junk, which a user's own forward does not.
        name, personal = self._reporter
        if personal:
            return name not in mailbox_names(message.sender.address)
        return bool(_SPAM_FLAG.values(raw, 1))

    def _unmarked(self, message: Message) -> Message:
        """Remove our Subject prefix. The reader has left out our headers already."""
        subject = _USUAL_PREFIX.sub("", message.subject.replace(self._prefix, ""))
        message.subject = " ".join(subject.split())
        if message == Message():
            raise InputError("it has no sender, Subject or content")
        return message

    def _is_flagged(self, message: Message) -> bool:
        """By the model alone."""
        score = max(self._model.weigh(view).score for view in message.views())
        return message.gtube or score >= self._tag_at

    def _submission(self, message: Message) -> Submission:
        flagged = self._is_flagged(message)
        return Submission(content.digest(message), content.encode(message), flagged)


def _refuse_forward(message: Message) -> None:
    for name, media_type in message.attachments:
        if (
            name.lower().endswith(".msg")
            or "ms-tnef" in media_type
            or name.lower() == "winmail.dat"
        ):
            raise InputError(f"it holds an Outlook .msg or winmail.dat file; {_ADVICE}")
        if media_type == "message/feedback-report":
            raise InputError(f"it is an abuse report without the whole message; {_ADVICE}")
    if is_inline_forward(message):
        raise InputError(
            f"it is an inline forward, so learning it would mark its forwarder; {_ADVICE}"
        )

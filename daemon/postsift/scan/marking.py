"""Turn a verdict into header fields, and splice them into a message."""

import base64
import heapq
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

import filterlib
from postsift.headers import (
    MAX_READ_BYTES,
    RESULTS,
    SPAM_FIELDS,
    SUBJECT,
    Field,
    header_end,
    header_start,
)
from postsift.policy import Policy
from postsift.policy.verifier import is_in_name_of
from postsift.symbols import Symbol
from postsift.verdict import Action, Reason, Verdict

MAX_STARS = 50
MAX_REMOVED_RESULTS = 1000
MAX_TESTS_LINE_CHARACTERS = 200
MAX_LEADING_CHARACTERS = 40  # of "Re:" and list tags before an existing Subject prefix
MAX_ENCODED_LINE_BYTES = 76  # RFC 2047 section 2

RESULTS_NAME = b"Authentication-Results"
TRIAL_FIELD = Field(rb"x-postsift")

NOT_HELD = "451 4.3.0 The message cannot be stored now, try again later"

HeaderField = tuple[bytes, bytes]  # a name and a value


class Marks(NamedTuple):
    """The edits to one message. A value starts after the colon, and its folds are bare LF."""

    added: list[HeaderField]  # at the top, in this order
    removed: Field | None = None
    subject: bytes | None = None  # replaces the value of the first Subject
    # The Authentication-Results fields to remove, numbered from 1 among those of that name.
    forged_results: Sequence[int] = ()


def removed_fields(policy: Policy) -> Field:
    """The incoming fields to remove, because a sender could forge them to look like ours."""
    return TRIAL_FIELD if policy.trial else SPAM_FIELDS


def marks_for(verdict: Verdict, raw: bytes, policy: Policy) -> Marks:
    if verdict.action is Action.SKIP:
        return Marks([])
    status, spam, shown = "Unscanned, reason=error", verdict.spam, verdict.shown_score
    if verdict.score is not None:
        status = (
            f"{'Yes' if spam else 'No'}, score={shown:.1f} "
            f"required={verdict.tag_at:.1f} tests={_folded(verdict.tests)}"
        )
    if policy.trial:
        return Marks([(b"X-Postsift", f" {status} id={verdict.id}".encode())], TRIAL_FIELD)
    added = [(b"X-Spam-Flag", b" YES"), (b"X-Spam", b" Yes")] if spam else []
    added.append((b"X-Spam-Status", b" " + status.encode()))
    if verdict.score is not None:
        added.append((b"X-Spam-Level", b" " + b"*" * min(int(shown), MAX_STARS)))
    added.append((b"X-Spam-Id", b" " + verdict.id.encode()))
    subject = None
    if spam and policy.subject_prefix:
        if found := next(SUBJECT.find(raw, header_end(raw)), None):
            subject = _prefixed(found[1].removesuffix(b"\r"), policy.subject_prefix)
        else:
            added.append((b"Subject", b" " + _encoded(policy.subject_prefix)))
    return Marks(added, SPAM_FIELDS, subject)


def _folded(tests: str) -> str:
    """Many rules could otherwise make a line longer than RFC 5322 section 2.1.1 allows."""
    if len(tests) <= MAX_TESTS_LINE_CHARACTERS:
        return tests
    return "\n\t".join(re.findall(rf".{{1,{MAX_TESTS_LINE_CHARACTERS}}}(?:,|$)", tests))


def with_results(marks: Marks, raw: bytes, results: bytes, hostname: str) -> Marks:
    """Add our Authentication-Results field, and remove any in our name (RFC 8601 section 5)."""
    fields = islice(RESULTS.find(raw, header_end(raw)), MAX_REMOVED_RESULTS)
    forged = [
        number
        for number, field in enumerate(fields, 1)
        if is_in_name_of(field[1][:MAX_READ_BYTES].decode(errors="replace"), hostname)
    ]
    return marks._replace(added=[(RESULTS_NAME, results), *marks.added], forged_results=forged)


def _encoded(text: str) -> bytes:
    return text.encode() if text.isascii() else b"=?UTF-8?B?%s?=" % base64.b64encode(text.encode())


def _prefixed(value: bytes, prefix: str) -> bytes | None:
    """Add the prefix, keeping the subject's own bytes. Return None if it is there already."""
    if (
        prefix
        in filterlib.decode_header(value[:MAX_READ_BYTES])[: MAX_LEADING_CHARACTERS + len(prefix)]
    ):
        return None
    value = value.replace(b"\r\n", b"\n").lstrip()
    if value.startswith(b"=?") and not prefix.isascii():
        prefix += " "  # the space between two encoded-words is not shown (RFC 2047 section 6.2)
    word = b" " + _encoded(prefix)
    if not value:
        return word
    first_line = b"Subject:%s %s" % (word, value[:MAX_ENCODED_LINE_BYTES].partition(b"\n")[0])
    return word + (b"\n " if len(first_line) > MAX_ENCODED_LINE_BYTES else b" ") + value


def marked_header(raw: bytes, marks: Marks) -> tuple[bytes, int]:
    """Return the edited header, and the length of the part of `raw` that it replaces.

    Every other byte stays as it is, so DKIM signatures still verify (RFC 6376 section 3.4)."""
    position, end = header_start(raw), header_end(raw)
    first_lf = raw.find(b"\n", position)
    eol = b"\r\n" if first_lf < 0 or raw[first_lf - 1 : first_lf] == b"\r" else b"\n"
    view = memoryview(raw)
    header = bytearray(view[:position])
    for name, value in marks.added:
        header += b"%s:%s%s" % (name, value.replace(b"\n", eol), eol)
    if marks.added and raw[position : position + 1] in (b" ", b"\t"):
        # The message starts with white space, so it has no header. Add an empty line, or its first
        # line would continue our last field.
        return bytes(header + eol), position
    for field in _removed(raw, end, marks):
        header += view[position : field.start()]
        position = field.end()
    header += view[position:end]
    if marks.subject is not None:
        old = next(SUBJECT.find(bytes(header), len(header)))
        header[old.start(1) : old.end()] = marks.subject.replace(b"\n", eol) + eol
    return bytes(header), end


def _removed(raw: bytes, end: int, marks: Marks) -> Iterable[re.Match[bytes]]:
    fields = marks.removed.find(raw, end) if marks.removed else ()
    if not marks.forged_results:
        return fields
    results = [*islice(RESULTS.find(raw, end), marks.forged_results[-1])]
    forged = [results[number - 1] for number in marks.forged_results]
    return heapq.merge(fields, forged, key=re.Match.start)


def refusal(verdict: Verdict) -> str:
    """The SMTP reply to a rejected message. It does not tell the sender the score."""
    if verdict.reason is Reason.LIMIT:
        return f"550 5.6.0 Message refused: {verdict.detail} (reference {verdict.id})"
    for finding in verdict.findings:
        if finding.name == Symbol.REFUSED_FILE.name:
            return f"550 5.7.1 Message refused: {finding.detail} (reference {verdict.id})"
    return f"550 5.7.1 Message refused as spam (reference {verdict.id})"

"""Treat mail that is past a limit as spam, so that padding cannot get spam through unread."""

from itertools import islice

import filterlib
from postsift.headers import RESULTS, SPAM_FIELDS, Field, header_end
from postsift.scan.mail import Mail
from postsift.verdict import Finding, Reason

# The score of spam that the model had no part in finding, for MTAs that act on the number.
CERTAIN_SCORE = 100.0
# A milter removes these fields one at a time, and the MTA searches the header again for each.
MAX_SPAM_FIELDS = 1000


def check(mail: Mail) -> list[Finding]:
    limit = _passed_limit(mail)
    return [certain_spam(mail, Reason.LIMIT, limit)] if limit else []


def _passed_limit(mail: Mail) -> str:
    if has_too_many_spam_fields(mail.raw):
        return f"more than {MAX_SPAM_FIELDS} X-Spam headers"
    if mail.verification and _has_too_many(RESULTS, mail.raw):
        return f"more than {MAX_SPAM_FIELDS} Authentication-Results headers"
    if mail.over_limit:
        return mail.over_limit
    try:
        _ = mail.message  # Reading it here means that no later check meets LimitError.
    except filterlib.LimitError as error:
        return str(error)
    return ""


def certain_spam(mail: Mail, reason: Reason, detail: str) -> Finding:
    return Finding.final(reason, max(CERTAIN_SCORE, mail.thresholds.tag_at), detail)


def has_too_many_spam_fields(raw: bytes) -> bool:
    return _has_too_many(SPAM_FIELDS, raw)


def _has_too_many(fields: Field, raw: bytes) -> bool:
    shortest = MAX_SPAM_FIELDS * len(b"X-Spam:\n")
    if len(raw) <= shortest or (end := header_end(raw)) <= shortest:
        return False
    return any(islice(fields.find(raw, end), MAX_SPAM_FIELDS, None))

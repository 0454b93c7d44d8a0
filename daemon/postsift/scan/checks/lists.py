"""Decide a message by the site's allow and deny lists."""

from postsift.scan.checks.limits import certain_spam, has_too_many_spam_fields
from postsift.scan.mail import Mail
from postsift.verdict import UNVERIFIED, Finding, Reason

ALLOWED_SCORE = -100.0


def check(mail: Mail) -> list[Finding]:
    listing, unverified = mail.policy.match_lists(mail.raw, mail.envelope, mail.why_unverified)
    found = [Finding(UNVERIFIED, 0.0, unverified)] if unverified else []
    if listing and not listing.allowed:
        found.append(certain_spam(mail, Reason.DENIED, str(listing.entry)))
    # That limit protects the MTA, so it holds for allowed senders too.
    elif listing and not has_too_many_spam_fields(mail.raw):
        found.append(Finding.final(Reason.ALLOWED, ALLOWED_SCORE, str(listing.entry)))
    return found

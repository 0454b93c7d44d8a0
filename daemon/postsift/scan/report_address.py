"""Recognise a message that one of our users has sent to the address for reporting spam or ham."""

from typing import NamedTuple

from postsift.envelope import mailbox_keys
from postsift.headers import addressees
from postsift.policy import Policy
from postsift.scan.mail import Mail
from postsift.store.corrections import Label, Reporter, fold_user


class Report(NamedTuple):
    label: Label
    reporter: Reporter | None  # None if the sender is not a verified user


def find_report(mail: Mail) -> Report | None:
    """Mail that also goes to someone else, or to both addresses, is not a report."""
    policy, recipients = mail.policy, mail.envelope.recipients
    if not policy.own_domains or not recipients or not (label := _label(recipients[0], policy)):
        return None
    if any(_label(recipient, policy) is not label for recipient in recipients):
        return None
    user = mail.envelope.login or _verified_author(mail, label)
    return Report(label, Reporter(fold_user(user), personal=True) if user else None)


def _label(address: str, policy: Policy) -> Label | None:
    _, plain, domain = mailbox_keys(address)
    names = plain, plain.rpartition("@")[0]
    for label, wanted in (Label.SPAM, policy.report_spam_to), (Label.HAM, policy.report_ham_to):
        if wanted and wanted in names and policy.own_domains.has_domain(domain):
            return label
    return None


def _verified_author(mail: Mail, label: Label) -> str:
    """Anyone who got a user's signed mail could send it here again, but cannot change its To."""
    is_meant = any(_label(address, mail.policy) is label for address in addressees(mail.raw))
    if not is_meant or not mail.policy.own_domains.has_address(mail.author):
        return ""
    return mail.author if mail.origin.has_logged_in or mail.authentication.is_verified else ""

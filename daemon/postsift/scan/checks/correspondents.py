"""Give a credit to replies to our users' mail, and to verified mail from people they write to."""

from collections.abc import Iterator

from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding


def check(mail: Mail) -> Iterator[Finding]:
    if not mail.sent_mail or mail.envelope.login or not (sender := mail.message.sender.address):
        return
    if mail.sent_mail.is_reply(mail.raw, sender):
        yield mail.policy.finding(Symbol.REPLY)
    if is_known(mail, sender) and is_known(mail, mail.author) and mail.authentication.is_verified:
        yield mail.policy.finding(Symbol.KNOWN_CORRESPONDENT)


def is_known(mail: Mail, address: str) -> bool:
    return mail.sent_mail is not None and mail.sent_mail.is_correspondent(address)

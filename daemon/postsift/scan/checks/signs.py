"""Give points to what the reader met beside the words, such as a password form."""

from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding


def check(mail: Mail) -> list[Finding]:
    return [mail.policy.finding(Symbol[sign.name]) for sign in mail.message.signs]

"""Find mail from outside that poses as ours, as one of our people's, or as a correspondent's."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import islice

from filterlib.features.domains import KNOWN
from filterlib.features.evidence import FREE_MAIL, site
from filterlib.reading.headers import Mailbox
from postsift.envelope import fold_domain, split_mailbox
from postsift.headers import addressees
from postsift.policy.structured import shown_authors
from postsift.scan.checks.correspondents import is_known
from postsift.scan.checks.senders import is_from_list
from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

# The addresses from which services such as GitHub or LinkedIn write in a member's name.
_NOTIFIER = re.compile(r"reply|notif|invit|messag|comment|calendar|jira|confluence|gitlab")


def check(mail: Mail) -> Iterator[Finding]:
    policy = mail.policy
    if mail.envelope.login:
        return
    if policy.own_domains or policy.protected_names:
        # If From is malformed, mail programs differ in which of its mailboxes they show.
        authors = [mail.message.sender, *([] if mail.author else shown_authors(mail.raw))]
        if any(_is_own(mail, address) for address in (mail.author, *(a.address for a in authors))):
            if symbol := _judge_own_domain(mail):
                yield policy.finding(symbol)
            return
        yield from islice(filter(None, (_misused_name(mail, author) for author in authors)), 1)
    if domain := _imitated_domain(mail):
        yield policy.finding(Symbol.LOOKALIKE_DOMAIN, domain)


def _is_own(mail: Mail, address: str) -> bool:
    """Full-width letters and the ideographic full stop look like ASCII."""
    plain = unicodedata.normalize("NFKC", address).replace("。", ".")
    return "@" in plain and mail.policy.own_domains.has_address(plain)


def _judge_own_domain(mail: Mail) -> Symbol | None:
    if not mail.origin.is_outside:
        return None
    authentication = mail.authentication
    if authentication.aligned("pass") or authentication.is_undecided:
        return None
    is_echo = mail.sent_mail and mail.sent_mail.is_echo(mail.raw, addressees(mail.raw))
    is_excused = is_echo or _is_from_our_list(mail)
    return Symbol.OWN_DOMAIN_BY_LIST if is_excused else Symbol.OWN_DOMAIN_FORGED


def _is_from_our_list(mail: Mail) -> bool:
    """Anyone can pose as a list. If we know whom our users write to, it must be one of those.

    A real list replaces a From whose domain has a strict DMARC policy."""
    results = mail.authentication.results
    if not is_from_list(mail) or any(one.policy in ("quarantine", "reject") for one in results):
        return False
    if not (mail.sent_mail and mail.sent_mail.has_domains):
        return True
    passed = {site(one.domain) for one in results if one.result == "pass"}
    return any(
        site(split_mailbox(address)[1]) in passed and is_known(mail, address)
        for address in addressees(mail.raw)
    )


def _misused_name(mail: Mail, author: Mailbox) -> Finding | None:
    policy, people = mail.policy, mail.policy.protected_names
    names = people.claimed(author.name) if people else []
    is_address = " " not in author.name and _is_own(mail, author.name.strip("<>"))
    if not (names or is_address) or not mail.origin.is_outside:
        return None
    # A namesake whom our users write to, and a service that writes in its members' names, are
    # as innocent as the person's own address. All three must not be forged.
    is_innocent = (
        (people and people.is_address_of(names, author.address))
        or is_known(mail, author.address)
        or (_NOTIFIER.search(author.local) and _is_service(mail, author.domain))
    )
    if is_innocent and not _seems_forged(mail):
        return None
    if names:
        return policy.finding(Symbol.PROTECTED_NAME, names[0])
    return policy.finding(Symbol.OWN_ADDRESS_AS_NAME)


def _is_service(mail: Mail, domain: str) -> bool:
    return site(domain)[0] not in FREE_MAIL and _is_well_known(mail, domain)


def _seems_forged(mail: Mail) -> bool:
    authentication, message = mail.authentication, mail.message
    if authentication.aligned("pass") or authentication.is_undecided or _is_from_our_list(mail):
        return False
    if authentication.has("spf"):
        return True
    # With nothing to go by, a forger is known by where he has the replies sent.
    return bool(message.reply_to.domain) and site(message.reply_to.domain) != site(
        message.sender.domain
    )


def _imitated_domain(mail: Mail) -> str:
    own, sent_mail = mail.policy.own_domains, mail.sent_mail
    if not own and not (sent_mail and sent_mail.has_domains):
        return ""
    message = mail.message
    for domain in dict.fromkeys([message.sender.domain, message.reply_to.domain]):
        if not domain or own.has_domain(folded := fold_domain(domain)):
            continue
        imitated = own.imitated(folded) or (sent_mail.imitated_domain(folded) if sent_mail else "")
        if imitated and mail.origin.is_outside and not _is_well_known(mail, folded):
            return imitated
    return ""


def _is_well_known(mail: Mail, domain: str) -> bool:
    return bool(mail.model.features.domains.kinds(".".join(site(domain))) & KNOWN)

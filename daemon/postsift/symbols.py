"""List the findings that the built-in checks can give, with their default points.

Their names appear in `tests=` and in the metrics, and a site can change their points."""

from enum import Enum
from typing import NamedTuple

from filterlib.reading.message import Sign


class _Default(NamedTuple):
    points: float
    detail: str
    # If the sum falls short, the points are raised until the message is tagged.
    always_tags: bool = False


class Symbol(_Default, Enum):
    # No public corpus has enough of these four to learn from, so the points are set by judgement.
    UNREAD_CONTENT = 1.0, Sign.UNREAD_CONTENT.value
    BURIED_TEXT = 4.0, Sign.BURIED_TEXT.value
    PASSWORD_FORM = 4.0, Sign.PASSWORD_FORM.value
    ATTACHED_SCRIPT = 1.5, Sign.ATTACHED_SCRIPT.value
    RULES_CUT_SHORT = 1.0, "this site's rules took too long on it, and were cut short"

    DANGEROUS_FILE = 5.0, "it carries {}", True
    MACRO_DOCUMENT = 3.0, "it carries a document with macros"
    ENCRYPTED_ARCHIVE = 2.5, "it carries an encrypted archive, which cannot be examined"
    UNEXAMINED_FILES = 1.0, "it carries files that could not be examined"
    HELD_FILE = 5.0, "this site holds files of type {}", True
    REFUSED_FILE = 5.0, "this site does not accept files of type {}", True

    # A forwarder can cause all four failures at once, so together they stay well below `tag_at`.
    SENDER_VERIFIED = -0.1, "SPF or DKIM shows that it comes from the domain in From"
    SENDER_UNVERIFIED = 2.0, "neither SPF nor DKIM shows that it comes from the domain in From"
    SPF_FAIL = 0.3, "SPF says that its server may not send for the envelope's sender"
    DKIM_FAIL = 0.2, "the DKIM signature of the domain in From does not verify"
    DMARC_FAIL = 0.5, "it fails DMARC, and the domain in From asks that such mail be distrusted"

    CLIENT_LISTED = 3.0, "the server that sent it is on the DNS list {}"
    SENDER_LISTED = 3.0, "its sender's domain is on the DNS list {}"
    LINK_LISTED = 3.0, "it links to a domain on the DNS list {}"

    OWN_DOMAIN_FORGED = 5.0, "it claims to be from our own domain, but came from outside", True
    OWN_DOMAIN_BY_LIST = 2.0, "it claims to be from our own domain, and came back from outside"
    PROTECTED_NAME = 5.0, "it uses the name {}, but not one of that person's addresses", True
    OWN_ADDRESS_AS_NAME = 5.0, "it shows one of our addresses as its sender's name", True
    LOOKALIKE_DOMAIN = 5.0, "its sender's domain imitates {}", True

    REPLY = -5.0, "it answers mail that one of our own users sent"
    KNOWN_CORRESPONDENT = -3.0, "it is verified mail from someone that our users write to"

"""Give points to dangerous attachments, and to those of the types that a site holds or refuses."""

from collections.abc import Iterator

from filterlib.hazards import Hazard
from postsift.policy.files import DANGEROUS, first_type, hazards_of
from postsift.scan.mail import Mail
from postsift.symbols import Symbol
from postsift.verdict import Finding

_SUSPICIOUS = {
    Hazard.MACROS: Symbol.MACRO_DOCUMENT,
    Hazard.ENCRYPTED_ARCHIVE: Symbol.ENCRYPTED_ARCHIVE,
    Hazard.UNLISTED: Symbol.UNEXAMINED_FILES,
}


def check(mail: Mail) -> Iterator[Finding]:
    if not (files := mail.message.files):
        return
    policy, hazards = mail.policy, hazards_of(files)
    if dangers := [hazard for hazard in DANGEROUS if hazard in hazards]:
        yield policy.finding(Symbol.DANGEROUS_FILE, " and ".join(dangers))
    yield from (policy.finding(_SUSPICIOUS[hazard]) for hazard in _SUSPICIOUS if hazard in hazards)
    if refused := first_type(files, policy.refuse_files):
        yield policy.finding(Symbol.REFUSED_FILE, refused)
    elif held := first_type(files, policy.hold_files):
        yield policy.finding(Symbol.HELD_FILE, held)

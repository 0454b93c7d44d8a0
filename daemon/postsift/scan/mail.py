"""Give the checks their input: one message, its envelope, and what the site has set."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import filterlib
from postsift.envelope import Envelope, split_mailbox
from postsift.policy import Policy
from postsift.policy.authentication import Authentication
from postsift.policy.origin import Origin, find_origin
from postsift.policy.structured import author
from postsift.policy.verifier import Recorded, parse_results, recorded_results
from postsift.store.sent_mail import SentMail

if TYPE_CHECKING:
    from postsift.senders.dns_lists import ListLookups
    from postsift.senders.verification import Verification, Verified

_NOT_CHECKED = Recorded([], "this site has neither a resolver nor a verifier")


class Route(NamedTuple):
    """What the front end that took a message is able to do with it."""

    frontend: str = ""  # empty for a command
    can_refuse: bool = True
    can_quarantine: bool = True  # have the MTA hold it
    can_hold: bool = True  # take it into our own quarantine


class Mail:
    """All checks of one scan share this object, so that nothing is worked out twice."""

    # The scanner sets these if the site has a resolver. DNS has answered before any check runs.
    verification: "Verification | None" = None
    list_lookups: "ListLookups | None" = None

    def __init__(
        self,
        raw: bytes,
        envelope: Envelope,
        model: filterlib.Model,
        policy: Policy,
        sent_mail: SentMail | None,
        over_limit: str,
    ) -> None:
        self.raw = raw
        self.envelope = envelope
        self.model = model
        self.policy = policy
        self.thresholds = policy.thresholds_for(envelope)
        self.sent_mail = sent_mail  # None if the site keeps no record of its outgoing mail
        # The front end's limit that the message exceeded, if any. `raw` is then truncated.
        self.over_limit = over_limit
        self.message_if_read: filterlib.Message | None = None
        self.assessment: filterlib.Assessment | None = None  # set by the classifier's check

    @property
    def message(self) -> filterlib.Message:
        """What a mail client would show: `subject`, `sender`, `text`, `links`, `files`."""
        if self.message_if_read is None:
            self.message_if_read = self.model.read(self.raw)
        return self.message_if_read

    @cached_property
    def author(self) -> str:
        """The address in From; empty unless there is one such field with one address."""
        return author(self.raw)

    @cached_property
    def origin(self) -> Origin:
        return find_origin(self.raw, self.envelope, self.policy.own_networks)

    @property
    def is_outgoing(self) -> bool:
        """Whether one of our own users sent it, or it is for somebody outside our domains."""
        own = self.policy.own_domains
        is_for_others = bool(own) and not any(map(own.has_address, self.envelope.recipients))
        return self.origin.has_logged_in or is_for_others

    @cached_property
    def recorded(self) -> Recorded:
        """What the site's verifier found."""
        verifier = self.policy.verifier
        return (
            recorded_results(self.raw, verifier, self.envelope.trust) if verifier else _NOT_CHECKED
        )

    @cached_property
    def verified(self) -> "Verified | None":
        """What postsift found itself."""
        return self.verification.results(self.raw) if self.verification else None

    @cached_property
    def authentication(self) -> Authentication:
        if not self.verified:
            results, doubt = self.recorded
            no_pass = (
                f"{self.policy.verifier} reports no DKIM, SPF or DMARC pass for the domain in From"
            )
            return Authentication(self.author, results, doubt or no_pass)
        doubt = "no DKIM, SPF or DMARC check passed for the domain in From"
        own = Authentication(self.author, self.verified.results, doubt)
        if own.is_verified or not self.verified.sealed:
            return own
        # A list or a forwarder that the site trusts has recorded what it saw. That is believed
        # only for the From that it saw.
        sealed = parse_results(self.verified.sealed)
        domain = split_mailbox(self.author)[1]
        if any(one.method == "dmarc" and one.domain not in ("", domain) for one in sealed):
            return own
        vouched = Authentication(self.author, sealed, doubt)
        return vouched if vouched.aligned("pass") else own

    def why_unverified(self) -> str:
        return self.authentication.why_unverified()

"""Ask DNS all that a message's checks will need, together and under one deadline."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence
from typing import Protocol

import filterlib
from filterlib.features.evidence import link_host
from postsift.address import SocketAddress
from postsift.config.schema import SYSTEM_RESOLVER
from postsift.envelope import split_mailbox
from postsift.policy.origin import envelope_sender
from postsift.scan.mail import Mail
from postsift.senders.dns_lists import ListLookups
from postsift.senders.resolver import Resolver
from postsift.senders.verification import Verification

MAX_WAIT_SECONDS = 5.0  # What has not been answered by then gives no points.


class Question(Protocol):
    async def look_up(self, resolver: Resolver) -> None: ...


class Dns:
    def __init__(
        self, servers: Sequence[SocketAddress], on_error: Callable[[str], None] = lambda _: None
    ) -> None:
        self.servers = servers
        self.resolver = Resolver([s for s in servers if s != SYSTEM_RESOLVER], on_error)

    def questions(self, mail: Mail) -> list[Question]:
        """Work out what to ask, and give `mail` the objects that will hold the answers."""
        origin, policy = mail.origin, mail.policy
        is_ours = not origin.is_outside and policy.own_domains.has_address(mail.author)
        if origin.has_logged_in or is_ours or mail.over_limit:
            return []
        sender = envelope_sender(mail.raw, mail.envelope)
        if mail.recorded.doubt:
            mail.verification = Verification(
                mail.raw,
                client=origin.client,
                helo=origin.helo,
                sender=sender,
                author_domain=split_mailbox(mail.author)[1],
                trusted_sealers=policy.arc_sealers,
            )
        if policy.dns_lists:
            with contextlib.suppress(filterlib.LimitError):  # the check of limits reports that
                mail.list_lookups = _list_lookups(mail, sender or "")
        return [question for question in (mail.verification, mail.list_lookups) if question]

    async def ask(self, questions: Sequence[Question]) -> None:
        """Each question starts its queries at once, so none waits for another's answers."""
        try:
            async with asyncio.timeout(MAX_WAIT_SECONDS):
                if len(questions) == 1:
                    await questions[0].look_up(self.resolver)
                else:
                    await asyncio.gather(*[one.look_up(self.resolver) for one in questions])
        except TimeoutError:
            self.resolver.on_error(f"look-ups took more than {MAX_WAIT_SECONDS:g} seconds")


def _list_lookups(mail: Mail, sender: str) -> ListLookups:
    message, origin = mail.message, mail.origin
    links = [*message.links, *(link for passage in message.passages for link in passage.links)]
    domains = message.sender.domain, split_mailbox(sender)[1], message.reply_to.domain
    return ListLookups(
        [one.zone for one in mail.policy.dns_lists],
        origin.client if origin.is_outside else None,
        [domain for domain in domains if domain],
        [host for link in links if (host := link_host(link.target))],
    )

"""Set up a temporary site for the console, filled by real scans of sample mail."""

import asyncio
import contextlib
import secrets
import smtplib
import tempfile
import time
from collections.abc import AsyncIterator, Callable
from email.message import Message
from pathlib import Path
from typing import Any, NamedTuple

from postsift.address import SocketAddress
from postsift.config.schema import Config, Listener
from postsift.demo import HOST, proxying, receiving, traffic
from postsift.policy import Policy, Thresholds
from postsift.policy.identity import OwnDomains
from postsift.policy.lists import Lists
from postsift.process.sockets import address_of, bound
from postsift.quarantine import links
from postsift.scan.scanner import PendingScan, Scan, Scanner
from postsift.store.accounts import Role
from postsift.store.audit import Via
from postsift.telemetry.log import Log
from postsift.web import server
from postsift.web.installation import Installation
from postsift.web.jobs import accounts
from postsift.web.jobs.caller import Caller

HOSTNAME = f"mx.{traffic.DOMAIN}"
POLICY = Policy(
    thresholds=Thresholds(tag_at=5.0, hold_at=7.0, reject_at=12.0),
    lists=Lists({"bargain-blast.example": False}),
    own_domains=OwnDomains([traffic.DOMAIN]),
    verifier=HOSTNAME,
)
ACCOUNTS = {"admin": Role.ADMINISTRATOR, "helpdesk": Role.HELPDESK}


class DemoSite(NamedTuple):
    login_links: dict[str, str]  # by account
    password: str  # of both accounts
    user_link: str


@contextlib.asynccontextmanager
async def running(
    settings: Config, listener: Listener, log: Log, on_release: Callable[[Message], None]
) -> AsyncIterator[DemoSite]:
    """Of `settings`, only the model, the limits and the language count."""
    host, is_filled = listener.listen.host, False
    with tempfile.TemporaryDirectory(prefix="postsift-demo-") as folder, bound(listener) as sock:
        address = SocketAddress(HOST if host == "0.0.0.0" else host, address_of(sock).port)
        async with receiving(lambda mail: on_release(mail) if is_filled else None) as relay:
            config = Config(
                settings.model,
                HOSTNAME,
                POLICY,
                settings.limits,
                (listener,),
                state=Path(folder),
                subject_days=14,
                flagged_days=14,
                accepted_days=14,
                release_to=relay,
                web_url=f"http://{address}",
                digest_hours=0,
                language=settings.language,
            )
            site = Installation(config, log)
            await _fill(site)
            is_filled = True
            with contextlib.ExitStack() as stack:
                stack.enter_context(server.serving(site, [sock]))
                try:
                    yield _open_accounts(site)
                finally:  # A release in flight needs this loop, for the receiver.
                    await asyncio.to_thread(stack.close)


async def _fill(site: Installation) -> None:
    """Each verdict is real, but is dated back so that the charts have a week to show."""
    arrival = 0.0

    class _BackdatingScanner(Scanner):
        def scan(self, *given: Any, **named: Any) -> Scan | PendingScan:
            scan = super().scan(*given, **named)
            assert isinstance(scan, Scan), "the demo has no resolver to wait for"
            return scan._replace(verdict=scan.verdict._replace(time=arrival))

    def send(port: int) -> None:
        nonlocal arrival
        with smtplib.SMTP(HOST, port, local_hostname=HOSTNAME, timeout=30) as client:
            client.ehlo()
            for posting in traffic.postings(time.time()):
                arrival = posting.time
                client.docmd("XFORWARD", f"ADDR={posting.client}")
                with contextlib.suppress(smtplib.SMTPDataError):  # Some of it is rejected.
                    mail = posting.sender, posting.recipients, posting.content
                    client.sendmail(*mail, ["BODY=8BITMIME"])

    assert site.config.release_to
    async with proxying(site.config, site.model(), site.config.release_to) as (context, port):
        context.scanner = _BackdatingScanner(*context.scanner)
        await asyncio.to_thread(send, port)


def _open_accounts(site: Installation) -> DemoSite:
    caller, password = Caller(site, "demo", Role.ADMINISTRATOR, Via.SHELL), secrets.token_hex(8)
    login_links = {}
    for name, role in ACCOUNTS.items():
        accounts.add(caller, accounts.NewAccount(name, password, role))
        login_links[name] = site.config.web_url + accounts.login_path(caller, accounts.ByName(name))
    return DemoSite(login_links, password, links.link_for(site.config, traffic.USERS[0]))

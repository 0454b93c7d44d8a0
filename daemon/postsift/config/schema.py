"""The settings, once they have been read and checked."""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from postsift.address import LOOPBACK, Network, SocketAddress
from postsift.envelope import Trust
from postsift.policy import Policy
from postsift.state import State

MIB = 1024 * 1024
MAX_WORKERS = 512


class ListenerKind(StrEnum):
    SMTP = "smtp"
    LMTP = "lmtp"
    MILTER = "milter"
    SPAMD = "spamd"
    METRICS = "metrics"
    WEB = "web"

    @property
    def takes_mail(self) -> bool:
        return self not in (ListenerKind.METRICS, ListenerKind.WEB)


class PassClient(StrEnum):
    XCLIENT = "xclient"
    PROXY = "proxy"
    NONE = "none"


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


class Language(StrEnum):
    ENGLISH = "en"
    CHINESE = "zh"


class Limits(NamedTuple):
    message_bytes: int = 100 * MIB
    spool_bytes: int = 4096 * MIB
    quarantine_bytes: int = 10_240 * MIB
    copies_bytes: int = 1024 * MIB
    connections: int = 4096
    connections_per_client: int = 20
    recipients: int = 1000
    idle_seconds: float = 300.0
    data_seconds: float = 1800.0
    # An MTA sends nothing to a milter while it is still receiving a message from its own client.
    milter_idle_seconds: float = 7200.0
    # Postfix gives a before-queue filter 100 seconds.
    next_hop_seconds: float = 90.0
    shutdown_seconds: float = 60.0
    stall_seconds: float = 60.0


class Relay(NamedTuple):
    address: SocketAddress
    lmtp: bool = False

    def __str__(self) -> str:
        return f"lmtp:{self.address}" if self.lmtp else str(self.address)


DEFAULT_SMTP = SocketAddress("127.0.0.1", 10025)
DEFAULT_RELAY = Relay(SocketAddress("127.0.0.1", 10026))
DEFAULT_METRICS = SocketAddress("127.0.0.1", 9785)
SYSTEM_RESOLVER = SocketAddress("system")


class Listener(NamedTuple):
    kind: ListenerKind
    listen: SocketAddress
    peers: tuple[Network, ...] = LOOPBACK
    socket_owner: str = ""
    socket_mode: int = 0o660
    tag_only: bool = False
    after_verifier: bool = False
    # For spamd; None allows only a private Unix socket.
    tell_peers: tuple[Network, ...] | None = None
    # The rest is for SMTP and LMTP.
    relay: Relay = DEFAULT_RELAY
    relay_tls: bool = False
    relay_tls_name: str = ""
    relay_tls_ca: Path | None = None
    trusted_peers: tuple[Network, ...] | None = None
    domains: frozenset[str] = frozenset()
    tls_certificate: Path | None = None
    tls_key: Path | None = None
    before_queue: bool = False
    network_facing: bool = False
    pass_client: PassClient | None = None
    proxy_protocol: bool = False

    def __str__(self) -> str:
        return f"{self.kind} listener {self.listen}"

    @property
    def is_proxy(self) -> bool:
        return self.kind in (ListenerKind.SMTP, ListenerKind.LMTP)

    @property
    def can_refuse(self) -> bool:
        """Whether the sender is still connected, so that a refusal causes no bounce."""
        in_session = self.kind is ListenerKind.MILTER or self.before_queue or self.network_facing
        return in_session and not self.tag_only

    @property
    def can_hold(self) -> bool:
        """Whether it can take a message out of the mail's path. A spamd client keeps its copy."""
        return (self.is_proxy or self.kind is ListenerKind.MILTER) and not self.tag_only

    @property
    def has_own_received(self) -> bool:
        """Whether the MTA has put its Received field on the mail that this listener takes."""
        return self.kind is not ListenerKind.MILTER and not self.network_facing

    @property
    def trust(self) -> Trust:
        """Which Authentication-Results fields are trusted in mail that this listener takes."""
        # With a before-queue filter, Postfix's milters do not see the content first, so no verifier
        # has run (MILTER_README).
        if self.network_facing or self.before_queue:
            return Trust.NONE
        # Milters run in the order that the MTA lists them, and never see its Received field.
        if self.kind is ListenerKind.MILTER or self.after_verifier:
            return Trust.TOPMOST
        return Trust.ABOVE_RECEIVED if self.is_proxy else Trust.NONE


@dataclass(frozen=True)
class Config:
    model: Path | None
    hostname: str
    policy: Policy
    limits: Limits
    listeners: tuple[Listener, ...]
    state: State | None = None
    resolver: tuple[SocketAddress, ...] = ()  # empty if there are to be no look-ups
    history_days: float = 14.0
    reply_days: float = 30.0
    correspondent_days: float = 180.0
    workers: int | None = None  # None for one per usable CPU
    log_format: LogFormat = LogFormat.TEXT
    # `load` gives these two other defaults if there is a console.
    subject_days: float = 0.0
    flagged_days: float = 0.0
    accepted_days: float = 0.0
    quarantine_days: float = 30.0
    release_to: Relay | None = None
    web_url: str = ""  # where users reach the console
    digest_hours: float = 24.0
    digest_from: str = ""
    language: Language = Language.ENGLISH  # of digests and summaries

    @property
    def mail_listeners(self) -> list[Listener]:
        return [listener for listener in self.listeners if listener.kind.takes_mail]

    @property
    def web_listeners(self) -> list[Listener]:
        return [listener for listener in self.listeners if listener.kind is ListenerKind.WEB]

    @cached_property
    def has_quarantine(self) -> bool:
        return bool(self.state and (self.release_to or self.policy.has_hold_at))

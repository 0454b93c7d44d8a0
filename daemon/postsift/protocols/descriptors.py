"""Share out a worker's file descriptors, so that it never accepts more than it can serve."""

import resource

from postsift.config.schema import Config, ListenerKind
from postsift.senders import MAX_IN_FLIGHT

# The most that one connection uses: its socket, a spool file and, in a proxy, the next hop.
PER_CONNECTION = {
    ListenerKind.SMTP: 3,
    ListenerKind.LMTP: 3,
    ListenerKind.MILTER: 2,
    ListenerKind.SPAMD: 2,
    ListenerKind.METRICS: 1,
}
# Descriptors reserved for the event loop, the log, the state files, the resolver and a reload.
_RESERVED = 52
# Descriptors reserved for a listener's sockets, for its `MIN_CONNECTIONS`, and for connections that
# it accepts just before it pauses.
_RESERVED_PER_LISTENER = 20


def limit() -> int:
    """This process's limit on open files. It is not cached, since prlimit(1) may change it."""
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0]


def needed(config: Config, workers: int) -> int:
    """The limit on open files that lets every mail listener reach `limits.connections`."""
    mail = config.mail_listeners
    share = -(-config.limits.connections // workers)
    connections = share * sum(PER_CONNECTION[listener.kind] for listener in mail)
    return _reserved(config) + connections


def _reserved(config: Config) -> int:
    for_dns = MAX_IN_FLIGHT if config.resolver else 0
    return _RESERVED + _RESERVED_PER_LISTENER * len(config.listeners) + for_dns


class DescriptorBudget:
    """Counts, for each open connection, the most descriptors that it could need."""

    def __init__(self, config: Config) -> None:
        self._used = 0
        self.configure(config)

    def configure(self, config: Config) -> None:
        self._reserved = _reserved(config)

    @property
    def has_room(self) -> bool:
        return self._reserved + self._used < limit()

    def charge(self, descriptors: int) -> None:
        """Count these descriptors as used. A negative number releases them."""
        self._used += descriptors

"""Find the common faults of a new installation. No check sends mail or changes a file."""

from collections.abc import Iterator

from postsift.config import Config, idle
from postsift.config.schema import ListenerKind
from postsift.doctor import (
    files,
    listeners,
    lists,
    loops,
    milters,
    next_hop,
    permissions,
    spamass_milter,
    state,
    transports,
)
from postsift.doctor.diagnosis import Diagnosis, Level
from postsift.doctor.postconf import Postfix


def examine(config: Config, mta_user: str | None) -> Iterator[Diagnosis]:
    for name, reason, remedy in idle.find(config):
        yield Diagnosis(Level.WARN, f"{name} has no effect: {reason}", remedy)
    yield from files.check(config)
    if config.state:
        yield from state.check(config.state)
    postfix = Postfix()
    for listener in config.listeners:
        yield listeners.check(listener)
        if listener.listen.path:
            yield from permissions.check(listener, mta_user)
        if listener.is_proxy:
            yield from transports.check(listener, postfix)
            yield from [*loops.check(listener, config, postfix)] or next_hop.check(listener, config)
        if listener.kind is ListenerKind.MILTER:
            yield from milters.check(listener, config, postfix)
    yield from spamass_milter.check(config, postfix)
    yield from lists.check(config)
    if config.resolver:
        from postsift.doctor import dns  # slow to import

        yield from dns.check(config)

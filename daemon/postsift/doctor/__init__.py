"""Find what goes wrong on a first install. No check sends mail or changes a file."""

from collections.abc import Iterator

from postsift.config import Config
from postsift.doctor import allow_list, files, listeners, loops, next_hop, permissions
from postsift.doctor.finding import Finding


def examine(config: Config, mta_user: str | None) -> Iterator[Finding]:
    yield from files.check(config)
    for listener in config.listeners:
        yield listeners.check(listener)
        if listener.listen.path:
            yield from permissions.check(listener, mta_user)
        if listener.is_proxy:
            yield from [*loops.check(listener, config)] or next_hop.check(listener, config)
    yield from allow_list.check(config)

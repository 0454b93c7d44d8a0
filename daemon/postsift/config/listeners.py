"""Read the listeners from the file, the flags and the variables."""

from typing import Any

from postsift.address import EVERYWHERE
from postsift.config import values
from postsift.config.options import overrides
from postsift.config.schema import DEFAULT_METRICS, DEFAULT_SMTP, Listener, ListenerKind
from postsift.config.table import Table
from postsift.errors import UsageError


def _readers(kind: ListenerKind, table: Table) -> dict[str, values.Reader[Any]]:
    readers: dict[str, values.Reader[Any]] = {
        "listen": values.address,
        "peers": values.several(values.network),
        "socket_owner": values.text,
        "socket_mode": values.mode,
    }
    if kind in (ListenerKind.SMTP, ListenerKind.LMTP, ListenerKind.MILTER):
        readers["tag_only"] = values.switch
    if kind in (ListenerKind.SMTP, ListenerKind.LMTP, ListenerKind.SPAMD):
        readers["after_verifier"] = values.switch
    if kind is ListenerKind.WEB:
        readers["trusted_peers"] = values.several(values.network)
    if kind is ListenerKind.SPAMD:
        readers["tell_peers"] = values.several(values.network)
    if kind in (ListenerKind.SMTP, ListenerKind.LMTP):
        readers |= {
            "relay": values.relay,
            "relay_tls": values.switch,
            "relay_tls_name": values.domain,
            "relay_tls_ca": table.path,
            "trusted_peers": values.several(values.network),
            "domains": lambda value: frozenset(values.several(values.domain)(value)),
            "tls_certificate": table.path,
            "tls_key": table.path,
        }
    if kind is ListenerKind.SMTP:
        readers |= {
            "before_queue": values.switch,
            "network_facing": values.switch,
            "pass_client": values.pass_client,
            "proxy_protocol": values.switch,
        }
    return readers


def read_listeners(root: Table, options: dict[str, Any]) -> tuple[Listener, ...]:
    found = {kind: _of_kind(kind, root, options) for kind in ListenerKind}
    if not any(found[kind] for kind in ListenerKind if kind.takes_mail):
        found[ListenerKind.SMTP] = [{"listen": DEFAULT_SMTP}]
        found[ListenerKind.METRICS] = found[ListenerKind.METRICS] or [{"listen": DEFAULT_METRICS}]
    return tuple(
        _listener(kind, keys, root, options) for kind in ListenerKind for keys in found[kind]
    )


def _of_kind(kind: ListenerKind, root: Table, options: dict[str, Any]) -> list[dict[str, Any]]:
    """Return the keys of each listener of this kind.

    A flag such as `--smtp` replaces the file's listeners of that kind. If the file has exactly one,
    the flag changes only its address, and its other keys are kept."""
    tables = root.tables(kind)
    found = [table.read(_readers(kind, table)) for table in tables]
    if kind in options:
        kept = found[0] if len(found) == 1 else {}
        return [kept | {"listen": address} for address in options[kind]]
    for table, keys in zip(tables, found, strict=True):
        if "listen" not in keys:
            raise UsageError(f"{table.origin('listen')} is missing")
    return found


def _listener(
    kind: ListenerKind, keys: dict[str, Any], root: Table, options: dict[str, Any]
) -> Listener:
    """Build one listener. A flag or a variable applies to every mail listener that has its key."""
    if kind.takes_mail:
        readers = _readers(kind, root)
        del readers["listen"]
        if not keys["listen"].path:
            del readers["socket_owner"]
        keys = keys | overrides(readers, options)
    elif kind is ListenerKind.WEB:
        found = overrides({"web_trusted_peers": values.several(values.network)}, options)
        keys = keys | {key.removeprefix("web_"): value for key, value in found.items()}
    # A peer that sends a PROXY header can claim any client address, so with `proxy_protocol` the
    # peers never default to everyone.
    if not kind.takes_mail or (keys.get("network_facing") and not keys.get("proxy_protocol")):
        keys.setdefault("peers", EVERYWHERE)
    return Listener(kind, **keys)

"""Read single values. Each reader raises ValueError saying what it expected."""

import contextlib
import ipaddress
import re
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from postsift.address import Network, SocketAddress, parse_ip
from postsift.config.schema import (
    MAX_WORKERS,
    SYSTEM_RESOLVER,
    Language,
    LogFormat,
    PassClient,
    Relay,
)
from postsift.envelope import fold_domain, is_domain, is_top_level_domain, split_mailbox
from postsift.policy.files import FILE_KINDS
from postsift.policy.lists import ListEntry
from postsift.state import State, parse_url
from postsift.verdict import NEVER

T = TypeVar("T")
Reader = Callable[[object], T]

_HOST_PORT = re.compile(r"(?:\[([^\[\]]+)\]|([^\[\]:]+)):([0-9]{1,5})")
_SIZE = re.compile(r"([0-9]+) *(|b|kib|mib|gib)")
_UNITS = {"": 1, "b": 1, "kib": 2**10, "mib": 2**20, "gib": 2**30}
_SWITCH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


class Variable(str):
    """The value of an environment variable, in which commas separate the items of a list."""


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip() or not value.strip().isprintable():
        raise ValueError("expected one line of text, in quotes")
    return value.strip()


def switch(value: object) -> bool:
    if (word := str(value).strip().lower()) not in _SWITCH:
        raise ValueError("expected true or false")
    return _SWITCH[word]


def _number(value: object, low: float, high: float, expected: str) -> float:
    try:
        number = float(str(value))
    except ValueError:
        raise ValueError(f"expected {expected}") from None
    if not low <= number <= high:
        raise ValueError(f"expected {expected}")
    return number


def tag_score(value: object) -> float:
    score = _number(value, -99, 10_000, "a score from -99 to 10000")
    if score != round(score, 1):
        raise ValueError("expected at most one decimal, which is all that the headers show")
    return score


def reject_score(value: object) -> float:
    if str(value).strip().lower() == "never":
        return NEVER
    return _number(value, -99, 10_000, 'a score from -99 to 10000, or "never"')


def points(value: object) -> float:
    return _number(value, -1000, 1000, "a number of points from -1000 to 1000")


def symbol_name(value: object) -> str:
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,39}", text(value)):
        raise ValueError("expected a name such as GIFT_CARD: up to 40 letters, digits and _")
    return text(value).upper()


def file_type(value: object) -> str:
    """Read an extension, with or without its `.` or `*.`, or the name of a kind of file."""
    word = text(value).lower().removeprefix("*").removeprefix(".")
    spelled = re.sub("[ -]", "_", word).removesuffix("s").replace("executable", "program")
    for kind in FILE_KINDS:
        if spelled == kind.removesuffix("s"):
            return kind
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,19}", word):
        raise ValueError(f"expected one extension such as exe, or one of {', '.join(FILE_KINDS)}")
    return word


def report_address(value: object) -> str:
    if value == "" or "@" in text(value):
        return "" if value == "" else mailbox(value)
    return mailbox(f"{text(value)}@example.org").partition("@")[0]


def seconds(value: object) -> float:
    return _number(value, 0.01, 86_400, "a number of seconds from 0.01 to 86400")


def days(value: object) -> float:
    return _number(value, 0, 3650, "a number of days up to 3650, or 0 for none")


def some_days(value: object) -> float:
    return _number(value, 1e-6, 3650, "a number of days above 0, up to 3650")


def hours(value: object) -> float:
    return _number(value, 0, 8760, "a number of hours, or 0 for never")


def language(value: object) -> Language:
    if (word := re.split("[-_]", str(value).strip().lower())[0]) not in tuple(Language):
        raise ValueError('expected "en" or "zh"')
    return Language(word)


def url(value: object) -> str:
    if not re.fullmatch(r"(?i:https?)://[\w.:\[\]-]+(?:/[\w./~-]*)?", text(value), re.ASCII):
        raise ValueError("expected a URL such as https://mail.example.org/postsift")
    return text(value).rstrip("/")


def count(value: object) -> int:
    if not re.fullmatch(r"[1-9][0-9]*", str(value)):
        raise ValueError("expected a whole number, 1 or more")
    return int(str(value))


def workers(value: object) -> int:
    if count(value) > MAX_WORKERS:
        raise ValueError(f"expected at most {MAX_WORKERS}")
    return count(value)


def log_format(value: object) -> LogFormat:
    if (word := str(value).strip().lower()) not in tuple(LogFormat):
        raise ValueError('expected "text" or "json"')
    return LogFormat(word)


def size(value: object) -> int:
    match = _SIZE.fullmatch(str(value).strip().lower())
    if not match or not int(match[1]):
        raise ValueError('expected a number of bytes, or a size such as "100 MiB"')
    return int(match[1]) * _UNITS[match[2]]


def mode(value: object) -> int:
    if not isinstance(value, str) or not re.fullmatch(r"0?[0-7]{3}", value):
        raise ValueError('expected an octal mode in quotes, such as "0660"')
    return int(value, 8)


def address(value: object) -> SocketAddress:
    written = str(value).strip()
    if written[:5].lower() == "unix:" and written[5:] and written.isprintable():
        return SocketAddress(path=written[5:])
    match = _HOST_PORT.fullmatch(written)
    host = fold_domain(match[1] or match[2]) if match else ""
    if not match or int(match[3]) > 65535 or not (parse_ip(host) or is_domain(host)):
        raise ValueError("expected HOST:PORT, [IPV6]:PORT or unix:PATH")
    return SocketAddress(host, int(match[3]))


def resolver(value: object) -> SocketAddress:
    """`SYSTEM_RESOLVER` stands for the servers of resolv.conf."""
    if (written := str(value).strip().lower()) == "system":
        return SYSTEM_RESOLVER
    if ip := parse_ip(written):
        return SocketAddress(str(ip), 53)
    with contextlib.suppress(ValueError):
        if parse_ip((server := address(value)).host) and server.port:
            return server
    raise ValueError('expected "system", or the IP address of a DNS server, as in 127.0.0.1:53')


def state(folder: Reader[Path]) -> Reader[State]:
    def read(value: object) -> State:
        return parse_url(str(value).strip()) or folder(value)

    return read


def relay(value: object) -> Relay:
    written = str(value).strip()
    # "lmtp:24" is port 24 of a host named lmtp.
    lmtp = written[:5].lower() == "lmtp:" and not written[5:].isdigit()
    target = address(written[5:] if lmtp else written)
    if not (target.path or target.port):
        raise ValueError("expected a port from 1 to 65535")
    return Relay(target, lmtp)


def network(value: object) -> Network:
    try:
        interface = ipaddress.ip_interface(text(value))
    except ValueError:
        raise ValueError("expected an IP address, or a network such as 192.0.2.0/24") from None
    if int(interface.ip) != int(interface.network.network_address):
        raise ValueError(f"host bits are set: write {interface.ip} or {interface.network}")
    # `parse_ip` gives IPv4 too.
    if interface.version == 6 and (mapped := interface.ip.ipv4_mapped):
        return ipaddress.IPv4Network((mapped, interface.network.prefixlen - 96))
    return interface.network


def domain(value: object) -> str:
    folded = fold_domain(text(value))
    if not is_domain(folded):
        raise ValueError("expected a domain such as example.org")
    return folded


def mailbox_or_domain(value: object) -> str:
    """Read `bob@example.org` or `example.org`. A domain may start with `@`, `*@`, `*.` or `.`."""
    written = text(value).removeprefix("<").removesuffix(">")
    local, folded = split_mailbox(written if "@" in written else "@" + written)
    if local in ("", "*"):
        local, folded = "", folded.removeprefix("*.").removeprefix(".")
    if not is_domain(folded) or re.search(r"[\s*?<>,;@]", local):
        raise ValueError("expected one address or domain, such as bob@example.org or example.org")
    return f"{local}@{folded}" if local else folded


def mailbox(value: object) -> str:
    if "@" not in (found := mailbox_or_domain(value)):
        raise ValueError("expected an address such as bob@example.org")
    return found


def list_entry(value: object) -> ListEntry:
    is_network = re.fullmatch(r"[0-9.*]+|[^@]*[:/][^@]*", text(value))
    if is_network:
        return network(value)
    entry = mailbox_or_domain(value)
    if text(value).startswith("*.") and "." not in entry and not is_top_level_domain(entry):
        raise ValueError(
            "the lists match senders and not file names; expected an address, a domain or a network"
        )
    return entry


def pass_client(value: object) -> PassClient:
    if (word := str(value).strip().lower()) not in tuple(PassClient):
        raise ValueError('expected "proxy", "xclient" or "none"')
    return PassClient(word)


def subject_prefix(value: object) -> str:
    prefix = text(value) if value != "" else ""
    # 38 bytes and a space are the most that one encoded-word holds on the Subject line.
    if len(prefix.encode()) > 38 or "=?" in prefix:
        raise ValueError("expected plain text of at most 38 bytes")
    return prefix


def several(reader: Reader[T]) -> Reader[tuple[T, ...]]:
    """Return a reader for a list. It takes a single value as a list of one item."""

    def read(value: object) -> tuple[T, ...]:
        if isinstance(value, Variable):
            value = [Variable(item) for item in value.split(",") if item.strip()]
        if not isinstance(value, list):
            return (reader(value),)
        items = []
        for item in value:
            try:
                items.append(reader(item))
            except ValueError as error:
                raise ValueError(f"{error}; the fault is in {item!r}") from None
        return tuple(items)

    return read

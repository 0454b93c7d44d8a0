"""Find a next hop that would hand the mail back to postsift."""

import contextlib
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator

from postsift.address import Address
from postsift.config.schema import Config, Listener
from postsift.doctor.finding import Finding, Level

_FILTERS = ("content_filter", "smtpd_proxy_filter")
_WILDCARDS = {"0.0.0.0": socket.AF_INET, "::": socket.AF_INET6}
_ENDPOINT = re.compile(r"(?:(?:\[(.*)\]|([^:]*)):)?([^:]+)\Z")


def check(listener: Listener, config: Config) -> Iterator[Finding]:
    """Yield nothing if there is no loop."""
    hop = listener.relay.address
    ours = [other.listen for other in config.listeners]
    if any(_reaches(hop, address) for address in ours):
        yield Finding(
            Level.FAIL,
            f"next hop {listener.relay} is postsift itself, so mail would loop",
            "Relay to the MTA's return port, such as 127.0.0.1:10026.",
        )
    for service, name, target in _postfix_filters():
        if _reaches(hop, _endpoint(service)) and any(_reaches(target, a) for a in ours):
            yield Finding(
                Level.FAIL,
                f"next hop {listener.relay} has {name} set to postsift, so mail would loop",
                f'Relay to a return port of its own in master.cf, with "-o {name}=".',
            )


def _reaches(target: Address, listen: Address) -> bool:
    if target.path or listen.path:
        return os.path.realpath(target.path) == os.path.realpath(listen.path)
    if target.port != listen.port:
        return False
    if family := _WILDCARDS.get(listen.host):
        return any(_is_here(ip, family) for ip in _resolve(target.host))
    return bool(_resolve(target.host) & _resolve(listen.host))


def _resolve(host: str) -> set[str]:
    try:
        return {str(info[4][0]) for info in socket.getaddrinfo(host, None)}
    except (OSError, UnicodeError):
        return set()


def _is_here(ip: str, family: socket.AddressFamily) -> bool:
    with contextlib.suppress(OSError), socket.socket(family) as probe:
        probe.bind((ip, 0))
        return True
    return False


def _endpoint(text: str) -> Address:
    """Read the end of Postfix's `[transport:][host:]port`. With no host, it means any here."""
    with contextlib.suppress(OSError):
        if match := _ENDPOINT.search(text):
            port = int(match[3]) if match[3].isdecimal() else socket.getservbyname(match[3])
            return Address(match[1] or match[2] or "0.0.0.0", port)
    return Address(port=-1)


def _postfix_filters() -> Iterator[tuple[str, str, Address]]:
    """Yield each TCP service of this machine's Postfix, with a filter's setting and address."""
    postconf = shutil.which("postconf") or shutil.which("postconf", path="/usr/sbin")
    if not postconf:
        return

    def ask(*arguments: str) -> dict[str, str]:
        output = subprocess.run([postconf, *arguments], capture_output=True).stdout
        pairs = (line.partition("=") for line in output.decode(errors="replace").splitlines())
        return {name.strip(): value.strip() for name, _, value in pairs}

    if not (services := ask("-F", "*/inet/command")):
        return  # it is not configured, and each further question would take it a second
    defaults, overrides = ask("-x", *_FILTERS), ask("-Px")
    for key, command in services.items():
        service = key.removesuffix("/inet/command")
        # postscreen hands its clients to the "smtpd pass" service.
        entry = "smtpd/pass" if command.startswith("postscreen") else f"{service}/inet"
        for name in _FILTERS:
            if value := overrides.get(f"{entry}/{name}", defaults.get(name)):
                yield service, name, _endpoint(value)

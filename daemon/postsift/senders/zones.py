"""Define a DNS list as the settings name it."""

from typing import Literal, NamedTuple

from postsift.address import Network


class Zone(NamedTuple):
    zone: str
    kind: Literal["client", "domain"]  # whether it lists IP addresses or domains
    codes: tuple[Network, ...] = ()  # the answers that count; if empty, all but the error codes

"""Define a DNS list as the settings name it."""

from typing import Literal, NamedTuple

from postsift.address import Network

_KEY_CHARACTERS = 20


class Zone(NamedTuple):
    zone: str
    kind: Literal["client", "domain"]  # whether it lists IP addresses or domains
    codes: tuple[Network, ...] = ()  # the answers that count; if empty, all but the error codes

    @property
    def public_name(self) -> str:
        """The zone without any long label, which may be a subscriber's key."""
        return ".".join([label for label in self.zone.split(".") if len(label) < _KEY_CHARACTERS])

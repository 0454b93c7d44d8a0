"""Bound the work that reading one message may take, over all of its parts."""

from filterlib.errors import LimitError

# A unit of either budget is up to a microsecond of work. Each grows with the message's size.
MARKUP_UNITS, MARKUP_UNITS_PER_MIB = 20_000, 3_000
STYLE_UNITS, STYLE_UNITS_PER_MIB = 10_000, 2_000
DECODE_BYTES = 16 * 1024 * 1024
# Guessing a charset is slow, so only this much text gets the detector's full attention.
DETECT_BYTES = 32 * 1024
# Opening a container takes one unit, and one more for each 4 KiB up to 64.
CONTAINER_UNITS = 32
SKIM_CHARS = 512 * 1024  # Of markup that is past its budget.
GATEWAY_LINK_CHARS = 48 * 1024  # Of links that a security gateway has rewritten.

# Past these a message is not read at all.
MAX_PARTS = 6_000
# Header lines and lines that begin with "--", and how many more are allowed for each MiB.
MAX_LINES, MAX_LINES_PER_MIB = 30_000, 5_000
MAX_HEADER_BYTES = 4 * 1024 * 1024  # Of the fields that we read.


class Budget:
    """What is left to spend, and what had to be left unread."""

    def __init__(self, message_bytes: int) -> None:
        self.markup = MARKUP_UNITS + (MARKUP_UNITS_PER_MIB * message_bytes >> 20)
        self.style = STYLE_UNITS + (STYLE_UNITS_PER_MIB * message_bytes >> 20)
        self._html_units = self.markup + self.style
        self.lines = MAX_LINES + (MAX_LINES_PER_MIB * message_bytes >> 20)
        self.parts = MAX_PARTS
        self.header_bytes = MAX_HEADER_BYTES
        self.decode_bytes = DECODE_BYTES
        self.detect_bytes = DETECT_BYTES
        self.containers = CONTAINER_UNITS
        self.skim_chars = SKIM_CHARS
        self.gateway_link_chars = GATEWAY_LINK_CHARS
        self.missed_text = self.missed_names = False

    @property
    def spent_on_html(self) -> int:
        return self._html_units - self.markup - self.style

    def decode(self, size: int) -> int:
        """Spend on decoding `size` bytes, and return how many may be decoded."""
        allowed = min(size, self.decode_bytes)
        self.decode_bytes -= allowed
        self.missed_text |= allowed < size
        return allowed

    def open_container(self, size: int) -> bool:
        """Spend on a container of `size` bytes, and return whether it may be opened."""
        allowed = self.containers > 0
        self.containers -= 1 + min(size // 4096, 16)
        return allowed

    def spend_lines(self, count: int) -> None:
        self.lines -= count
        if self.lines < 0:
            raise LimitError("too many header and boundary lines for its size")

"""Verify senders with SPF, DKIM, DMARC and ARC, and ask DNS lists about them."""

MAX_IN_FLIGHT = 256  # DNS queries of one worker. Each holds a file descriptor.

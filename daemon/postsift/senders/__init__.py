"""Verify senders with SPF, DKIM, DMARC and ARC, and ask DNS lists about them."""

"""Numbered messages, and a client that retries them as a sending MTA would."""

import base64
import contextlib
import random
import re
import time

from servers.client import Client
from servers.mail import GTUBE, PLAIN, message
from servers.postfix import STRANGER

RETRY_SECONDS = 0.2
GIVE_UP_SECONDS = 300

_AWKWARD = (".", "..", ".dot", "From the start", " space ", "", "会议改到下午三点。", "x" * 990)
_NUMBER = re.compile(rb"<m(\d+)@example\.com>")


def numbered(number: int) -> bytes:
    """One in ten is spam, and one in fifty is too large for postsift to keep in memory."""
    rng = random.Random(number)
    filler = rng.randbytes(rng.randrange(150_000, 300_000) if number % 50 == 7 else 600)
    lines = [
        GTUBE if number % 10 == 3 else PLAIN,
        *rng.choices(_AWKWARD, k=6),
        *base64.encodebytes(filler).decode().splitlines(),
        rng.choice(_AWKWARD),
    ]
    return message("\r\n".join(lines), subject=f"Number {number}", sender=sender(number))


def sender(number: int) -> str:
    return f"m{number}@example.com"


def number_in(path: bytes) -> int | None:
    match = _NUMBER.search(path)
    return int(match[1]) if match else None


def submit(port: int, number: int) -> tuple[str, int]:
    """Return the last reply, and how often the message was deferred before it."""
    raw, deferrals, end = numbered(number), 0, time.monotonic() + GIVE_UP_SECONDS
    while True:
        reply = "no reply"
        with contextlib.suppress(OSError), Client(port, source=STRANGER) as client:
            reply = client.send(raw, sender(number))
            client.ask("QUIT")
        if reply.startswith(("2", "5")) or time.monotonic() > end:
            return reply, deferrals
        deferrals += 1
        time.sleep(RETRY_SECONDS)

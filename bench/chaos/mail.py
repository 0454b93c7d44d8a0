"""Numbered messages, and a client that retries them as a sending MTA would."""

import base64
import contextlib
import random
import re
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from servers.client import Client
from servers.mail import GTUBE, PLAIN, message
from servers.postfix import STRANGER
from servers.postsift import COMMAND

RETRY_SECONDS = 0.2
GIVE_UP_SECONDS = 300
# Spam is held only for these two recipients. Nobody releases the mail of the second.
RELEASED_FOR, KEPT_FOR = "released@example.org", "kept@example.org"
HOLDING = f"""
[policy.recipients]
"{RELEASED_FOR}" = {{ hold_at = 50 }}
"{KEPT_FOR}" = {{ hold_at = 50 }}
"""

_AWKWARD = (".", "..", ".dot", "From the start", " space ", "", "会议改到下午三点。", "x" * 990)
_NUMBER = re.compile(rb"<m(\d+)@example\.com>")


class Mix(NamedTuple):
    """How often a message is of each kind. Of the others, one in ten is spam that is tagged."""

    held_every: int = 11  # 0 for none
    large_every: int = 50  # too large for postsift to keep in memory

    def is_held(self, number: int) -> bool:
        return self.held_every > 0 and number % self.held_every == 5

    def recipient(self, number: int) -> str:
        if not self.is_held(number):
            return "bob@example.org"
        return KEPT_FOR if number % 7 == 0 else RELEASED_FOR


USUAL_MIX = Mix()


def numbered(number: int, mix: Mix = USUAL_MIX) -> bytes:
    rng = random.Random(number)
    is_large = number % mix.large_every == 7
    filler = rng.randbytes(rng.randrange(150_000, 500_000) if is_large else 600)
    lines = [
        GTUBE if number % 10 == 3 or mix.is_held(number) else PLAIN,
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


def send(client: Client, number: int, mix: Mix) -> str:
    return client.send(numbered(number, mix), sender(number), [mix.recipient(number)])


def submit(port: int, number: int, mix: Mix) -> tuple[str, int]:
    """Return the last reply, and how often the message was deferred before it."""
    deferrals, end = 0, time.monotonic() + GIVE_UP_SECONDS
    while True:
        reply = "no reply"
        with contextlib.suppress(OSError), Client(port, source=STRANGER) as client:
            reply = send(client, number, mix)
            client.ask("QUIT")
        if reply.startswith(("2", "5")) or time.monotonic() > end:
            return reply, deferrals
        deferrals += 1
        time.sleep(RETRY_SECONDS)


def learn(settings: Path, lesson: int) -> subprocess.CompletedProcess[bytes]:
    """Teach one of the ordinary messages as wanted mail, another for each `lesson`."""
    command = [*COMMAND, "learn", "--config", settings, "--ham", "-"]
    return subprocess.run(command, input=numbered(110 * lesson), capture_output=True)

"""Make a week of mail from the model-written messages of traffic.toml."""

import random
import time
import tomllib
import zlib
from collections.abc import Iterator
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, parseaddr
from importlib import resources
from typing import Any, NamedTuple

DOMAIN = "example.org"
USERS = [f"{name}@{DOMAIN}" for name in "ann bo chen.ming dara li.na omar sales wei".split()]
DAYS = 7
MESSAGES = 700


class Posting(NamedTuple):
    time: float
    client: str
    sender: str
    recipients: list[str]
    content: bytes


def postings(now: float) -> Iterator[Posting]:
    """The oldest comes first. More mail comes by day than by night."""
    chance, mail = random.Random(0), resources.files(__package__) / "traffic.toml"
    written = tomllib.loads(mail.read_text("utf-8"))["mail"]
    minutes = [now - 60 * minute for minute in range(1, DAYS * 24 * 60)]
    busyness = [1 + max(0, 6 - abs(time.localtime(one).tm_hour - 13)) * 0.6 for one in minutes]
    for number, minute in enumerate(sorted(chance.choices(minutes, busyness, k=MESSAGES))):
        [chosen] = chance.choices(written, [one["share"] for one in written])
        recipients = chance.sample(USERS, chance.choice([1, 1, 1, 1, 2, 3]))
        sender, when = parseaddr(chosen["from"])[1], minute + chance.random() * 59
        client = f"198.51.100.{zlib.crc32(sender.encode()) % 250 + 1}"
        yield Posting(when, client, sender, recipients, _composed(chosen, recipients, when, number))


def _composed(written: dict[str, Any], recipients: list[str], when: float, number: int) -> bytes:
    message = EmailMessage(SMTP)
    message["From"], message["To"] = written["from"], ", ".join(recipients)
    message["Subject"] = written["subject"].format(n=100 + number)
    message["Date"] = formatdate(when, localtime=True)
    message["Message-ID"] = f"<{number}@demo.example>"
    message.set_content(written["text"].format(n=100 + number), cte="8bit")
    if "file" in written:
        sample = b"\n"  # Only its name matters.
        message.add_attachment(sample, "application", "octet-stream", filename=written["file"])
    return message.as_bytes()

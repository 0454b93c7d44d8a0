"""Pick the classes of mail that are measured apart."""

import base64
import random
import re
from collections.abc import Sequence

import filterlib
from bench import mail

MIX = "The dev mix"
SHORT_BYTES = 5000

_HAN = re.compile(r"[\u4e00-\u9fff]")


def on_the_wire(raw: bytes) -> bytes:
    return b"\r\n".join([*raw.splitlines(), b""])


def for_warming(training: Sequence[mail.Labelled]) -> list[bytes]:
    """Mail that a server gets before it is measured. None of it is sent again."""
    return [on_the_wire(message.raw) for message in training[::100]]


def with_attachment(number: int, size: int) -> bytes:
    """A message of about `size` bytes, nearly all of them an attachment that no other has."""
    attachment = base64.encodebytes(random.Random(number).randbytes(size * 57 // 78))
    head = (
        f"From: alice@example.com\nTo: bob@example.org\nSubject: Report {number}\n"
        f"Date: Tue, 10 Mar 2026 09:00:00 +0000\nMessage-ID: <{number}@example.com>\n"
        'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="part"\n\n'
        f"--part\nContent-Type: text/plain\n\nHere is report {number}, as we agreed on Monday.\n"
        '--part\nContent-Type: application/octet-stream; name="report.dat"\n'
        "Content-Disposition: attachment\nContent-Transfer-Encoding: base64\n\n"
    )
    return on_the_wire(head.encode() + attachment + b"--part--\n")


def pick(quick: bool) -> dict[str, list[bytes]]:
    """No message appears twice in a class."""
    dev = mail.load(mail.DEV)
    mix = [on_the_wire(message.raw) for message in dev]
    newsletters = [on_the_wire(message.raw) for message in dev if message.set == "newsletters"]
    random.Random(0).shuffle(mix)
    short = {raw: filterlib.read(raw, SHORT_BYTES).text for raw in mix if len(raw) < SHORT_BYTES}
    html = [raw for raw in mix if 50_000 < len(raw) < 100_000 and b"text/html" in raw.lower()]
    most = 400 if quick else 1500
    return {
        MIX: mix[:1500] if quick else mix,
        "Short Chinese": [raw for raw, text in short.items() if _HAN.search(text)][:most],
        "Short English": [raw for raw, text in short.items() if text.isascii()][:most],
        "HTML, 50-100 KB": html,
        "Newsletters, 75-125 KB": [raw for raw in newsletters if 75_000 < len(raw) < 125_000],
        "5 MB attachment": [with_attachment(n, 5_000_000) for n in range(10 if quick else 100)],
    }

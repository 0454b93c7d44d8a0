"""Measure what the points for SPF, DKIM and DMARC gain and cost: `make senders`.

The receiving servers recorded their results in some of the labelled mail, as mx.example.org."""

import dataclasses

import filterlib
from bench import mail
from postsift.cli import display
from postsift.envelope import Envelope, Trust
from postsift.symbols import Symbol

FAILURES = (Symbol.SENDER_UNVERIFIED, Symbol.SPF_FAIL, Symbol.DKIM_FAIL, Symbol.DMARC_FAIL)


def main() -> None:
    plain = mail.scanner()
    checking = plain._replace(policy=dataclasses.replace(plain.policy, verifier="mx.example.org"))
    envelope = Envelope(trust=Trust.TOPMOST, has_own_received=True)
    messages = [message for message in mail.load(mail.DEV) if message.is_todays]
    rows = []
    for name, scanner in ("No results", plain), ("Recorded results", checking):
        flagged = [scanner.scan_blocking(one.raw, envelope).verdict.spam for one in messages]
        pairs = [*zip(messages, flagged, strict=True)]
        phishing = [spam for one, spam in pairs if one.set == "phishing"]
        ham = [spam for one, spam in pairs if not one.spam]
        rows.append((name, f"{phishing.count(False)}/{len(phishing)}", f"{sum(ham)}/{len(ham)}"))
    display.console().print(display.table("", ("With", ">Phishing missed", ">Ham flagged"), rows))

    scores = [mail.score(message.raw) for message in messages if not message.spam]
    cases = {
        "passes neither SPF nor DKIM": Symbol.SENDER_UNVERIFIED.points,
        "fails everything": sum(symbol.points for symbol in FAILURES),
        "is a reply": Symbol.REPLY.points,
        "is from a correspondent": Symbol.KNOWN_CORRESPONDENT.points,
    }
    shares = [
        (
            case,
            f"{sum(score + points >= filterlib.TAG_SCORE for score in scores) / len(scores):.2%}",
        )
        for case, points in cases.items()
    ]
    display.console().print(display.table("", ("If all ham", ">Flagged"), shares))


if __name__ == "__main__":
    main()

"""Describe a kept message as JSON, for the command line and for the API."""

from postsift.config.schema import Config
from postsift.store.kept import WAITING, KeptMessage
from postsift.store.recorder import days_kept
from postsift.store.sql import DAY_SECONDS


def expiry_time(message: KeptMessage, config: Config) -> float:
    return message.verdict.time + days_kept(config, message.kind) * DAY_SECONDS


def held_record(message: KeptMessage, config: Config) -> dict[str, object]:
    verdict = message.verdict
    return {
        "id": message.id,
        "time": verdict.time,
        "expires": expiry_time(message, config),
        "sender": message.sender,
        "author": verdict.author,
        "subject": verdict.subject,
        "score": verdict.score,
        "tests": verdict.tests.split(","),
        "size": message.size,
        "staff_only": message.staff_only,
        "recipients": [one.address for one in message.addressees if one.status in WAITING],
        "status": {one.address: one.status for one in message.addressees},
    }

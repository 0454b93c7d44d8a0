"""Store a report that came by TELL or to the report address, and log the result."""

from collections.abc import Callable
from typing import NamedTuple

import filterlib
from postsift.address import IP
from postsift.protocols.context import WorkerContext
from postsift.protocols.spool import Spool
from postsift.store import corrections
from postsift.store.corrections import Label, Reporter, Submission
from postsift.store.errors import StateError
from postsift.store.reports import ReportReader


class Learned(NamedTuple):
    changed: bool = False
    fault: StateError | None = None
    refusal: str = ""  # why the message cannot be learned


def store_report(
    context: WorkerContext,
    spool: Spool,
    label: Label,
    reporter: Reporter,
    read: Callable[[ReportReader, bytes], list[Submission]] = ReportReader.read,
    wait_seconds: float = 60,
) -> Learned:
    """This may wait for the database, so call it in a thread."""
    scanner, state = context.scanner, context.config.state
    if state is None:
        return Learned(refusal="there is no state folder")
    try:
        with context.scheduler.watchdog.watching():
            submitted = read(
                ReportReader(scanner.model, scanner.policy, label, reporter), spool.read()
            )
        return Learned(
            corrections.learn(state, submitted, label, reporter, wait_seconds).changed > 0
        )
    except filterlib.InputError as error:
        return Learned(refusal=str(error))
    except StateError as error:
        return Learned(fault=error)


def log_report(
    context: WorkerContext, result: Learned, label: Label, user: str, client: IP | None
) -> None:
    log = context.log
    if result.refusal or result.fault:
        reason = result.refusal or result.fault
        log("not_learned", label=label, user=user, client=client, reason=reason)
    elif result.changed:
        log("learned", label=label, user=user, client=client)

"""Do the console's work in the background: send digests, expire records, and count mail."""

import itertools
import threading
import time

from postsift.errors import UsageError
from postsift.faults import locate
from postsift.quarantine.digest import send_digests
from postsift.store import audit, credentials, login_attempts
from postsift.store.console_schema import DATABASE
from postsift.store.sql import DAY_SECONDS
from postsift.web.installation import Installation

INTERVAL_SECONDS = 60
ROUNDS_PER_COUNT = 60
COUNTED_DAYS = 30  # the longest period that the overview offers
_PAUSE_SECONDS = 0.01  # in which a visitor's request can take the statistics' lock


def run(site: Installation, stop: threading.Event) -> None:
    for rounds in itertools.count():
        is_count_due = rounds % ROUNDS_PER_COUNT == 0
        for chore in [_send_digests, _expire] + [_count_mail] * is_count_due:
            try:
                chore(site, stop)
            except UsageError as error:
                site.log("error", frontend="web", kind="state", detail=error)
            except Exception as error:  # a bug must not end all later digests
                site.log("error", frontend="web", kind="internal", detail=locate(error))
        if stop.wait(INTERVAL_SECONDS):
            return


def _send_digests(site: Installation, stop: threading.Event) -> None:
    config = site.config
    if config.web_url and config.release_to and config.digest_hours:
        for mailbox, (result, reply) in send_digests(config, config.digest_hours):
            site.log("digest", recipient=mailbox, result=result.name.lower(), reply=reply)
            if stop.is_set():
                return


def _expire(site: Installation, _: threading.Event) -> None:
    if DATABASE.exists(site.state):
        for table in audit, credentials, login_attempts:
            table.expire(site.state)


def _count_mail(site: Installation, stop: threading.Event) -> None:
    """Fill the overview's cache. A day at a time, so that no visitor waits for all of it."""
    today = time.time() // DAY_SECONDS * DAY_SECONDS
    for age in range(COUNTED_DAYS + 1):
        start = today - age * DAY_SECONDS
        site.statistics.totals(start, start + DAY_SECONDS, DAY_SECONDS)
        if stop.wait(_PAUSE_SECONDS):
            return

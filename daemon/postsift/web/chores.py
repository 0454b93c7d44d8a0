"""Do the console's work in the background: send digests, and delete what has expired."""

import threading

from postsift.errors import UsageError
from postsift.faults import locate
from postsift.quarantine.digest import send_digests
from postsift.store import audit, credentials, login_attempts
from postsift.store.console_schema import DATABASE
from postsift.web.installation import Installation

INTERVAL_SECONDS = 60


def run(site: Installation, stop: threading.Event) -> None:
    while not stop.is_set():
        for chore in _send_digests, _expire:
            try:
                chore(site, stop)
            except UsageError as error:
                site.log("error", frontend="web", kind="state", detail=error)
            except Exception as error:  # a bug must not end all later digests
                site.log("error", frontend="web", kind="internal", detail=locate(error))
        stop.wait(INTERVAL_SECONDS)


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

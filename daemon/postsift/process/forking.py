"""Run a function in a child process of the supervisor."""

import gc
import os
import signal
from collections.abc import Callable

from postsift.faults import locate
from postsift.telemetry.log import Log

SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def fork(run: Callable[[], None], log: Log, **fields: object) -> int:
    """Return the child's pid. Raise OSError.

    `run` starts with `SIGNALS` blocked. If it fails, the error is logged with `fields`."""
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    try:
        if not (pid := os.fork()):
            _run_and_exit(run, log, fields)
        return pid
    finally:
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)


def _run_and_exit(run: Callable[[], None], log: Log, fields: dict[str, object]) -> None:
    """Returning would run the supervisor's clean-up in the child."""
    status = 1
    try:
        gc.freeze()  # otherwise a collection would touch, and so copy, every inherited page
        signal.set_wakeup_fd(-1)
        # A terminal sends these signals to the whole process group. Only the supervisor acts.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        run()
        status = 0
    except BaseException as error:
        log("error", kind="internal", **fields, detail=locate(error))
    finally:
        try:
            log.flush()
        finally:
            os._exit(status)


def exit_reason(wait_status: int) -> str:
    code = os.waitstatus_to_exitcode(wait_status)
    return f"signal {-code}" if code < 0 else f"exit status {code}"

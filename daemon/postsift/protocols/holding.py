"""Put a worker's held mail into the quarantine, without ever making other mail wait."""

import asyncio
import math
import time
from concurrent.futures import ThreadPoolExecutor

from postsift.state import State
from postsift.store import kept
from postsift.store.errors import StateError, UnavailableError
from postsift.store.sql import transaction

MAX_WAIT_SECONDS = 5  # for a lock, or for each answer of a server
RETRY_SECONDS = 1
# Once one message has taken this long to store, those that wait behind it are deferred.
STALL_SECONDS = 1.0


class Holder:
    """While the database fails, one message at a time tries it, and others are deferred at once.

    Otherwise they would use up the MTA's connections, which ordinary mail needs too."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._thread = ThreadPoolExecutor(1, "holding")
        self._failure = ""  # of the last attempt
        self._retry_at = 0.0
        self._waiting = 0
        self._stalls_at = math.inf  # finite while a message is being stored

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def hold(self, message: kept.NewMessage, max_bytes: int) -> str:
        """Return "" once the message is on disk, or else the reason why it is not."""
        if self._failure and self._waiting:
            return self._failure
        attempt = self._thread.submit(self._store, message, max_bytes)
        self._waiting += 1
        try:
            result = asyncio.wrap_future(attempt)
            while not result.done():
                # Only an attempt that has not begun can be cancelled.
                if time.monotonic() >= self._stalls_at and attempt.cancel():
                    return f"{self._state} is slow to store the message before this one"
                await asyncio.wait([result], timeout=STALL_SECONDS / 10)
            return result.result()
        finally:
            attempt.cancel()
            self._waiting -= 1

    def _store(self, message: kept.NewMessage, max_bytes: int) -> str:
        if time.monotonic() < self._retry_at:
            return self._failure
        self._stalls_at = time.monotonic() + STALL_SECONDS
        try:
            with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db, transaction(db):
                kept.hold(db, message, max_bytes)
        except UnavailableError as error:
            self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            return self._failure
        except StateError as error:
            return str(error)
        finally:
            self._stalls_at = math.inf
        self._failure = ""
        return ""

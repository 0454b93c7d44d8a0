"""Put a worker's held mail into the quarantine, without ever making other mail wait."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor

from postsift.state import State
from postsift.store import kept
from postsift.store.errors import StateError, UnavailableError
from postsift.store.sql import transaction

MAX_WAIT_SECONDS = 5  # for a lock, or for each answer of a server
RETRY_SECONDS = 1


class Holder:
    """While the database fails, one message at a time tries it, and others are deferred at once.

    Otherwise they would use up the MTA's connections, which ordinary mail needs too."""

    def __init__(self, state: State) -> None:
        self._state = state
        self._thread = ThreadPoolExecutor(1, "holding")
        self._failure = ""  # of the last attempt
        self._retry_at = 0.0
        self._waiting = 0

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def hold(self, message: kept.NewMessage, max_bytes: int) -> str:
        """Return "" once the message is on disk, or else the reason why it is not."""
        if self._failure and self._waiting:
            return self._failure
        self._waiting += 1
        try:
            loop = asyncio.get_running_loop()
            return await loop.run_in_executor(self._thread, self._store, message, max_bytes)
        finally:
            self._waiting -= 1

    def _store(self, message: kept.NewMessage, max_bytes: int) -> str:
        if time.monotonic() < self._retry_at:
            return self._failure
        try:
            with kept.DATABASE.opened(self._state, MAX_WAIT_SECONDS) as db, transaction(db):
                kept.hold(db, message, max_bytes)
        except UnavailableError as error:
            self._failure, self._retry_at = str(error), time.monotonic() + RETRY_SECONDS
            return self._failure
        except StateError as error:
            return str(error)
        self._failure = ""
        return ""

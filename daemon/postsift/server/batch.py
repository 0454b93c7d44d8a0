"""Run the scans of small messages back to back, while the processor's caches are warm."""

import asyncio
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")

MOST_SCANS = 16
# The loop accepts one connection a turn, and reads from it a turn or two later.
QUIET_TURNS = 3


class Batch:
    """It gathers only what has arrived already. It never waits for more."""

    def __init__(self) -> None:
        self._jobs: list[tuple[Callable[[], Any], asyncio.Future[Any]]] = []

    def add(self, work: Callable[[], T]) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._jobs.append((work, future))
        if len(self._jobs) == 1:
            loop.call_soon(self._gather, loop, 1, 0)
        return future

    def _gather(self, loop: asyncio.AbstractEventLoop, seen: int, quiet: int) -> None:
        count = len(self._jobs)
        if quiet < QUIET_TURNS and count < MOST_SCANS:
            loop.call_soon(self._gather, loop, count, quiet + 1 if count == seen else 0)
            return
        jobs, self._jobs = self._jobs, []
        for work, future in jobs:
            if not future.cancelled():
                try:
                    future.set_result(work())
                except Exception as error:
                    future.set_exception(error)

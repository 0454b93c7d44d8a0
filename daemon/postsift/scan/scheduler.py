"""Decide when, and in which thread, a worker runs each scan."""

import asyncio
from collections.abc import Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from types import CoroutineType
from typing import Any, TypeVar, cast

from postsift.scan.watchdog import Watchdog

T = TypeVar("T")

# A function that returns its result, or a coroutine that gives the result.
Job = Callable[[], T | Coroutine[Any, Any, T]]

MAX_BATCH_JOBS = 16
# A batch runs after this many iterations of the event loop without a new job. The loop accepts one
# connection in each iteration, and reads from it one or two iterations later.
QUIET_ITERATIONS = 3
# Once this many jobs in a row have come alone, jobs run at once. One in this many still waits for
# others, to notice when the load has risen.
LONE_JOBS = 8


class Size(Enum):
    SMALL = auto()
    MEDIUM = auto()
    LARGE = auto()


class Scheduler:
    """Small jobs run back to back in the event loop, while the processor's caches are warm.

    Large ones run in a thread, so that small mail keeps moving. There is only one such thread, so
    that only one message at a time is read back from disk.

    A scan in the thread fights the loop for the GIL at every HTML tag, which doubles its cost. So a
    medium job runs in the loop if it comes alone, and in the thread if it is part of a burst."""

    def __init__(self) -> None:
        self.watchdog = Watchdog()
        self._thread = ThreadPoolExecutor(1, "large-scans")
        self._batch: list[tuple[Job[Any], asyncio.Future[Any]]] = []
        self._lone_jobs = 0  # since the last batch of more than one
        self._batch_has_medium = False
        self._jobs_in_thread = 0  # running or waiting

    def run(self, job: Job[T], size: Size) -> asyncio.Future[T]:
        """The future that it returns may be done already."""
        is_small = size is Size.SMALL
        if not is_small:
            if size is Size.LARGE or self._batch_has_medium or self._jobs_in_thread:
                return asyncio.create_task(self._run_in_thread(job))
            self._batch_has_medium = True
        loop = asyncio.get_running_loop()
        future: asyncio.Future[T] = loop.create_future()
        self._lone_jobs += 1
        is_quiet = self._lone_jobs > LONE_JOBS and self._lone_jobs % LONE_JOBS and not self._batch
        if is_small and is_quiet:
            _run(job, future)
            return future
        self._batch.append((job, future))
        if len(self._batch) == 1:
            loop.call_soon(self._gather, loop, 1, 0)
        return future

    def close(self) -> None:
        """Stop without waiting for a running job, since its connection is already closed."""
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def _run_in_thread(self, job: Job[T]) -> T:
        loop = asyncio.get_running_loop()
        self._jobs_in_thread += 1
        try:
            result = await loop.run_in_executor(self._thread, self.watchdog.run, job)
        finally:
            self._jobs_in_thread -= 1
        return cast(T, await result if isinstance(result, CoroutineType) else result)

    def _gather(self, loop: asyncio.AbstractEventLoop, seen: int, quiet: int) -> None:
        """Add the messages that have already arrived to the batch, then run it. It never sleeps."""
        count = len(self._batch)
        if quiet < QUIET_ITERATIONS and count < MAX_BATCH_JOBS:
            loop.call_soon(self._gather, loop, count, quiet + 1 if count == seen else 0)
            return
        batch, self._batch, self._batch_has_medium = self._batch, [], False
        if count > 1:
            self._lone_jobs = 0
        for job, future in batch:
            if not future.cancelled():
                _run(job, future)


def _run(job: Job[T], future: asyncio.Future[T]) -> None:
    try:
        result = job()
    except Exception as error:
        future.set_exception(error)
        return
    if isinstance(result, CoroutineType):
        _finish_later(result, future)
    else:
        future.set_result(cast(T, result))


def _finish_later(coroutine: Coroutine[Any, Any, T], future: asyncio.Future[T]) -> None:
    """Give `future` the coroutine's outcome. Cancelling `future` cancels the coroutine."""

    def pass_on(task: asyncio.Task[T]) -> None:
        if task.cancelled() or future.done():
            future.cancel()
        elif error := task.exception():
            future.set_exception(error)
        else:
            future.set_result(task.result())

    task = asyncio.create_task(coroutine)
    task.add_done_callback(pass_on)
    future.add_done_callback(lambda _: task.cancel())

"""When scans run, and when deadlines expire."""

import asyncio
import threading

import pytest
import uvloop

from postsift.protocols.deadline import SHARED_SECONDS, Deadline
from postsift.scan.scheduler import LONE_JOBS, Scheduler, Size


def test_jobs_run_at_once_while_they_come_alone_and_in_batches_otherwise():
    async def run():
        scheduler, at_once = Scheduler(), []
        for number in range(2 * LONE_JOBS - 1):
            future = scheduler.run(lambda number=number: number, Size.SMALL)
            at_once.append(future.done())
            assert await future == number
        assert at_once == [False] * LONE_JOBS + [True] * (LONE_JOBS - 1)
        for _ in range(3):
            futures = [scheduler.run(int, Size.SMALL) for _ in range(2)]
            assert not any(future.done() for future in futures)
            await asyncio.gather(*futures)

    uvloop.run(run())


def test_a_medium_job_runs_in_the_loop_only_if_it_comes_alone():
    async def run():
        scheduler, loop_thread, go = Scheduler(), threading.get_ident(), threading.Event()

        async def in_loop(*sizes):
            futures = [scheduler.run(threading.get_ident, size) for size in sizes]
            return [thread == loop_thread for thread in await asyncio.gather(*futures)]

        for _ in range(2 * LONE_JOBS):
            assert await in_loop(Size.MEDIUM) == [True]
        assert await in_loop(*[Size.MEDIUM] * 3, Size.SMALL) == [True, False, False, True]
        large = scheduler.run(go.wait, Size.LARGE)
        await asyncio.sleep(0)
        behind_large = scheduler.run(threading.get_ident, Size.MEDIUM)
        go.set()
        assert await behind_large != loop_thread
        await large
        assert await in_loop(Size.MEDIUM) == [True]
        scheduler.close()

    uvloop.run(run())


def test_a_job_that_fails_gives_its_error_to_its_future_whenever_it_runs():
    async def run():
        scheduler = Scheduler()
        for _ in range(2 * LONE_JOBS):
            future = scheduler.run(lambda: 1 / 0, Size.SMALL)
            with pytest.raises(ZeroDivisionError):
                await future

    uvloop.run(run())


def test_deadlines_that_share_a_timer_each_keep_their_own_time():
    async def run():
        loop, expired, last = asyncio.get_running_loop(), [], asyncio.Event()

        def start(name, seconds):
            deadline = Deadline(loop, lambda: expired.append(name))
            deadline.set(seconds * SHARED_SECONDS)
            return deadline

        start("plain", 1.1)
        start("short", 0.01)
        start("brought forward", 100).set(0.2 * SHARED_SECONDS)
        start("postponed", 1.1).set(100)
        start("suspended", 1.1).suspend()
        start("closed", 1.1).close()
        Deadline(loop, last.set).set(1.3 * SHARED_SECONDS)
        await asyncio.wait_for(last.wait(), 30)
        assert expired == ["short", "brought forward", "plain"]

    uvloop.run(run())

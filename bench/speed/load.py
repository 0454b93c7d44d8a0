"""Put servers under load in turns, and count their CPU time and memory."""

import asyncio
import contextlib
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import psutil

from bench.speed.clients import Protocol

CLIENTS = 8
ROUNDS = 10
SETTLE_SECONDS = 0.3  # for the last batch of history to be written


class Processes(NamedTuple):
    """These processes and all their descendants."""

    roots: Sequence[int]

    def _all(self) -> list[psutil.Process]:
        roots = [*map(psutil.Process, self.roots)]
        return roots + [child for root in roots for child in root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """User and system time, with that of children that have exited."""
        total = 0.0
        for process in self._all():
            with contextlib.suppress(psutil.NoSuchProcess, ProcessLookupError, OSError):
                # The process's CPU clock (clock_getcpuclockid(3)) counts nanoseconds, not ticks.
                total += time.clock_gettime(~process.pid << 3 | 2) + sum(process.cpu_times()[2:4])
        return total

    def megabytes(self) -> float:
        """Proportional set size."""
        total = 0
        for process in self._all():
            with contextlib.suppress(psutil.NoSuchProcess):
                total += process.memory_full_info().pss
        return total / 1e6


class Contestant(NamedTuple):
    protocol: Protocol
    port: int
    processes: Processes
    takes_one_in: int = 1  # a slow server gets a sample
    writes_later: bool = False  # it writes history after it has replied, and that CPU time counts


@dataclass
class Result:
    cpu_seconds: float = 0.0
    wall_seconds: float = 0.0
    latencies: list[float] = field(default_factory=list)
    replies: list[bytes] = field(default_factory=list)

    @property
    def cpu_ms(self) -> float:
        return 1000 * self.cpu_seconds / len(self.latencies)

    @property
    def per_second(self) -> float:
        return len(self.latencies) / self.wall_seconds

    def latency_ms(self, percentile: int) -> float:
        return 1000 * float(np.percentile(self.latencies, percentile))


async def drive(
    contestant: Contestant, wires: Iterable[bytes], result: Result, clients: int = CLIENTS
) -> Result:
    """Send encoded messages from several clients at once, and add to `result`."""
    queue = iter(wires)

    async def client() -> None:
        for wire in queue:
            start = time.perf_counter()
            result.replies.append(await contestant.protocol.send(contestant.port, wire))
            result.latencies.append(time.perf_counter() - start)

    cpu, start = contestant.processes.cpu_seconds(), time.perf_counter()
    await asyncio.gather(*(client() for _ in range(clients)))
    result.wall_seconds += time.perf_counter() - start
    result.cpu_seconds += contestant.processes.cpu_seconds() - cpu
    return result


def encoded(contestant: Contestant, mail: Sequence[bytes]) -> list[bytes]:
    return [*map(contestant.protocol.encode, mail)]


async def _settle(contestant: Contestant, result: Result) -> None:
    cpu = contestant.processes.cpu_seconds()
    await asyncio.sleep(SETTLE_SECONDS)
    result.cpu_seconds += contestant.processes.cpu_seconds() - cpu


async def race(
    contestants: Mapping[str, Contestant], mail: Sequence[bytes], clients: int = CLIENTS
) -> dict[str, Result]:
    """Each gets each message once. Taking turns spreads other load on the machine over all.

    No two contestants may share a process."""
    results = {name: Result() for name in contestants}
    for turn in range(ROUNDS):
        settling = []
        for name, contestant in contestants.items():
            share = mail[turn :: ROUNDS * contestant.takes_one_in]
            await drive(contestant, encoded(contestant, share), results[name], clients)
            if contestant.writes_later:
                settling.append(asyncio.create_task(_settle(contestant, results[name])))
                await asyncio.sleep(0)  # It reads the clock before the next turn begins.
        await asyncio.gather(*settling)
    return results

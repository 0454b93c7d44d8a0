"""A connection's deadline, cheap enough to move at every read."""

import asyncio
import math
from collections.abc import Callable
from functools import lru_cache

SHARED_SECONDS = 1.0  # Most connections end within this time.
_NEVER = math.inf


class _SharedTimer:
    """Stands in for the timers of new deadlines, so that a short connection never needs one."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self.deadlines: set[Deadline] = set()
        self._is_running = False

    def add(self, deadline: "Deadline") -> None:
        """Give the deadline a timer of its own within `SHARED_SECONDS`."""
        self.deadlines.add(deadline)
        if not self._is_running:
            self._loop.call_later(SHARED_SECONDS, self._fire)
            self._is_running = True

    def _fire(self) -> None:
        self._is_running = False
        for deadline in [*self.deadlines]:
            deadline.arm()


_shared_timer = lru_cache(maxsize=1)(_SharedTimer)  # A worker has one event loop.


class Deadline:
    """Postponing the deadline leaves the timer alone: it fires early and is then set again."""

    def __init__(self, loop: asyncio.AbstractEventLoop, expire: Callable[[], None]) -> None:
        self._loop = loop
        self._expire: Callable[[], None] | None = expire
        self._due = self._timer_due = _NEVER
        self._timer: asyncio.TimerHandle | None = None
        self._shared = _shared_timer(loop)

    def set(self, seconds: float) -> None:
        now = self._loop.time()
        self._due = now + seconds
        if self._due >= self._timer_due:
            return
        if self._timer is None and seconds > SHARED_SECONDS:
            self._timer_due = now + SHARED_SECONDS
            self._shared.add(self)
        else:
            self.arm()

    def suspend(self) -> None:
        """Disable the deadline while the peer is waiting for us."""
        self._due = _NEVER

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._shared.deadlines.discard(self)
        self._timer, self._timer_due = None, _NEVER

    def close(self) -> None:
        """Cancel it for good. Its owner is then in no reference cycle, and is freed at once."""
        self.cancel()
        self._expire = None

    def arm(self) -> None:
        """Start a timer of its own."""
        self.cancel()
        if self._due != _NEVER:
            self._timer, self._timer_due = self._loop.call_at(self._due, self._fire), self._due

    def _fire(self) -> None:
        if self._due > self._timer_due:
            self.arm()
            return
        self.cancel()
        if self._expire:
            self._expire()

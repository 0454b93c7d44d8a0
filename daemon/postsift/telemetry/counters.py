"""Keep counts for the whole daemon, in memory that forked workers share.

Each process writes only its own column, and a total is the sum of a row. No lock is needed, so a
killed worker cannot leave one held."""

import mmap
import time
from collections.abc import Hashable, Sequence

import numpy as np

_SKETCH_ROWS = 1 << 16


class SharedTable:
    def __init__(self, rows: int, columns: int) -> None:
        self.columns = columns
        self.column = 0  # this process's own; a worker sets it after the fork
        self.cells = memoryview(mmap.mmap(-1, rows * columns * 8)).cast("d")

    def index(self, row: int) -> int:
        """Where this process's part of a row is in `cells`."""
        return row * self.columns + self.column

    def total(self, row: int) -> float:
        total = 0.0
        for index in range(row * self.columns, (row + 1) * self.columns):
            total += self.cells[index]
        return total

    def clear(self, column: int, rows: slice) -> None:
        """Zero these rows in the column of a dead worker."""
        np.asarray(self.cells).reshape(-1, self.columns)[rows, column] = 0


class Series:
    """This process's share of one metric. A histogram's rows are its sum, then its buckets."""

    def __init__(self, table: SharedTable, row: int, bounds: Sequence[float]) -> None:
        self._table = table
        self._index = table.index(row)
        self._bounds = tuple(map(float, bounds))

    def add(self, amount: float = 1) -> None:
        self._table.cells[self._index] += amount

    def observe(self, value: float) -> None:
        self.add(value)
        row = 1
        for bound in self._bounds:
            if not bound < value:
                break
            row += 1
        self._table.cells[self._index + row * self._table.columns] += 1


class UsageCounters(SharedTable):
    """Counts the use of limited resources. It is a count-min sketch, so it can take any key.

    A key's two rows come from Python's salted hash, which a fork inherits. A count is never too
    low, and too high only while other keys are using both of its rows."""

    def __init__(self, columns: int = 1) -> None:
        super().__init__(2 * _SKETCH_ROWS, columns)

    def _rows(self, key: Hashable) -> tuple[int, int]:
        code = hash(key)
        return code % _SKETCH_ROWS, _SKETCH_ROWS + (code >> 32) % _SKETCH_ROWS

    def used(self, key: Hashable) -> float:
        first, second = self._rows(key)
        return min(self.total(first), self.total(second))

    def take(self, key: Hashable, amount: int, limit: int) -> bool:
        """Add `amount` to the count if it stays within `limit`, and return whether it did.

        It adds before it checks, so that two workers cannot both take the last unit."""
        first, second = self._count(key, amount)
        if self.total(first) <= limit or self.total(second) <= limit:
            return True
        self._count(key, -amount)
        return False

    def add(self, key: Hashable) -> None:
        self._count(key, 1)

    def release(self, key: Hashable, amount: int) -> None:
        self._count(key, -amount)

    def _count(self, key: Hashable, amount: int) -> tuple[int, int]:
        first, second = self._rows(key)
        self.cells[self.index(first)] += amount
        self.cells[self.index(second)] += amount
        return first, second


class HourlyCounters(SharedTable):
    """Counts the last hour's use of any key. It is a count-min sketch, like `UsageCounters`.

    A key has a cell for each period of the hour. A cell holds its period's number along with the
    count, so a stale one is known as such and nobody has to clear it."""

    _PERIOD_SECONDS, _PERIODS = 600, 7  # A count is kept for 60 to 70 minutes.
    _KEYS, _MAX_COUNT = 1 << 15, 1 << 24

    def __init__(self, columns: int = 1) -> None:
        super().__init__(2 * self._KEYS * self._PERIODS, columns)

    def take(self, key: Hashable, amount: int, limit: int) -> bool:
        """Add `amount` to the count if it stays within `limit`, and return whether it did."""
        code, period = hash(key), int(time.time()) // self._PERIOD_SECONDS
        slots = code % self._KEYS, self._KEYS + (code >> 32) % self._KEYS
        self._add(slots, period, amount)
        if min(self._sum(slot, period) for slot in slots) <= limit:
            return True
        self._add(slots, period, -amount)
        return False

    def _add(self, slots: tuple[int, int], period: int, amount: int) -> None:
        for slot in slots:
            index = self.index(slot * self._PERIODS + period % self._PERIODS)
            self.cells[index] = max(self.cells[index], period * self._MAX_COUNT) + amount

    def _sum(self, slot: int, period: int) -> float:
        size, oldest = self._PERIODS * self.columns, (period - self._PERIODS + 1) * self._MAX_COUNT
        cells = self.cells[slot * size : (slot + 1) * size]
        return sum([cell % self._MAX_COUNT for cell in cells if cell >= oldest])


class LatestValue(SharedTable):
    """One number that any process may report, with the time at which it was true."""

    def __init__(self, columns: int = 1) -> None:
        super().__init__(2, columns)

    def report(self, value: float, when: float) -> None:
        self.cells[self.index(1)], self.cells[self.index(0)] = value, when

    def latest(self) -> tuple[float, float]:
        """The time of the newest report, which is 0 if there is none, and its value."""
        return max(zip(self.cells[: self.columns], self.cells[self.columns :], strict=True))

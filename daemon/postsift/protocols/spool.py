"""Hold one message in flight: in memory while there is room, else in an unnamed temporary file."""

import io
import tempfile
from collections.abc import Iterator
from typing import IO

from postsift.scan.scheduler import Size
from postsift.telemetry.counters import UsageCounters

MAX_SMALL_BYTES = 128 * 1024  # a message up to this size always stays in memory
MAX_MEDIUM_BYTES = 512 * 1024  # its slowest scan takes about twice that of a small message
MAX_MEMORY_BYTES = 32 * 1024 * 1024  # for all the larger messages of one worker together
CHUNK_BYTES = 256 * 1024


class SpoolBudget:
    """Limits the space for large messages: in total for the daemon, and in memory for a worker."""

    def __init__(self, max_bytes: int, usage: UsageCounters | None = None) -> None:
        self.max_bytes = max_bytes
        self.free_memory_bytes = MAX_MEMORY_BYTES
        self._usage = usage or UsageCounters()

    @property
    def used_bytes(self) -> float:
        return self._usage.used("spool")

    def take(self, size: int) -> None:
        if not self._usage.take("spool", size, self.max_bytes):
            raise OSError("limits.spool_bytes is used up")

    def release(self, size: int) -> None:
        self._usage.release("spool", size)


class Spool:
    """`write` never raises. Past a limit it discards data, so the peer can finish sending."""

    def __init__(self, max_bytes: int, budget: SpoolBudget) -> None:
        self.size = 0
        self.failure = ""  # why the message could not be stored
        self.max_bytes = max_bytes
        self._budget = budget
        self._taken = self._taken_in_memory = 0
        # The message is `_start`, followed by `_store` from `_offset`.
        self._start = b""
        self._store: IO[bytes] = io.BytesIO()
        self._offset = 0

    @property
    def too_large(self) -> bool:
        return self.size > self.max_bytes

    @property
    def size_class(self) -> Size:
        """A message that is in a file counts as large, since reading it back may block."""
        if not self._taken:
            return Size.SMALL
        is_medium = self._taken <= min(self._taken_in_memory, MAX_MEDIUM_BYTES)
        return Size.MEDIUM if is_medium else Size.LARGE

    def write(self, data: bytes | memoryview) -> None:
        self.size += len(data)
        if self.failure or self.size > self.max_bytes:
            return
        try:
            if self.size > MAX_SMALL_BYTES:
                self._make_room(self.size - self._taken)
            self._store.write(data)
            if self._taken > self._taken_in_memory:  # it is in a file
                self._store.flush()
        except OSError as error:
            self.failure = str(error)
            self.close()

    def _make_room(self, needed: int) -> None:
        self._budget.take(needed)
        self._taken += needed
        if isinstance(memory := self._store, io.BytesIO):
            if needed <= self._budget.free_memory_bytes:
                self._budget.free_memory_bytes -= needed
                self._taken_in_memory += needed
            else:
                self._store = tempfile.TemporaryFile(prefix="postsift-")  # noqa: SIM115
                self._store.write(memory.getvalue())
                self._free_memory()

    def _free_memory(self) -> None:
        self._budget.free_memory_bytes += self._taken_in_memory
        self._taken_in_memory = 0

    def read(self) -> bytes:
        """The message as it was written."""
        if isinstance(self._store, io.BytesIO):
            return self._store.getvalue()  # which makes no copy
        self._store.seek(0)
        return self._store.read(self._taken)

    def peek(self, size: int) -> bytes:
        """The start of the message as it was written."""
        self._store.seek(0)
        return self._store.read(size)

    def replace_start(self, raw: bytes, start: bytes, length: int) -> None:
        """Replace the first `length` bytes with `start`. `raw` is what `read` returned."""
        self.size = len(start) + len(raw) - length
        if len(start) <= MAX_SMALL_BYTES or isinstance(self._store, io.BytesIO):
            self._start, self._offset = start, length
        else:  # write a huge header to the file, to keep it out of memory
            self._store.seek(0)
            self._store.writelines([start, memoryview(raw)[length:]])

    def chunks(self, size: int | None = None) -> Iterator[bytes]:
        """Yield the whole message, or its first `size` bytes, which include any new start."""
        start, left = self._start, (self.size if size is None else size) - len(self._start)
        self._store.seek(self._offset)
        while chunk := start + self._store.read(min(left, CHUNK_BYTES)):
            left -= len(chunk) - len(start)
            start = b""
            yield chunk

    def close(self) -> None:
        self._start = b""
        try:  # noqa: SIM105 (`suppress` is slow for something that every message does)
            self._store.close()
        except OSError:  # on a full disk, closing tries the write again
            pass
        if self._taken:
            self._budget.release(self._taken)
            self._taken = 0
            self._free_memory()

"""Hold one message while it is in flight: in memory if small, else in a nameless file."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

from postsift.server.ledger import Tally

MEMORY_BYTES = 128 * 1024
CHUNK_BYTES = 256 * 1024


class Space:
    """The disk space that the spools of a daemon share."""

    def __init__(self, max_bytes: int, tally: Tally | None = None) -> None:
        self.max_bytes = max_bytes
        self._tally = tally or Tally()

    @property
    def used_bytes(self) -> float:
        return self._tally.used("spool")

    def take(self, size: int) -> None:
        if not self._tally.take("spool", size, self.max_bytes):
            raise OSError("limits.spool_bytes is used up")

    def give_back(self, size: int) -> None:
        self._tally.give_back("spool", size)


class Spool:
    """`write` never raises. Past a limit it drops what follows, so the peer can be heard out."""

    def __init__(self, max_bytes: int, space: Space) -> None:
        self.size = 0
        self.failure = ""  # why the message could not be stored
        self.max_bytes = max_bytes
        self._space = space
        self._taken = 0
        # The message is `_memory`, followed by the file from `_offset`.
        self._memory = bytearray()
        self._file: IO[bytes] | None = None
        self._offset = 0

    @property
    def too_large(self) -> bool:
        return self.size > self.max_bytes

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.failure or self.size > self.max_bytes:
            return
        self._memory += data
        if self.size > MEMORY_BYTES:
            try:
                self._flush()
            except OSError as error:
                self.failure = str(error)
                self.close()

    def _flush(self) -> None:
        self._space.take(self.size - self._taken)
        self._taken = self.size
        self._file = self._file or tempfile.TemporaryFile(prefix="postsift-")  # noqa: SIM115
        self._file.write(self._memory)
        self._file.flush()
        self._memory.clear()

    def read(self) -> bytes:
        """The message as it was written."""
        if self._file is None:
            return bytes(self._memory)
        self._file.seek(0)
        return self._file.read(self._taken)

    def replace_start(self, raw: bytes, start: bytes, length: int) -> None:
        """Become `start + raw[length:]`, where `raw` is what `read` returned or its beginning."""
        self.size = len(start) + len(raw) - length
        if self._file is None:
            self._memory[:length] = start
            del self._memory[self.size :]
        elif len(start) <= MEMORY_BYTES:
            self._memory, self._offset = bytearray(start), length
            self._file.truncate(len(raw))
        else:
            self._file.seek(0)
            self._file.writelines([start, memoryview(raw)[length:]])
            self._file.truncate()

    def chunks(self) -> Iterator[bytes]:
        yield bytes(self._memory)
        if file := self._file:
            file.seek(self._offset)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def close(self) -> None:
        self._memory = bytearray()
        if self._file:
            with contextlib.suppress(OSError):  # on a full disk, closing tries the write again
                self._file.close()
        if self._taken:
            self._space.give_back(self._taken)
            self._taken = 0

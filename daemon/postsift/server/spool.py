"""Hold one message while it is in flight: in memory if small, else in a nameless file."""

import contextlib
import tempfile
from collections.abc import Iterator
from typing import IO

MEMORY_BYTES = 128 * 1024
CHUNK_BYTES = 256 * 1024


class Space:
    """The disk space that the spools of a daemon share."""

    def __init__(self, free_bytes: int) -> None:
        self.free_bytes = free_bytes


class Spool:
    """`write` never raises. Past a limit it drops what follows, so the peer can be heard out."""

    def __init__(self, max_bytes: int, space: Space) -> None:
        self.size = 0
        self.failure = ""  # why the message could not be stored
        self._max_bytes = max_bytes
        self._space = space
        self._taken = 0
        # The message is `_parts`, followed by the file from `_offset`.
        self._parts: list[bytes] = []
        self._file: IO[bytes] | None = None
        self._offset = 0

    @property
    def too_large(self) -> bool:
        return self.size > self._max_bytes

    @property
    def on_disk(self) -> bool:
        return self._file is not None

    def write(self, data: bytes) -> None:
        self.size += len(data)
        if self.failure or self.size > self._max_bytes or not data:
            return
        self._parts.append(data)
        if self.size > MEMORY_BYTES:
            try:
                self._flush()
            except OSError as error:
                self.failure = str(error)
                self.close()

    def _flush(self) -> None:
        needed = self.size - self._taken
        if needed > self._space.free_bytes:
            raise OSError("limits.spool_bytes is used up")
        self._space.free_bytes -= needed
        self._taken = self.size
        self._file = self._file or tempfile.TemporaryFile(prefix="postsift-")  # noqa: SIM115
        self._file.writelines(self._parts)
        self._file.flush()
        self._parts.clear()

    def read(self) -> bytes:
        """The message as it was written."""
        if self._file is None:
            return b"".join(self._parts)
        self._file.seek(0)
        return self._file.read(self._taken)

    def replace_start(self, raw: bytes, start: bytes, length: int) -> None:
        """Become `start + raw[length:]`, where `raw` is what `read` returned or its beginning."""
        self.size = len(start) + len(raw) - length
        if self._file is None:
            self._parts = [start + raw[length:]]
        elif len(start) <= MEMORY_BYTES:
            self._parts, self._offset = [start], length
            self._file.truncate(len(raw))
        else:
            self._file.seek(0)
            self._file.writelines([start, memoryview(raw)[length:]])
            self._file.truncate()

    def chunks(self) -> Iterator[bytes]:
        yield from self._parts
        if file := self._file:
            file.seek(self._offset)
            while chunk := file.read(CHUNK_BYTES):
                yield chunk

    def close(self) -> None:
        self._parts = []
        if self._file:
            with contextlib.suppress(OSError):  # on a full disk, closing tries the write again
                self._file.close()
        self._space.free_bytes += self._taken
        self._taken = 0

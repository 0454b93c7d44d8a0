"""Write the log: one line per event, as key=value pairs."""

import re
import time
from typing import TextIO

from postsift.terminal import printable

MAX_VALUE_CHARACTERS = 2000

_is_bare = re.compile(r"[!#-<>-\[\]-~]+").fullmatch


def _quoted(value: str) -> str:
    if len(value) > MAX_VALUE_CHARACTERS:
        value = value[:MAX_VALUE_CHARACTERS] + "..."
    if _is_bare(value):
        return value
    return '"' + printable(value.replace("\\", "\\\\").replace('"', '\\"')) + '"'


class Log:
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __call__(self, event: str, **fields: object) -> None:
        """Fields that are None or empty are left out."""
        line = [time.strftime("time=%Y-%m-%dT%H:%M:%SZ event=", time.gmtime()) + event]
        line += [f"{k}={_quoted(text)}" for k, v in fields.items() if v and (text := str(v))]
        try:
            self._stream.write(" ".join(line) + "\n")
            self._stream.flush()
        except OSError:
            pass  # a full disk or a dead log reader must not hold up mail

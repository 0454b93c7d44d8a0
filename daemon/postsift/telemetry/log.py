"""Write the log: one line per event, as key=value pairs or as JSON."""

import io
import json
import time
from functools import lru_cache
from select import PIPE_BUF

from postsift.address import format_ip
from postsift.config.schema import LogFormat
from postsift.terminal import printable
from postsift.verdict import Verdict

MAX_VALUE_CHARACTERS = 2000


@lru_cache(maxsize=1)
def _timestamp(second: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


def _quoted(text: str) -> str:
    return '"' + printable(text.replace("\\", "\\\\").replace('"', '\\"')) + '"'


def _needs_quotes(text: str) -> bool:
    for character in text:
        if not "!" <= character <= "~" or character in '"=\\':
            return True
    return not text


def _as_text(fields: dict[str, object]) -> str:
    parts: list[str] = []
    for name, value in fields.items():
        text = str(value)
        parts.extend([" ", name, "=", _quoted(text) if _needs_quotes(text) else text])
    return "".join(parts[1:])


def _as_json(fields: dict[str, object]) -> str:
    """Bytes that were not UTF-8 are escaped, since strict JSON readers refuse lone surrogates."""
    return json.dumps(
        {k: v if isinstance(v, int | float) else printable(str(v)) for k, v in fields.items()}
    )


def message_fields(verdict: Verdict) -> dict[str, object]:
    """The fields of a message's log line."""
    envelope, delivery = verdict.envelope, verdict.delivery
    return {
        "id": verdict.id,
        "frontend": verdict.frontend,
        "queue_id": envelope.queue_id,
        "client": format_ip(envelope.client),
        "login": envelope.login,
        "sender": None if envelope.sender is None else f"<{envelope.sender}>",
        "recipients": ",".join([f"<{recipient}>" for recipient in envelope.recipients]),
        "action": verdict.outcome,
        "score": None if verdict.score is None else verdict.shown_score,
        "reason": verdict.reason,
        "tests": ",".join(verdict.symbols),
        "detail": verdict.detail,
        "unverified": verdict.unverified,
        "size": verdict.size,
        "scan_ms": _milliseconds(verdict.scan_seconds),
        "relay_ms": _milliseconds(delivery.relay_seconds),
        "reply": delivery.reply,
        "error": delivery.error,
    }


def _milliseconds(seconds: float | None) -> float | None:
    return None if seconds is None else round(seconds * 1000, 2)


class Log:
    """A line is one write, short enough that a pipe cannot mix it with another worker's."""

    def __init__(self, stream: io.TextIOBase, format: LogFormat = LogFormat.TEXT) -> None:
        self.format = format
        self._stream = stream

    def __call__(self, event: str, **given: object) -> None:
        self.write(event, given)

    def write(self, event: str, given: dict[str, object]) -> None:
        self._stream.write(self.line(event, given))

    def flush(self) -> None:
        self._stream.flush()

    def line(self, event: str, given: dict[str, object]) -> str:
        """Fields that are None or empty are left out."""
        fields: dict[str, object] = {"time": _timestamp(int(time.time())), "event": event}
        for name, value in given.items():
            if value is not None and value != "":
                fields[name] = value
        format_line = _as_json if self.format is LogFormat.JSON else _as_text
        line, max_characters = format_line(fields), MAX_VALUE_CHARACTERS
        while len(line.encode()) >= PIPE_BUF and max_characters:
            cut = {
                k: f"{str(v)[:max_characters]}..."
                for k, v in fields.items()
                if len(str(v)) > max_characters
            }
            line, max_characters = format_line(fields | cut), max_characters // 2
        return line + "\n"

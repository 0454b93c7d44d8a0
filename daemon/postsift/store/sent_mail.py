"""Keep a copy of the record of sent mail in memory, so that a scan never asks a database."""

import time
from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from postsift.state import State
from postsift.store import sent
from postsift.store.errors import StateError
from postsift.store.sql import DAY_SECONDS, Sql

if TYPE_CHECKING:
    from filterlib.lookalikes.domains import DomainIndex

HOUR_SECONDS = 3600
ECHO_DAYS = 3  # A list's moderator may take this long.
MAX_RECENT_HASHES = 20_000  # before they are merged into the sorted arrays
RELOAD_SECONDS = HOUR_SECONDS  # Only a full reload notices rows that were deleted.
LOAD_STEPS = 32  # A table is loaded in pieces, since rows take far more memory than arrays.

_ROW = np.dtype([("hash", np.int64), ("time", np.float64)])


class Retention(NamedTuple):
    reply_days: float
    correspondent_days: float


class _Hashes:
    """Hashes with their times. One thread adds while others look up."""

    def __init__(self) -> None:
        self._recent: dict[int, float] = {}
        self._sorted = np.empty(0, np.int64), np.empty(0)

    def add(self, rows: list[tuple[int, float]]) -> None:
        if len(self._recent) + len(rows) <= MAX_RECENT_HASHES:
            self._recent.update(rows)
            return
        new = np.array([*rows, *self._recent.items()], _ROW)
        # Of equal hashes, `unique` keeps the first, which is the newest.
        hashes, first = np.unique(np.concatenate([new["hash"], self._sorted[0]]), return_index=True)
        self._sorted = hashes, np.concatenate([new["time"], self._sorted[1]])[first]
        self._recent = {}

    def has(self, wanted: int, days: float) -> bool:
        if (written := self._recent.get(wanted)) is None:
            hashes, times = self._sorted
            at = bisect_left(hashes.data, wanted)
            if at == len(hashes) or hashes[at] != wanted:
                return False
            written = times[at]
        return written > time.time() - days * DAY_SECONDS


class _Copy:
    """The rows of `sent.TABLES`, up to the times in `latest`."""

    def __init__(self) -> None:
        self.latest = [0.0] * len(sent.TABLES)
        self.expires = time.monotonic() + RELOAD_SECONDS
        self.traces, self.correspondents = _Hashes(), _Hashes()
        self.domains: DomainIndex | None = None
        self.outgoing: deque[tuple[float, int, int]] = deque()  # time, login's hash, recipients
        self.recipients: Counter[int] = Counter()

    def read(self, db: Sql, latest: list[float], daemon: str) -> None:
        for number, (table, until) in enumerate(zip(sent.TABLES, latest, strict=True)):
            for end in _steps(db, table, self.latest[number], until):
                self._add(table, sent.since(db, table, self.latest[number], end), daemon)
                self.latest[number] = end
        hour_ago = time.time() - HOUR_SECONDS
        while self.outgoing and self.outgoing[0][0] < hour_ago:
            _, login, count = self.outgoing.popleft()
            self.recipients[login] -= count

    def _add(self, table: sent.SentTable, rows: list[tuple], daemon: str) -> None:  # type: ignore[type-arg]
        if table is sent.TRACES:
            self.traces.add(rows)
        elif table is sent.CORRESPONDENTS:
            self.correspondents.add(rows)
        elif table is sent.DOMAINS:
            self._add_domains(domain for domain, _ in rows)
        else:
            for _, other, login, count, when, _ in sorted(rows, key=lambda row: row[4]):
                if other != daemon:
                    self.outgoing.append((when, login, count))
                    self.recipients[login] += count

    def _add_domains(self, domains: Iterable[str]) -> None:
        from filterlib.lookalikes.domains import DomainIndex  # only some sites need it

        index = DomainIndex(strict=True) if self.domains is None else self.domains
        for domain in domains:
            index.add(domain)
        self.domains = index


def _steps(db: Sql, table: sent.SentTable, after: float, until: float) -> list[float]:
    """The times up to which each piece of the new rows reaches."""
    if until <= after:
        return []
    if after:
        return [until]
    (first,) = db.execute(f"SELECT min(time) FROM {table.name}").fetchone()
    return [*np.linspace(first or until, until, LOAD_STEPS).tolist()[:-1], until]


class SentMail:
    """Any thread may look things up, while one calls `refresh`."""

    def __init__(self, retention: Retention, daemon: str = "") -> None:
        """`daemon` names this daemon, whose own counts of recipients are kept elsewhere."""
        self.retention, self.daemon = retention, daemon
        self._copy = _Copy()

    @classmethod
    def load(cls, state: State, retention: Retention) -> "SentMail":
        """For a command. Like the daemon, it does without a record that cannot be read."""
        sent_mail = cls(retention)
        try:
            if sent.DATABASE.exists(state):
                with sent.DATABASE.opened(state) as db:
                    sent_mail.refresh(db)
        except StateError:
            sent_mail.forget()
        return sent_mail

    def forget(self) -> None:
        self._copy = _Copy()

    def refresh(self, db: Sql) -> None:
        copy, latest = self._copy, sent.latest_times(db)
        # The newest row is older than it was after a restore, or once all rows have expired.
        if time.monotonic() > copy.expires or any(map(float.__lt__, latest, copy.latest)):
            copy = _Copy()
        copy.read(db, latest, self.daemon)
        self._copy = copy

    def is_reply(self, raw: bytes, author: str) -> bool:
        """Whether `raw` answers mail that was sent to `author`."""
        hashes = sent.cited_hashes(raw, author) if self._copy.latest[0] else ()
        return any(self._copy.traces.has(one, self.retention.reply_days) for one in hashes)

    def is_echo(self, raw: bytes, addresses: list[str]) -> bool:
        """Whether a user has lately sent this message to one of these addresses."""
        return any(
            self._copy.traces.has(one, ECHO_DAYS) for one in sent.echo_hashes(raw, addresses)
        )

    def is_correspondent(self, address: str) -> bool:
        copy, days = self._copy, self.retention.correspondent_days
        return bool(copy.latest[1]) and copy.correspondents.has(sent.address_hash(address), days)

    @property
    def has_domains(self) -> bool:
        return self._copy.domains is not None

    def imitated_domain(self, domain: str) -> str:
        """The correspondents' domain that `domain` looks like, or ""."""
        index = self._copy.domains
        return "" if index is None else index.imitated(domain)

    def recipients_elsewhere(self, login: str) -> int:
        """How many recipients other daemons took from this login in the last hour."""
        return self._copy.recipients[sent.text_hash(login)]

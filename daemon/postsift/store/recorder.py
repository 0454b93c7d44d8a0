"""Write a worker's verdicts, and the record of our own users' mail, to the state."""

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import cast

from filterlib import Feature, Part
from filterlib.features.evidence import site
from postsift.config.schema import Config
from postsift.envelope import is_domain, split_mailbox
from postsift.headers import is_automatic
from postsift.state import State
from postsift.store import corrections, history, kept, sent
from postsift.store.batch_writer import MAX_QUEUED_ROWS, MAX_WAIT_SECONDS, BatchTarget, BatchWriter
from postsift.store.errors import StateError
from postsift.store.sent_mail import HOUR_SECONDS, Retention, SentMail
from postsift.store.sql import DAY_SECONDS, Sql
from postsift.verdict import Action, Reason, Verdict

# Naming a message's features costs as much as several scans, so it is done at most this often.
MIN_EVIDENCE_INTERVAL_SECONDS = 0.1
MAX_EVIDENCE = 8
MAX_START_SECONDS = 0.1  # that a new worker waits for the record of sent mail
TRIM_SECONDS = 600
MAX_QUEUED_COPY_BYTES = 32 * 1024 * 1024

_REFUSALS = (Action.REJECT, Action.QUARANTINE)

# Is told the revision of the corrections in PostgreSQL, and when it was asked for.
OnRevision = Callable[[float, float], None]
_SentRows = dict[sent.SentTable, list[tuple[object, ...]]]


class _History(BatchTarget):
    database = history.DATABASE
    gather_seconds = 0.2

    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config

    def append(self, db: Sql, rows: Sequence[Verdict]) -> None:
        if not self._config().subject_days:
            rows = [row._replace(subject="") if row.subject else row for row in rows]
        history.append(db, rows)

    def has(self, db: Sql, row: Verdict) -> bool:
        return history.has(db, row)

    def expire(self, db: Sql) -> None:
        config = self._config()
        history.expire(db, time.time() - config.history_days * DAY_SECONDS)
        history.expire_subjects(db, time.time() - config.subject_days * DAY_SECONDS)


class _Sent(BatchTarget):
    database = sent.DATABASE
    gather_seconds = 0.01

    def __init__(self, sent_mail: SentMail, state: State, on_revision: OnRevision) -> None:
        self._sent_mail, self._state, self._on_revision = sent_mail, state, on_revision
        self._next_revision = 0.0
        self.idle_seconds = 0.1 if isinstance(state, Path) else 0.5
        self._next_trim = 0.0

    def append(self, db: Sql, rows: Sequence[_SentRows]) -> None:
        for table in sent.TABLES:
            if found := [row for message in rows for row in message.get(table, ())]:
                sent.append(db, table, found)

    def expire(self, db: Sql) -> None:
        reply_days, known_days = self._sent_mail.retention
        days = reply_days, known_days, known_days, HOUR_SECONDS / DAY_SECONDS
        for table, span in zip(sent.TABLES, days, strict=True):
            sent.expire(db, table, time.time() - span * DAY_SECONDS)
        if time.monotonic() >= self._next_trim:
            self._next_trim = time.monotonic() + TRIM_SECONDS
            for table in sent.TABLES:
                sent.trim(db, table)

    def refresh(self, db: Sql) -> None:
        self._sent_mail.refresh(db)
        now = time.monotonic()
        if not isinstance(self._state, Path) and now >= self._next_revision:
            self._next_revision = now + self.idle_seconds / 2
            self._on_revision(cast(int, corrections.DATABASE.at(self._state).stamp()), now)

    def forget(self) -> None:
        self._sent_mail.forget()


class _Copies(BatchTarget):
    """Writes copies of mail, and deletes all kept mail that has expired."""

    database = kept.DATABASE
    gather_seconds = 0.2
    idle_seconds = 2

    def __init__(self, config: Callable[[], Config]) -> None:
        self._config = config

    def weight(self, row: kept.NewMessage) -> int:
        return 1 + row.size * MAX_QUEUED_ROWS // MAX_QUEUED_COPY_BYTES

    def append(self, db: Sql, rows: Sequence[kept.NewMessage]) -> None:
        for row in rows:
            kept.add(db, row)
        kept.trim_copies(db, self._config().limits.copies_bytes)

    def has(self, db: Sql, row: kept.NewMessage) -> bool:
        return kept.get(db, row.verdict.id) is not None

    def expire(self, db: Sql) -> None:
        config = self._config()
        for kind in kept.Kind:
            # A daemon without a quarantine does not know how long its site wants mail held.
            if kind is not kept.Kind.HELD or config.has_quarantine:
                kept.expire(db, kind, time.time() - days_kept(config, kind) * DAY_SECONDS)
        kept.trim_copies(db, config.limits.copies_bytes)


def days_kept(config: Config, kind: kept.Kind) -> float:
    return {
        kept.Kind.HELD: config.quarantine_days,
        kept.Kind.FLAGGED: config.flagged_days,
        kept.Kind.ACCEPTED: config.accepted_days,
    }[kind]


def retention(config: Config) -> Retention:
    """With `reply_days = 0`, nothing is remembered of outgoing mail."""
    return Retention(config.reply_days, config.correspondent_days if config.reply_days else 0)


class Recorder:
    """Its methods never wait for the database, and are safe in any thread."""

    def __init__(
        self,
        state: State,
        config: Callable[[], Config],
        daemon: str,
        on_fault: Callable[[StateError], None],
        on_revision: OnRevision,
    ) -> None:
        """`config` returns the current settings. `daemon` is the same for all workers."""
        self._config = config
        self.sent_mail = SentMail(retention(config()), daemon)
        self._history_writer = BatchWriter(state, _History(config), on_fault)
        self._sent_writer = BatchWriter(state, _Sent(self.sent_mail, state, on_revision), on_fault)
        self._copy_writer = BatchWriter(state, _Copies(config), on_fault)
        self._sent_writer.has_started.wait(MAX_START_SECONDS)
        self._next_evidence = 0.0

    def close(self) -> None:
        writers = self._history_writer, self._sent_writer, self._copy_writer
        for writer in writers:
            writer.stop()
        end = time.monotonic() + 2 * MAX_WAIT_SECONDS
        for writer in writers:
            writer.join(max(end - time.monotonic(), 0))

    def record(self, verdict: Verdict) -> None:
        if self._config().history_days:
            self._history_writer.add(verdict)

    def keep_copy(self, copy: kept.NewMessage) -> None:
        self._copy_writer.add(copy)

    def count_outgoing(self, reference: str, login: str, recipients: int) -> None:
        """Tell other daemons, and this one after a restart, that a login has sent mail."""
        row = reference, self.sent_mail.daemon, sent.text_hash(login), recipients, time.time()
        self._sent_writer.add({sent.OUTGOING: [row]})

    def remember_sent(self, raw: bytes, verdict: Verdict) -> None:
        """Note a logged-in user's message, so that replies and its recipients are recognised."""
        envelope, (reply_days, correspondent_days) = verdict.envelope, self.sent_mail.retention
        if not envelope.login or not reply_days or verdict.spam:
            return
        recipients = envelope.recipients[: sent.MAX_RECIPIENTS]
        traces, rows = sent.message_hashes(raw, recipients), _SentRows()
        own = self._config().policy.own_domains
        # An out-of-office notice goes to spammers too.
        if envelope.sender and not is_automatic(raw):
            others = [address for address in recipients if not own.has_address(address)]
            traces += sent.echo_hashes(raw, others) if own else ()
            if correspondent_days:
                domains = filter(is_domain, [split_mailbox(address)[1] for address in others])
                rows[sent.CORRESPONDENTS] = [(sent.address_hash(address),) for address in others]
                rows[sent.DOMAINS] = [(".".join(site(domain)),) for domain in domains]
        rows[sent.TRACES] = [(trace,) for trace in traces]
        self._sent_writer.add(rows)

    def with_evidence(
        self, verdict: Verdict, features: Callable[[], Mapping[str, Sequence[Feature]]]
    ) -> Verdict:
        """Add the strongest spam features to a refusal, since the message itself is not kept."""
        if verdict.action not in _REFUSALS or verdict.reason is not Reason.SCORE:
            return verdict
        if not self._config().history_days or time.monotonic() < self._next_evidence:
            return verdict
        self._next_evidence = time.monotonic() + MIN_EVIDENCE_INTERVAL_SECONDS
        try:
            frame = features()[Part.FRAME]
        except Exception:  # the verdict is still recorded, without evidence
            return verdict
        spam_features = [
            feature for feature in frame if feature.weight > 0 and not feature.quotes_message
        ]
        return verdict._replace(evidence=spam_features[:MAX_EVIDENCE])

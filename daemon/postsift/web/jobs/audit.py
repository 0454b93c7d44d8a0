"""Show the record of who did what."""

from msgspec import Struct

from postsift.store import audit
from postsift.store.audit import AuditRow, Deed, Via
from postsift.web.jobs.caller import Caller
from postsift.web.jobs.inputs import Line, Paged


class AuditQuery(Paged):
    text: Line = ""


class AuditEntry(Struct):
    """An entry that is not finished was cut off by a fault, and may or may not have been done."""

    time: float
    actor: str
    via: Via
    client: str
    action: Deed
    target: str
    detail: str
    is_finished: bool


class AuditPage(Struct):
    items: list[AuditEntry]
    has_more: bool


def entry_of(caller: Caller, row: AuditRow) -> AuditEntry:
    client = row.client if caller.is_administrator else ""
    what = Deed(row.deed), row.target, row.detail, bool(row.is_finished)
    return AuditEntry(row.time, row.actor, Via(row.via), client, *what)


def entries(caller: Caller, query: AuditQuery) -> AuditPage:
    """List the audit record, latest first. For administrators.

    `text` is a part of the actor, of the target or of the detail."""
    caller.require_administrator()
    rows = audit.search(caller.state, query.text.strip(), query.limit + 1, query.offset)
    shown = [entry_of(caller, row) for row in rows[: query.limit]]
    return AuditPage(shown, len(rows) > query.limit)

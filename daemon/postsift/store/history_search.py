"""Find the times of the history's rows that may match a search, and tell whether a row does."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from postsift.envelope import mailbox_keys
from postsift.store import history_blocks as blocks
from postsift.store.sql import Sql
from postsift.terminal import printable
from postsift.verdict import Verdict

PAGE_ROWS = 100
MAX_BLOCKS_AT_ONCE = 32

_ID_CHARACTER = r"[\w+/:-]"

# A column of the blocks, and a function that gives the places of the wanted rows in it.
_Filter = tuple[str, Callable[[Any], Any]]


class Search(NamedTuple):
    """A row must match every field that is set."""

    id: str = ""  # a reference, or a queue id of the MTA or of the next hop
    sender: str = ""  # an address or a domain, folded
    recipient: str = ""
    since: float = 0.0
    subject: str = ""  # any part of it, in any case
    outcome: str = ""  # a value of `Action` or `Undelivered`
    login: str = ""  # the whole name, in any case
    until: float = math.inf  # exclusive; the time of a page's last row gives the next page


def _folded(text: str) -> str:
    return printable(text).casefold()


def matches(verdict: Verdict, search: Search) -> bool:
    envelope = verdict.envelope
    ids = verdict.id, envelope.queue_id, *re.findall(f"{_ID_CHARACTER}+", verdict.delivery.reply)
    return (
        search.since <= verdict.time < search.until
        and (not search.id or search.id.lower() in map(str.lower, ids))
        and _is_among(search.sender, [envelope.sender or "", verdict.author])
        and _is_among(search.recipient, envelope.recipients)
        and _folded(search.subject) in verdict.subject.casefold()
        and search.outcome in ("", verdict.outcome)
        and _folded(search.login) in ("", envelope.login.casefold())
    )


def _is_among(wanted: str, addresses: Sequence[str]) -> bool:
    return not wanted or any(wanted in mailbox_keys(address) for address in addresses)


def times_by_id(db: Sql, search: Search) -> Iterator[list[float]]:
    """Yield pages of times, latest first. Of replies, this knows only the usual forms."""
    wanted = printable(search.id).lower()
    query = """SELECT DISTINCT time FROM messages
        WHERE id = ? OR (queue_id <> '' AND lower(queue_id) = ?) OR relay_id = ?"""
    rows = db.execute(query, [wanted.upper(), wanted, wanted.partition(":")[0]]).fetchall()
    return _pages(sorted((time for (time,) in rows), reverse=True))


def times_by_fields(db: Sql, search: Search) -> Iterator[list[float]]:
    """Yield pages of times, latest first. An id is looked for in replies of other forms."""
    filters = [*_filters(search)]
    return _scan_blocks(db, search, filters) if filters else _scan_period(db, search)


def _pages(times: list[float]) -> Iterator[list[float]]:
    for start in range(0, len(times), PAGE_ROWS):
        yield times[start : start + PAGE_ROWS]


def _scan_period(db: Sql, search: Search) -> Iterator[list[float]]:
    query = "SELECT time FROM messages WHERE time >= ? AND time < ? ORDER BY time DESC LIMIT ?"
    until = search.until
    while rows := db.execute(query, [search.since, until, PAGE_ROWS]).fetchall():
        yield [time for (time,) in rows]
        (until,) = rows[-1]


def _filters(search: Search) -> Iterator[_Filter]:
    """Those that are likely to rule out whole blocks come first, and the dearest comes last."""
    if wanted := printable(search.id).lower():
        text = re.escape(wanted)
        whole_word = re.compile(f"{text}(?<!{_ID_CHARACTER}{text})(?!{_ID_CHARACTER})")
        yield "replies", partial(blocks.rows_with_pattern, whole_word)
    if search.login:
        yield "logins", partial(blocks.rows_with_key, _folded(search.login))
    for role, name in ("sender", search.sender), ("recipient", search.recipient):
        if "@" in name:
            yield f"{role}_addresses", partial(blocks.rows_with_key, mailbox_keys(name)[1])
        elif name:
            yield f"{role}_domains", partial(blocks.rows_with_key, name)
    if search.outcome:
        yield "outcomes", partial(blocks.rows_with_key, search.outcome)
    if search.subject:
        yield "subjects", partial(blocks.rows_with_text, _folded(search.subject))


def _scan_blocks(db: Sql, search: Search, filters: list[_Filter]) -> Iterator[list[float]]:
    unread, count, found = blocks.extents(db, search.since, search.until), 2, np.empty(0)
    while unread:
        group, unread = unread[:count], unread[count:]
        count = min(2 * count, MAX_BLOCKS_AT_ONCE)
        found = np.unique(np.concatenate([found, *_times_in(db, group, filters)]))
        found = found[(found >= search.since) & (found < search.until)]
        # Blocks overlap, so a time must wait until no unread block can have a later one.
        is_ready = found > (unread[0].newest if unread else -math.inf)
        yield from _pages(found[is_ready][::-1].tolist())
        found = found[~is_ready]


def _times_in(db: Sql, group: list[blocks.Extent], filters: list[_Filter]) -> list[Any]:
    """An array for each of these blocks, with the times of the rows that pass all filters."""
    masks = {extent.number: np.ones(extent.size, bool) for extent in group}
    for column, find_rows in filters:
        for number, content in blocks.read(db, column, [*masks]):
            earlier, places = masks.pop(number), find_rows(content)
            if len(places) and (passed := earlier[places]).any():
                masks[number] = np.zeros_like(earlier)
                masks[number][places] = passed
    rows = blocks.read(db, "times", [*masks])
    return [blocks.times_in(times)[masks[number]] for number, times in rows]

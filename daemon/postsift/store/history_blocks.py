"""Keep the history's search index: the searchable fields of many rows, packed column by column.

A search reads only the columns that it needs, a few bytes for each row. So it is quick for any
combination of fields, and for any part of a Subject, which no B-tree could serve. Each batch of
rows adds one block, and small blocks are merged later. Blocks may overlap in time.

Each column has an entry for each row, in the same order, so blocks are merged by concatenation:

- `times` has doubles. They identify the rows in the table `messages`.
- A key column has one or more 32-bit hashes for each row. The lowest bit marks a row's first.
- A text column has a line for each row. It is empty if all of its lines are.

Numbers are little-endian. All of this is a stored format. To change any of it, add a migration."""

import re
import struct
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import accumulate, compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from postsift.envelope import mailbox_keys
from postsift.store.sql import Sql, insert, marks

FULL_ROWS = 2048  # A block of this size is merged no further.
MAX_SMALL_BLOCKS = 64
_MAX_MERGED_BLOCKS = 1000  # at one time
_MAX_PLAIN_REPLY_CHARACTERS = 64


class Entry(NamedTuple):
    """What is indexed of a row. The fields are those of the table `messages`."""

    time: float
    sender: str | None
    author: str
    recipients: str
    outcome: str
    login: str | None
    reply: str
    relay_id: str | None
    subject: str | None


class Block(NamedTuple):
    times: bytes
    outcomes: bytes
    logins: bytes
    sender_addresses: bytes  # of the envelope and of From
    sender_domains: bytes
    recipient_addresses: bytes
    recipient_domains: bytes
    replies: str  # those that may have an id besides the row's `relay_id`, in lower case
    subjects: str  # case-folded

    @property
    def size(self) -> int:
        return len(self.times) // 8


class Extent(NamedTuple):
    """Identifies a block. A block that changes gets a new number."""

    number: int
    size: int
    oldest: float
    newest: float


def _hash(text: str) -> int:
    return zlib.crc32(text.encode(errors="replace")) | 1


@lru_cache(maxsize=1024)
def _key(text: str, is_first: bool = True) -> bytes:
    return (_hash(text) ^ (not is_first)).to_bytes(4, "little")


@lru_cache(maxsize=4096)
def _address_keys(addresses: str) -> tuple[bytes, bytes]:
    """The keys of one row's addresses, which are given one on each line, and of their domains."""
    names = [mailbox_keys(address) for address in addresses.split("\n")]
    return _keys({name[1] for name in names}), _keys({name[2] for name in names})


def _keys(names: set[str]) -> bytes:
    return b"".join([_key(name, not place) for place, name in enumerate(names)])


def _senders(entry: Entry) -> str:
    sender, author = entry.sender, entry.author
    return f"{sender}\n{author}" if sender and sender != author else author


def _unindexed_reply(entry: Entry) -> str:
    reply = entry.reply
    is_plain = entry.relay_id and len(reply) <= _MAX_PLAIN_REPLY_CHARACTERS and ";" not in reply
    return "" if is_plain else reply


def _text(lines: Sequence[str]) -> str:
    return "\n".join(lines) + "\n" if any(lines) else ""


def _lines(text: str, size: int) -> list[str]:
    return text.split("\n")[:-1] if text else [""] * size


def add(db: Sql, entries: Sequence[Entry]) -> None:
    for start in range(0, len(entries), FULL_ROWS):
        _store(db, _pack(entries[start : start + FULL_ROWS]))


def _pack(entries: Sequence[Entry]) -> Block:
    senders = [_address_keys(_senders(entry)) for entry in entries]
    recipients = [_address_keys(entry.recipients) for entry in entries]
    return Block(
        times=struct.pack(f"<{len(entries)}d", *[entry.time for entry in entries]),
        outcomes=b"".join([_key(entry.outcome) for entry in entries]),
        logins=b"".join([_key((entry.login or "").casefold()) for entry in entries]),
        sender_addresses=b"".join([keys[0] for keys in senders]),
        sender_domains=b"".join([keys[1] for keys in senders]),
        recipient_addresses=b"".join([keys[0] for keys in recipients]),
        recipient_domains=b"".join([keys[1] for keys in recipients]),
        replies=_text([*map(_unindexed_reply, entries)]).lower(),
        subjects=_text([entry.subject or "" for entry in entries]).casefold(),
    )


def _store(db: Sql, block: Block) -> None:
    # Not NumPy, whose calls would release the GIL for each batch.
    times = struct.unpack(f"<{block.size}d", block.times)
    oldest_subject = None
    if block.subjects:
        oldest_subject = min(compress(times, _lines(block.subjects, block.size)))
    columns = "size", "oldest", "newest", "oldest_subject", *Block._fields
    insert(db, "blocks", columns, [(block.size, min(times), max(times), oldest_subject, *block)])


def _take(db: Sql, numbers: Sequence[int]) -> list[Block]:
    """Read these blocks and delete them."""
    where = f"FROM blocks WHERE number IN ({marks(numbers)})"
    rows = db.execute(f"SELECT {', '.join(Block._fields)} {where}", numbers).fetchall()
    db.execute(f"DELETE {where}", numbers)
    return [Block(*row) for row in rows]


def merge_small(db: Sql) -> None:
    query = "SELECT number, size FROM blocks WHERE size < ? ORDER BY newest LIMIT ?"
    small = db.execute(query, [FULL_ROWS, _MAX_MERGED_BLOCKS]).fetchall()
    if len(small) <= MAX_SMALL_BLOCKS:
        return
    group, rows = [], 0
    for number, size in small:
        group.append(number)
        rows += size
        if rows >= FULL_ROWS or number == small[-1][0]:
            _store(db, _joined(_take(db, group)))
            group, rows = [], 0


def _joined(blocks: Sequence[Block]) -> Block:
    sizes = [block.size for block in blocks]
    return Block(*[_joined_column(parts, sizes) for parts in zip(*blocks, strict=True)])


def _joined_column(parts: Sequence[Any], sizes: Sequence[int]) -> Any:
    if isinstance(parts[0], bytes):
        return b"".join(parts)
    texts = [part or "\n" * size for part, size in zip(parts, sizes, strict=True)]
    return "".join(texts) if any(parts) else ""


def _take_each(db: Sql, column: str, before: float) -> Iterable[Block]:
    query = f"SELECT number FROM blocks WHERE {column} < ?"
    for (number,) in db.execute(query, [before]).fetchall():
        yield from _take(db, [number])


def expire(db: Sql, before: float) -> None:
    db.execute("DELETE FROM blocks WHERE newest < ?", [before])
    for block in _take_each(db, "oldest", before):
        is_kept = times_in(block.times) >= before
        columns: list[Any] = [times_in(block.times)[is_kept].tobytes()]
        for column in block[1:]:
            if isinstance(column, bytes):
                keys = np.frombuffer(column, "<u4")
                columns.append(keys[is_kept[_rows_of(keys)]].tobytes())
            else:
                columns.append(_text([*compress(_lines(str(column), block.size), is_kept)]))
        _store(db, Block(*columns))


def expire_subjects(db: Sql, before: float) -> None:
    for block in _take_each(db, "oldest_subject", before):
        rows = zip(times_in(block.times).tolist(), _lines(block.subjects, block.size), strict=True)
        lines = [subject if time >= before else "" for time, subject in rows]
        _store(db, block._replace(subjects=_text(lines)))


def extents(db: Sql, since: float, until: float) -> list[Extent]:
    """The blocks that may have rows of that period, by their newest row, latest first."""
    query = f"""SELECT {", ".join(Extent._fields)} FROM blocks WHERE newest >= ? AND oldest < ?
        ORDER BY newest DESC"""
    return [Extent(*row) for row in db.execute(query, [since, until]).fetchall()]


def read(db: Sql, column: str, numbers: Sequence[int]) -> list[tuple[int, Any]]:
    """The number of each of these blocks, with that column of it."""
    query = f"SELECT number, {column} FROM blocks WHERE number IN ({marks(numbers)})"
    return db.execute(query, numbers).fetchall() if numbers else []


def times_in(column: bytes) -> NDArray[np.float64]:
    return np.frombuffer(column, "<f8")


def _rows_of(keys: NDArray[Any]) -> NDArray[np.intp]:
    return np.cumsum(keys & 1, dtype=np.intp) - 1


def rows_with_key(name: str, column: bytes) -> NDArray[np.intp]:
    """The places of the rows that have this name, or another with the same hash."""
    keys = np.frombuffer(column, "<u4")
    places = np.flatnonzero(keys | 1 == _hash(name))
    return _rows_of(keys)[places] if len(places) else places


def rows_with_text(text: str, column: str) -> NDArray[np.intp]:
    """The places of the rows that have this text. NumPy is quick even if most rows have it."""
    if text not in column:
        return np.empty(0, np.intp)
    wanted, units = (np.frombuffer(one.encode("utf-16-le"), "<u2") for one in (text, column))
    last = len(wanted) - 1
    firsts, lasts = units[: len(units) - last], units[last:]
    starts = np.flatnonzero((firsts == wanted[0]) & (lasts == wanted[last]))
    for offset in range(1, last):
        if not len(starts := starts[units[starts + offset] == wanted[offset]]):
            break
    return np.searchsorted(np.flatnonzero(units == ord("\n")), starts) if len(starts) else starts


def rows_with_pattern(pattern: re.Pattern[str], column: str) -> list[int]:
    *parts, _ = pattern.split(column)
    return [*accumulate(part.count("\n") for part in parts)]

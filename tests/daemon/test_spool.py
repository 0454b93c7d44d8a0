"""A message is the same wherever it waits, and its room is given back."""

import random

import pytest

from postsift.protocols.spool import MAX_MEDIUM_BYTES, MAX_SMALL_BYTES, Spool, SpoolBudget
from postsift.scan.scheduler import Size


@pytest.mark.parametrize("memory", [0, 300_000, 10_000_000])
@pytest.mark.parametrize(
    "size", [1000, MAX_SMALL_BYTES + 1, MAX_MEDIUM_BYTES, MAX_MEDIUM_BYTES + 1]
)
@pytest.mark.parametrize("start", [b"", b"new", b"n" * (MAX_SMALL_BYTES + 1)], ids=len)
@pytest.mark.parametrize("kept", [None, 600])
def test_content_and_room(memory, size, start, kept):
    space, raw = SpoolBudget(1_000_000), random.Random(size).randbytes(size)
    space.free_memory_bytes = memory
    spool = Spool(1_000_000, space)
    for at in range(0, size, 50_000):
        spool.write(raw[at : at + 50_000])
    large = size if size > MAX_SMALL_BYTES else 0
    assert (spool.read(), space.used_bytes) == (raw, large)
    is_large = size > MAX_MEDIUM_BYTES or large > memory
    assert spool.size_class is (Size.LARGE if is_large else Size.MEDIUM if large else Size.SMALL)
    assert space.free_memory_bytes == (memory - large if large <= memory else memory)
    spool.replace_start(raw[:kept], start, 500)
    expected = start + raw[500:kept]
    assert (b"".join(spool.chunks()), spool.size) == (expected, len(expected))
    spool.close()
    spool.close()
    assert (space.used_bytes, space.free_memory_bytes) == (0, memory)

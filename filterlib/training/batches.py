"""Spread work on many items over the CPUs."""

from collections.abc import Callable, Sequence
from typing import TypeVar

import joblib
from joblib.externals.loky import get_reusable_executor

from filterlib.training.progress import Track

BATCH_ITEMS = 200
# Fewer items are done sooner than further processes start.
PARALLEL_FROM_ITEMS = 5_000
MAX_PROCESSES = 8  # Each takes memory of its own.

In = TypeVar("In")
Out = TypeVar("Out")


def in_batches(
    work: Callable[[Sequence[In]], list[Out]],
    items: Sequence[In],
    track: Track,
    description: str,
    in_this_process: bool = False,
) -> list[Out]:
    """Give the items to `work` a batch at a time, and join the results in order."""
    batches = [items[at : at + BATCH_ITEMS] for at in range(0, len(items), BATCH_ITEMS)]
    is_parallel = len(items) >= PARALLEL_FROM_ITEMS and not in_this_process
    processes = min(joblib.cpu_count(), MAX_PROCESSES) if is_parallel else 1
    results = joblib.Parallel(processes, return_as="generator")(map(joblib.delayed(work), batches))
    joined = [one for batch in track(results, len(batches), description) for one in batch]
    if processes > 1:  # joblib would keep its idle processes, and their memory, for five minutes.
        get_reusable_executor(reuse=True).shutdown()
    return joined

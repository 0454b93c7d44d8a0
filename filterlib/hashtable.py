"""Map 64-bit keys to pairs of weights, and look many keys up at once.

A large table does not fit in the processor's caches, so the time goes into waiting for memory."""

from array import array
from typing import Any

import numpy as np
from numpy.typing import NDArray

from filterlib.features.recipe import Keys, Weights

# A key and its weights lie together, so that finding them costs one read of memory.
ENTRY = np.dtype([("key", "u8"), ("first", "f4"), ("second", "f4")])
SLOTS_PER_KEY = 1.4

_EMPTY = _MASK = 0xFFFFFFFFFFFFFFFF
_LIKELY_STEPS = 3  # Few probes go further.
_ONE_PLACE, _ONE_WEIGHT = array("I", [0]), array("f", [0.0])


def hash_table(keys: Keys, first: Weights, second: Weights) -> "HashTable":
    """Build a table with linear probing, from distinct keys.

    It holds each key rotated, so that `FRAME_BIT` comes last and the keys are spread evenly. They
    lie in order, so a probe for an unknown key ends at the first greater one."""
    rotated = keys << np.uint64(1) | keys >> np.uint64(63)
    order = rotated.argsort(kind="stable")
    rotated, homes, rank = rotated[order], int(len(keys) * SLOTS_PER_KEY), np.arange(len(keys))
    home = ((rotated >> np.uint64(32)) * np.uint64(homes) >> np.uint64(32)).astype(np.intp)
    slots = np.maximum.accumulate(home - rank) + rank
    entries = np.zeros(slots.max(initial=homes) + 1 + _LIKELY_STEPS, ENTRY)  # It ends empty.
    entries["key"] = _EMPTY
    entries["key"][slots] = rotated
    entries["first"][slots], entries["second"][slots] = first[order], second[order]
    return HashTable(entries, homes)


class HashTable:
    def __init__(self, entries: NDArray[Any], homes: int) -> None:
        """`homes` is the number of slots at which a probe may start."""
        self._entries, self._homes = entries, homes
        self._keys: Any = entries.view(np.uint64).data
        self._weights: Any = entries.view(np.float32).data

    def __reduce__(self) -> tuple[Any, ...]:
        return HashTable, (self._entries, self._homes)

    def look_up(self, wanted: Any) -> "array[float]":
        """The two weights of each key in turn, or zeros. `wanted` is an array or a memoryview."""
        keys, weights, homes, count = self._keys, self._weights, self._homes, len(wanted)
        places = _ONE_PLACE * count
        result = found = _ONE_WEIGHT * (2 * count)
        for at in range(count):
            key = (wanted[at] << 1 & _MASK) | wanted[at] >> 63
            places[at] = ((key >> 32) * homes >> 32) * 2
        # Read the slots in a loop so short that the processor waits for many of them at once.
        fetched = 0
        for at in range(count):
            fetched |= keys[places[at]] | keys[places[at] + 2 * _LIKELY_STEPS]
        self._fetched = fetched  # If it were not kept, the compiler would drop that loop.
        for at in range(count):
            key, place = (wanted[at] << 1 & _MASK) | wanted[at] >> 63, places[at]
            place += 2 * (keys[place] < key)
            while keys[place] < key:
                place += 2
            is_known = keys[place] == key
            found[2 * at] = weights[2 * place + 2] * is_known
            found[2 * at + 1] = weights[2 * place + 3] * is_known
        return result

    def dot(self, wanted: Any, values: Any) -> float:
        """The sum of each value times the first weight of its key."""
        weights, total = self.look_up(wanted), 0.0
        for at in range(len(values)):
            total += values[at] * weights[2 * at]
        return total

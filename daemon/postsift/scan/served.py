"""Define what a daemon loads from its model file and its state, and sends to its workers."""

from collections.abc import Sequence
from typing import NamedTuple

import filterlib
from postsift.policy.lists import StoredEntry


class Served(NamedTuple):
    model: filterlib.Model  # with the corrections
    list_entries: Sequence[StoredEntry] = ()
    release_key: bytes = b""

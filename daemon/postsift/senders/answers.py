"""Define DNS queries and their answers, and cache the answers until they expire."""

import time
from collections import OrderedDict
from typing import NamedTuple

MAX_CACHED_ANSWERS = 20_000
MAX_CACHED_BYTES = 4 * 1024 * 1024
_RECORD_OVERHEAD_BYTES = 64  # about what Python needs for a string besides its text


class Query(NamedTuple):
    name: str  # in lower case, without the final dot
    type: str  # "A", "AAAA", "MX", "PTR" or "TXT"


class Answer(NamedTuple):
    """A name that does not exist has no records, like one that has none of the type asked for."""

    # Addresses, host names, or the joined strings of each TXT record read as Latin-1.
    records: tuple[str, ...] = ()
    expires: float = 0.0  # by time.monotonic
    failed: bool = False  # DNS did not say whether there are records

    @property
    def size(self) -> int:
        return sum(len(record) + _RECORD_OVERHEAD_BYTES for record in self.records)


UNANSWERED = Answer(failed=True)


class AnswerCache:
    """When it is full, the answer that was used longest ago is dropped."""

    def __init__(self) -> None:
        self._answers: OrderedDict[Query, Answer] = OrderedDict()
        self._bytes = 0

    def get(self, query: Query) -> Answer | None:
        answer = self._answers.get(query)
        if answer is None or answer.expires <= time.monotonic():
            return None
        self._answers.move_to_end(query)
        return answer

    def put(self, query: Query, answer: Answer) -> None:
        if query in self._answers:
            self._drop(query)
        self._answers[query] = answer
        self._bytes += len(query.name) + answer.size
        while len(self._answers) > MAX_CACHED_ANSWERS or self._bytes > MAX_CACHED_BYTES:
            self._drop(next(iter(self._answers)))

    def _drop(self, query: Query) -> None:
        self._bytes -= len(query.name) + self._answers.pop(query).size

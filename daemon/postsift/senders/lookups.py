"""Run the DNS queries of one message together, and keep their answers for it."""

import asyncio
from collections.abc import Iterable

from postsift.senders.answers import UNANSWERED, Answer, Query
from postsift.senders.resolver import Resolver


class Lookups:
    """The answers stay here even after they have expired from the resolver's cache."""

    def __init__(self) -> None:
        self.answers: dict[Query, Answer] = {}
        self._waiting: dict[Query, asyncio.Task[Answer]] = {}

    def __getitem__(self, query: Query) -> Answer:
        return self.answers.get(query, UNANSWERED)

    def start(self, resolver: Resolver, queries: Iterable[Query]) -> None:
        for query in queries:
            if query not in self.answers and query not in self._waiting:
                started = resolver.start(query)
                if isinstance(started, Answer):
                    self.answers[query] = started
                else:
                    self._waiting[query] = started

    async def fetch(self, resolver: Resolver, queries: list[Query]) -> None:
        """Wait for the answers to `queries`.

        If this is cancelled, all the answers that have arrived are kept, and the other queries
        run on to fill the cache."""
        self.start(resolver, queries)
        try:
            if tasks := [self._waiting[query] for query in queries if query in self._waiting]:
                await asyncio.wait(tasks)
        finally:
            for query, task in list(self._waiting.items()):
                if task.done():
                    del self._waiting[query]
                    self.answers[query] = UNANSWERED if task.cancelled() else task.result()

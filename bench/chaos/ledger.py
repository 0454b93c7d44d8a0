"""Record what was sent and what arrived, and find the differences."""

import re
from collections import Counter
from collections.abc import Collection, Mapping

from bench.chaos.mail import number_in, numbered, submit
from servers.sink import Sink

_STATUS = re.compile(rb"(?m)^X-Spam-Status: (\w+)")


class Ledger:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.replies: dict[int, str] = {}
        self.deferrals: dict[int, int] = {}
        self.copies: Counter[int] = Counter()
        self.bounced: set[int] = set()
        self.damaged: set[int] = set()
        self.unscanned: set[int] = set()

    def send(self, port: int, number: int) -> None:
        self.replies[number], self.deferrals[number] = submit(port, number)

    def collect(self) -> None:
        """Check and drop what the sink has received so far."""
        while self._sink.delivered:
            delivery = self._sink.delivered.pop()
            number = number_in(delivery.sender)
            if number is None:
                self.bounced.add(number_in(delivery.recipients[0]))
                continue
            self.copies[number] += 1
            raw = numbered(number)
            if not delivery.content.endswith(b"\r\n" + raw):
                self.damaged.add(number)
            elif _STATUS.findall(delivery.content) not in ([b"Yes"], [b"No"]):
                self.unscanned.add(number)

    def outcomes(
        self, condemned: Collection[int] = (), excuses: Mapping[int, int] | None = None
    ) -> dict[str, list[int]]:
        """List the messages with each outcome, a duplicate once for each extra copy.

        The next hop refused the `condemned` for good. `excuses` counts the times that it took
        a message without the sender's learning of it."""
        self.collect()
        accepted = {n for n, reply in self.replies.items() if reply.startswith("2")}
        returned = self.bounced | {n for n, reply in self.replies.items() if reply.startswith("5")}
        extra = Counter({n: copies - 1 for n, copies in self.copies.items()})
        avoidable = extra - Counter(excuses)
        found = {
            "sent": self.replies,
            "deferred at first": [n for n, times in self.deferrals.items() if times],
            "delivered": self.copies,
            "refused by the next hop": returned & set(condemned),
            "unavoidable duplicates": (extra - avoidable).elements(),
            "avoidable duplicates": avoidable.elements(),
            "lost": accepted - set(self.copies) - self.bounced,
            "damaged": self.damaged,
            "unscanned": self.unscanned,
            "bounced through our fault": returned - set(condemned),
            "never accepted": set(self.replies) - accepted - returned,
        }
        return {outcome: sorted(numbers) for outcome, numbers in found.items()}


FAILURES = (
    "avoidable duplicates",
    "lost",
    "damaged",
    "unscanned",
    "bounced through our fault",
    "never accepted",
)

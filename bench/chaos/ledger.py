"""Record what was sent, what arrived and what is still held, and find the differences."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from bench.chaos.mail import USUAL_MIX, Mix, number_in, numbered, submit
from servers.sink import Sink

_STATUS = re.compile(rb"(?m)^X-Spam-Status: (\w+)")
_RELEASED_ID = re.compile(rb"(?m)^X-Spam-Status: No, released=yes\r\nX-Spam-Id: (\w+)")
_EVENT = re.compile(r"\S+ event=(\w+)(?: frontend=\w+)?( kind=\w+)?")

FAILURES = (
    "avoidable duplicates",
    "released twice",
    "passed on instead of held",
    "lost",
    "damaged",
    "unscanned",
    "bounced through our fault",
    "never accepted",
)


class Result(NamedTuple):
    outcomes: dict[str, list[int]]
    counts: dict[str, Mapping[str, float]]  # whatever else was counted, under its title
    seconds: float
    failures: tuple[str, ...] = FAILURES  # the outcomes that no message may have

    @property
    def harm(self) -> dict[str, list[int]]:
        return {name: self.outcomes[name][:20] for name in self.failures if self.outcomes[name]}


def logged_events(lines: Iterable[str]) -> Counter[str]:
    return Counter("".join(found.groups("")) for found in map(_EVENT.match, lines) if found)


class Ledger:
    def __init__(self, sink: Sink, mix: Mix = USUAL_MIX) -> None:
        self._sink, self._mix = sink, mix
        self.replies: dict[int, str] = {}
        self.deferrals: Counter[int] = Counter()
        self.copies: Counter[int] = Counter()  # those that did not come from the quarantine
        self.bounced: set[int] = set()
        self.damaged: set[int] = set()
        self.unscanned: set[int] = set()
        # The rest is by a held message's id. A message that was sent twice may have two ids.
        self._numbers: dict[str, int] = {}
        self._releases: Counter[str] = Counter()
        self._still_held: set[str] = set()
        self._unsure: set[str] = set()

    def send(self, port: int, number: int) -> None:
        self.replies[number], self.deferrals[number] = submit(port, number, self._mix)

    def collect(self) -> None:
        """Check and drop what the sink has received so far."""
        self._sink.commands.clear()
        while self._sink.delivered:
            delivery = self._sink.delivered.pop()
            number = number_in(delivery.sender)
            if number is None:
                self.bounced.add(number_in(delivery.recipients[0]))
                continue
            if released := _RELEASED_ID.search(delivery.content):
                self._numbers[released[1].decode()] = number
                self._releases[released[1].decode()] += 1
            else:
                self.copies[number] += 1
            has_verdict = _STATUS.findall(delivery.content) in ([b"Yes"], [b"No"])
            if self._check_content(number, delivery.content) and not has_verdict:
                self.unscanned.add(number)

    def add_held(self, reference: str, number: int, content: bytes, is_unsure: bool) -> None:
        """Note a message that is in the quarantine at the end."""
        self._numbers[reference] = number
        (self._unsure if is_unsure else self._still_held).add(reference)
        self._check_content(number, content)

    def _check_content(self, number: int, content: bytes) -> bool:
        if not (is_whole := (b"\r\n" + content).endswith(b"\r\n" + numbered(number, self._mix))):
            self.damaged.add(number)
        return is_whole

    def outcomes(
        self,
        condemned: Collection[int] = (),
        excuses: Mapping[int, int] | None = None,
        retries: Mapping[int, int] | None = None,
    ) -> dict[str, list[int]]:
        """List the messages with each outcome, a duplicate once for each extra copy.

        The next hop refused the `condemned` for good. `excuses` counts the times that it took
        a message without the sender's learning of it. `retries` counts those of the MTA's queue."""
        self.collect()
        accepted = {n for n, reply in self.replies.items() if reply.startswith("2")}
        returned = self.bounced | {n for n, reply in self.replies.items() if reply.startswith("5")}
        extra = Counter({n: copies - 1 for n, copies in self.copies.items() if copies > 1})
        avoidable = extra - Counter(excuses)
        held = Counter(self._numbers.values())
        held_again = held - Counter(set(held))
        held_without_retry = held_again - self.deferrals - Counter(retries)
        # A delivered message that is still plainly held would go out again with the next release.
        twice = {
            one for one, times in self._releases.items() if times + (one in self._still_held) > 1
        }

        def numbers(references: Iterable[str]) -> list[int]:
            return [self._numbers[one] for one in references]

        found = {
            "sent": self.replies,
            "deferred at first": +self.deferrals,
            "delivered at once": self.copies,
            "refused by the next hop": returned & set(condemned),
            "held": held,
            "held again after a retry": (held_again - held_without_retry).elements(),
            "released": numbers(self._releases.keys() - self._unsure),
            "unsure, and delivered": numbers(self._unsure & self._releases.keys()),
            "unsure, and not delivered": numbers(self._unsure - self._releases.keys()),
            "still held": numbers(self._still_held),
            "unavoidable duplicates": (extra - avoidable).elements(),
            "avoidable duplicates": (avoidable + held_without_retry).elements(),
            "released twice": numbers(twice),
            "passed on instead of held": filter(self._mix.is_held, self.copies),
            "lost": accepted - set(self.copies) - set(held) - self.bounced,
            "damaged": self.damaged,
            "unscanned": self.unscanned,
            "bounced through our fault": returned - set(condemned),
            "never accepted": set(self.replies) - accepted - returned,
        }
        return {outcome: sorted(numbers) for outcome, numbers in found.items()}

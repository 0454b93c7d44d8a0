"""A short, seeded run of `make chaos`, and a check that its ledger sees harm."""

from types import SimpleNamespace

from bench.chaos.ledger import FAILURES, Ledger
from bench.chaos.mail import numbered
from bench.chaos.saboteur import SABOTAGE
from bench.chaos.site import FAULTS
from bench.chaos.trial import run
from servers.sink import Delivery

MESSAGES = 1500


def test_no_message_comes_to_harm():
    result = run(MESSAGES, seed=1)
    assert {name: result.outcomes[name] for name in FAILURES} == {name: [] for name in FAILURES}
    assert "error kind=internal" not in result.events
    assert len(result.outcomes["sent"]) == MESSAGES
    assert set(result.sabotage) == set(SABOTAGE) and len(result.faults) == len(FAULTS)
    assert result.outcomes["unavoidable duplicates"] and result.outcomes["refused by the next hop"]


def test_the_ledger_sees_each_kind_of_harm():
    def arrival(number, status=b"No", cut=0):
        content = b"X-Spam-Status: %s\r\n%s" % (status, numbered(number))
        return Delivery(b"<m%d@example.com>" % number, [], content[: len(content) - cut], False)

    bounces = [Delivery(b"<>", [b"<m%d@example.com>" % number], b"", False) for number in (5, 6)]
    copies = [*map(arrival, (0, 0, 1, 1)), arrival(2, cut=1), arrival(3, b"Unscanned")]
    ledger = Ledger(SimpleNamespace(delivered=copies + bounces))
    ledger.replies = dict.fromkeys(range(7), "250 Ok") | {7: "451 Later", 8: "554 No"}
    outcomes = ledger.outcomes(condemned={5}, excuses={0: 1})
    assert [outcomes[name] for name in FAILURES] == [[1], [4], [2], [3], [6, 8], [7]]
    assert (outcomes["unavoidable duplicates"], outcomes["refused by the next hop"]) == ([0], [5])

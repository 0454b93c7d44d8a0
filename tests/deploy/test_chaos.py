"""Short, seeded runs of both forms of `make chaos`, and checks that the ledger sees harm."""

from types import SimpleNamespace

from bench.chaos import shared_trial, trial
from bench.chaos.cluster import OUTAGES
from bench.chaos.ledger import FAILURES, Ledger
from bench.chaos.mail import numbered
from bench.chaos.saboteur import SABOTAGE
from bench.chaos.site import FAULTS
from servers.sink import Delivery

MESSAGES = 1500


def assert_unharmed(result):
    assert not result.harm
    assert "error kind=internal" not in result.counts["postsift's log"]
    assert result.outcomes["released"] and result.outcomes["still held"]
    releases = result.counts["Releases"]
    assert releases["releasers killed"] and releases["races lost at the final dot"]


def test_no_message_comes_to_harm():
    assert_unharmed(result := trial.run(MESSAGES, seed=1))
    assert len(result.outcomes["sent"]) == MESSAGES
    assert result.counts["Next hop"]["kinds"] == len(SABOTAGE)
    assert len(result.counts["Faults"]) == len(FAULTS)
    assert result.outcomes["unavoidable duplicates"] and result.outcomes["refused by the next hop"]


def test_only_held_mail_waits_for_a_shared_database():
    assert_unharmed(result := shared_trial.run(MESSAGES, seed=1))
    assert len(result.counts["Outages"]) == len(OUTAGES)
    assert result.outcomes["deferred at first"]
    assert result.counts["Ordinary mail, database away"]["messages"]
    history = result.counts["History"]
    assert history["verdicts"] >= MESSAGES and (history["lost"], history["doubled"]) == (0, 0)
    assert "worker_lost" not in result.counts["postsift's log"]


def arrival(number, status=b"No", cut=0):
    content = b"X-Spam-Status: %s\r\n%s" % (status, numbered(number))
    return Delivery(b"<m%d@example.com>" % number, [], content[: len(content) - cut], False)


def test_the_ledger_sees_each_kind_of_harm():
    bounces = [Delivery(b"<>", [b"<m%d@example.com>" % number], b"", False) for number in (5, 6)]
    copies = [*map(arrival, (0, 0, 1, 1)), arrival(2, cut=1), arrival(3, b"Unscanned")]
    ledger = Ledger(SimpleNamespace(delivered=copies + bounces, commands=[]))
    ledger.replies = dict.fromkeys(range(7), "250 Ok") | {7: "451 Later", 8: "554 No"}
    outcomes = ledger.outcomes(condemned={5}, excuses={0: 1})
    assert [outcomes[name] for name in FAILURES] == [[1], [], [], [4], [2], [3], [6, 8], [7]]
    assert (outcomes["unavoidable duplicates"], outcomes["refused by the next hop"]) == ([0], [5])


def test_the_ledger_sees_each_kind_of_harm_to_held_mail():
    def released(number, reference):
        return arrival(number, b"No, released=yes\r\nX-Spam-Id: " + reference)

    twice, retried, doubled, escaped, lost, cut, unsure, unmarked = held = range(5, 93, 11)
    copies = [released(twice, b"A"), released(twice, b"A"), arrival(escaped)]
    copies += [released(retried, b"B"), released(retried, b"C"), released(doubled, b"D")]
    copies += [released(unsure, b"G"), released(unmarked, b"H")]
    ledger = Ledger(SimpleNamespace(delivered=copies, commands=[]))
    ledger.replies = dict.fromkeys(held, "250 Ok")
    ledger.deferrals[retried] = 1
    ledger.add_held("E", doubled, numbered(doubled), is_unsure=False)
    ledger.add_held("F", cut, numbered(cut)[:-1], is_unsure=False)
    ledger.add_held("G", unsure, numbered(unsure), is_unsure=True)
    ledger.add_held("H", unmarked, numbered(unmarked), is_unsure=False)
    outcomes = ledger.outcomes()
    harm = [[doubled], [twice, unmarked], [escaped], [lost], [cut], [], [], []]
    assert [outcomes[name] for name in FAILURES] == harm
    assert outcomes["held again after a retry"] == [retried]
    assert outcomes["unsure, and delivered"] == [unsure]

"""Race postsift against Rspamd with SPF, DKIM, DMARC and two DNS lists on in both."""

import sys
from collections import Counter
from collections.abc import AsyncIterator, Mapping, Sequence

from bench import mail
from bench.peers import rspamd
from bench.speed import clients, daemon, signed
from bench.speed.classes import for_warming
from bench.speed.figures import Figure, number
from bench.speed.load import Contestant, Processes, Result, race
from bench.speed.signed import CLIENT_LIST, DOMAIN_LIST, Kind
from servers.dns import unbound

# A share of all the mail. Some of it is too malformed to verify.
TOLERANCE = 0.01

SETTINGS = f"""resolver = "127.0.0.1:%d"
[[policy.dns_lists]]
zone = "{CLIENT_LIST}"
kind = "client"
[[policy.dns_lists]]
zone = "{DOMAIN_LIST}"
kind = "domain"
"""

# The symbols that prove that each check ran, and the kinds of mail that must get them.
_INTACT = Kind.DIRECT, Kind.FORWARDED, Kind.LISTED
_OUR_SYMBOLS = {
    "SENDER_VERIFIED": _INTACT,
    "SPF_FAIL": [Kind.ALTERED],
    "DKIM_FAIL": [Kind.ALTERED],
    "DMARC_FAIL": [Kind.ALTERED],
    "CLIENT_LISTED": [Kind.ALTERED],
    "SENDER_LISTED": [Kind.LISTED],
}
_RSPAMD_SYMBOLS = {
    "R_SPF_ALLOW": [Kind.DIRECT, Kind.LISTED],
    "R_DKIM_ALLOW": _INTACT,
    "R_DKIM_REJECT": [Kind.ALTERED],
    "DMARC_POLICY_ALLOW": _INTACT,
    "CLIENT_LISTED": [Kind.ALTERED],
    "DOMAIN_LISTED": [Kind.LISTED],
}


def _prove(
    name: str, result: Result, symbols: Mapping[str, Sequence[Kind]], sent: Counter[Kind]
) -> None:
    """Stop the run unless the timed replies have each symbol as often as they should."""
    for symbol, kinds in symbols.items():
        found = sum(symbol.encode() in reply for reply in result.replies)
        expected = sum(sent[kind] for kind in kinds)
        print(f"  {name}: {symbol} on {found:,} of {expected:,}", file=sys.stderr)
        if abs(found - expected) > TOLERANCE * sent.total():
            sys.exit(f"{name} did not check senders as it should")


async def measure(mix: Sequence[bytes], training: Sequence[mail.Labelled]) -> AsyncIterator[Figure]:
    senders = signed.Senders()
    warming, _ = senders.send(for_warming(training))
    messages, kinds = senders.send(mix)
    with (
        unbound(senders.records) as port,
        rspamd.running(training, rspamd.sender_checks(port, CLIENT_LIST, DOMAIN_LIST)) as peer,
        daemon.running(1, SETTINGS % port) as first,
        daemon.running(1, SETTINGS % port) as second,
    ):
        milter = clients.MILTER._replace(encode=signed.milter_events)
        contestants = {
            "milter": first.milter._replace(protocol=milter),
            "spamd": second.spamd._replace(protocol=clients.SPAMD_SYMBOLS),
            "Rspamd": Contestant(clients.SPAMD_SYMBOLS, rspamd.SCAN_PORT, Processes(peer.pids)),
        }
        await race(contestants, warming)
        results = await race(contestants, messages)
    theirs = results.pop("Rspamd")
    _prove("Rspamd", theirs, _RSPAMD_SYMBOLS, kinds)
    for way, ours in results.items():
        _prove(f"postsift, {way}", ours, _OUR_SYMBOLS, kinds)
        measure = f"With SPF, DKIM, DMARC and two DNS lists, by {way}"
        note = f"{number(ours.cpu_ms)} ms and {number(theirs.cpu_ms)} ms a message"
        yield Figure(measure, theirs.cpu_ms / ours.cpu_ms, "× Rspamd", "at least", 2, note)

"""Race postsift's front ends against Rspamd and SpamAssassin on each class of mail."""

from collections.abc import Iterator, Mapping, Sequence

from bench import mail
from bench.peers import rspamd, spamassassin
from bench.speed import clients, daemon
from bench.speed.classes import MIX, on_the_wire
from bench.speed.figures import Figure, number
from bench.speed.load import Contestant, Processes, Result, race

RSPAMD, MILTER, SPAMD, PROXY = "Rspamd", "postsift, milter", "postsift, spamd", "postsift, proxy"
HEADINGS = (
    *("Mail", "Server", ">Messages", ">CPU, ms each", ">× Rspamd"),
    *(">p50, ms", ">p99, ms", ">PSS, MB"),
)


class Standings:
    def __init__(self) -> None:
        self.results: dict[str, dict[str, Result]] = {}
        self.rows: list[list[str]] = []

    def ratio(self, kind: str, server: str) -> float:
        return self.results[kind][RSPAMD].cpu_ms / self.results[kind][server].cpu_ms

    def add(self, kind: str, results: dict[str, Result], megabytes: dict[str, float]) -> None:
        self.results[kind] = results
        for server, result in results.items():
            values = [result.cpu_ms, self.ratio(kind, server), *map(result.latency_ms, (50, 99))]
            values.append(megabytes[server])
            self.rows.append([kind, server, f"{len(result.latencies):,}", *map(number, values)])

    def figures(self) -> Iterator[Figure]:
        for server, target in (MILTER, 8), (SPAMD, 8), (PROXY, 3):
            measure = f"Mail per CPU-second on the mix, by {server.partition(' ')[2]}"
            yield Figure(measure, self.ratio(MIX, server), "× Rspamd", "at least", target)
        pairs = [(kind, way) for kind in self.results if kind != MIX for way in (MILTER, SPAMD)]
        kind, server = min(pairs, key=lambda pair: self.ratio(*pair))
        measure, note = "The worst class, by milter or spamd", f"{kind}; {server}"
        yield Figure(measure, self.ratio(kind, server), "× Rspamd", "at least", 3, note)


async def measure(
    classes: Mapping[str, Sequence[bytes]], training: Sequence[mail.Labelled]
) -> Standings:
    standings = Standings()
    with rspamd.running(training) as r, spamassassin.running() as s, daemon.running(1) as ours:
        contestants = {
            MILTER: ours.milter,
            SPAMD: ours.spamd,
            PROXY: ours.smtp,
            RSPAMD: Contestant(clients.SPAMD, rspamd.SCAN_PORT, Processes(r.pids)),
            "SpamAssassin": Contestant(clients.SPAMD, spamassassin.PORT, Processes([s.pid]), 75),
        }
        await race(contestants, [on_the_wire(message.raw) for message in training[::100]])  # warm
        for kind, messages in classes.items():
            results = await race(contestants, messages)
            megabytes = {name: c.processes.megabytes() for name, c in contestants.items()}
            standings.add(kind, results, megabytes)
    return standings

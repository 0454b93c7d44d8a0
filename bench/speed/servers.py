"""Race postsift's front ends against Rspamd and SpamAssassin on each class of mail."""

from collections.abc import Iterator, Mapping, Sequence

from bench import mail
from bench.peers import rspamd, spamassassin
from bench.speed import clients, daemon
from bench.speed.classes import MIX, for_warming
from bench.speed.figures import Figure, number
from bench.speed.load import CLIENTS, Contestant, Processes, Result, race

RSPAMD, MILTER, SPAMD, PROXY = "Rspamd", "postsift, milter", "postsift, spamd", "postsift, proxy"
ONE_CLIENT = f"{MIX}, one client"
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
        for kind, load, targets in (
            (MIX, f"{CLIENTS} clients", {MILTER: 9, SPAMD: 9, PROXY: 4}),
            (ONE_CLIENT, "one client", {MILTER: 8, SPAMD: 8, PROXY: 3}),
        ):
            for server, target in targets.items():
                measure = f"Mail per CPU-second by {server.partition(' ')[2]}, {load}"
                yield Figure(measure, self.ratio(kind, server), "× Rspamd", "at least", target)
        for kind in self.results:
            if kind not in (MIX, ONE_CLIENT):
                ratio, server = min((self.ratio(kind, way), way) for way in (MILTER, SPAMD))
                measure = f"{kind}, by the slower of milter and spamd"
                yield Figure(measure, ratio, "× Rspamd", "at least", 4, server)


async def measure(
    classes: Mapping[str, Sequence[bytes]], training: Sequence[mail.Labelled]
) -> Standings:
    """Each front end has its own daemon, so that none finds caches that another has filled."""
    standings = Standings()
    races = [(kind, messages, CLIENTS) for kind, messages in classes.items()]
    races.insert(1, (ONE_CLIENT, classes[MIX], 1))
    with (
        rspamd.running(training) as r,
        spamassassin.running() as s,
        daemon.running(1) as first,
        daemon.running(1) as second,
        daemon.running(1) as third,
    ):
        contestants = {
            MILTER: first.milter,
            SPAMD: second.spamd,
            PROXY: third.smtp,
            RSPAMD: Contestant(clients.SPAMD, rspamd.SCAN_PORT, Processes(r.pids)),
            "SpamAssassin": Contestant(clients.SPAMD, spamassassin.PORT, Processes([s.pid]), 75),
        }
        await race(contestants, for_warming(training))
        for kind, messages, at_once in races:
            results = await race(contestants, messages, at_once)
            megabytes = {name: c.processes.megabytes() for name, c in contestants.items()}
            standings.add(kind, results, megabytes)
    return standings

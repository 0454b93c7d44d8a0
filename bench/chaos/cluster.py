"""Two daemons behind deploy/haproxy/haproxy.cfg, which share one PostgreSQL and relay to a sink."""

import contextlib
import operator
import os
import re
import signal
import time
from collections import Counter
from collections.abc import Iterator
from functools import partial

from bench.chaos.mail import HOLDING, learn
from bench.chaos.releasing import Releasers
from servers.base import ROOT, program, public_folder, running, wait_for
from servers.containers import private_network
from servers.postgresql import postgresql
from servers.postsift import Daemon, as_command
from servers.sink import Sink

# HAProxy's file names these, and they exist only in the trial's own network.
BALANCER, *HOSTS = "192.0.2.10", "192.0.2.11", "192.0.2.12"
PORT = 10025
POLL_SECONDS = 0.1

_SETTINGS = """
state = "{url}"
workers = 1
release_to = "127.0.0.1:{release}"
"""
_MESSAGE_ID = re.compile(r"\S+ event=message .*?\bid=(\w+)")


class Cluster:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        haproxy = program("haproxy")
        stack.enter_context(private_network(BALANCER))
        self._folder = folder = stack.enter_context(public_folder())
        self.sink = stack.enter_context(Sink())
        self._database = stack.enter_context(postgresql(durable=True))
        self._url, self._settings = self._database.new_database(), folder / "postsift.toml"
        self.releasers = Releasers(stack, self._settings, self.sink.port)
        release = self.releasers.saboteur.port
        self._settings.write_text(_SETTINGS.format(url=self._url, release=release) + HOLDING)
        self._processes, self._daemons = [], []
        for host in HOSTS:
            (folder / host).mkdir()
            flags = f"""--config={self._settings} --smtp={host}:{PORT} --relay={self.sink.address}
                --peers=192.0.2.0/24 --metrics=127.0.0.1:0 --metrics={host}:9785"""
            daemon = stack.enter_context(as_command(folder / host, *flags.split()))
            self._processes.append(daemon.process)
            # The start of the log has the metrics' port. The whole grows too long to read often.
            self._daemons.append(Daemon(partial(str, daemon.log())))
        command = [haproxy, "-f", ROOT / "deploy/haproxy/haproxy.cfg"]
        stack.enter_context(running(command, folder / "haproxy.log", PORT))
        self._lessons = 0

    def _metric(self, name: str, **labels: str) -> list[float]:
        return [daemon.metric(f"postsift_{name}_total", **labels) for daemon in self._daemons]

    def _seconds_until_both_rise(self, before: list[float], name: str, **labels: str) -> float:
        def have_risen() -> bool:
            time.sleep(POLL_SECONDS)
            return all(map(operator.gt, self._metric(name, **labels), before))

        start = time.monotonic()
        wait_for(have_risen, lambda: f"{name} {labels} stays at {before}")
        return time.monotonic() - start

    def seconds_until_both_hold(self) -> float:
        labels = {"frontend": "smtp", "action": "hold"}
        before = self._metric("messages", **labels)
        return self._seconds_until_both_rise(before, "messages", **labels)

    def seconds_until_both_learn(self) -> float:
        """Store a correction, and wait until both daemons have loaded it."""
        self._lessons += 1
        before = self._metric("reloads", result="ok")
        learn(self._settings, self._lessons).check_returncode()
        return self._seconds_until_both_rise(before, "reloads", result="ok")

    def stop_daemons(self) -> None:
        """They write the rest of their history as they stop."""
        for process in self._processes:
            assert process.poll() is None, "a daemon has ended"
            process.terminate()
            assert process.wait() == 0

    def log_lines(self) -> Iterator[str]:
        for host in HOSTS:
            with (self._folder / host / "postsift.log").open() as log:
                yield from log

    def history(self) -> Counter[str]:
        """Compare the history's rows with the daemons' logs, which have a line for each verdict."""
        logged = Counter(found[1] for found in map(_MESSAGE_ID.match, self.log_lines()) if found)
        with self._database.connect(self._url) as db:
            stored = Counter(one for (one,) in db.cursor().stream("SELECT id FROM messages"))
        lost, doubled = (logged - stored).total(), (stored - logged).total()
        return Counter(verdicts=logged.total(), lost=lost, doubled=doubled)

    # The outages. Each returns once the database answers again.

    def kill_the_database(self, seconds: float) -> None:
        self._database.kill()
        time.sleep(seconds)
        self._database.start()

    def restart_the_database(self, seconds: float) -> None:
        """With a fast shutdown, which is what a package's upgrade does."""
        os.kill(self._database.pids()[0], signal.SIGINT)
        time.sleep(seconds)
        self._database.start()

    def freeze_the_database(self, seconds: float) -> None:
        with self._database.frozen():
            time.sleep(seconds)

    def freeze_and_kill_the_database(self, seconds: float) -> None:
        with self._database.frozen():
            time.sleep(seconds)
            self._database.kill()
        self._database.start()


# Each with its shortest length. One freeze outlasts all the waits of a daemon.
OUTAGES = {
    Cluster.kill_the_database: 2,
    Cluster.restart_the_database: 2,
    Cluster.freeze_the_database: 10,
    Cluster.freeze_and_kill_the_database: 2,
}

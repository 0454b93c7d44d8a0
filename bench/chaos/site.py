"""One Postfix with a port for each set-up of deploy/postfix/, and the postsift behind them."""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import filterlib
from bench.chaos.mail import HOLDING, learn, number_in
from bench.chaos.releasing import Releasers
from bench.chaos.saboteur import Saboteur
from servers.base import deployed, free_port, is_listening, public_folder, wait_for
from servers.disks import memory_disk
from servers.postfix import Postfix, postfix
from servers.postsift import COMMAND, Daemon

MODES = ("after-queue", "before-queue", "milter")
NEXT_HOP_SECONDS = 4
FULL_DISK_SECONDS = 1.5
SHIPPED_MODEL = Path(filterlib.__file__).with_name("default.model")

QUICK_RETRIES = """
queue_run_delay = 1s
minimal_backoff_time = 1s
maximal_backoff_time = 2s
default_destination_concurrency_failed_cohort_limit = 1000
smtpd_client_connection_count_limit = 0
"""
_SETTINGS = """
model = "site.model"
state = "state/postsift"
workers = 2
release_to = "127.0.0.1:{release}"
[limits]
copies_bytes = "8 MiB"
next_hop_seconds = {patience}
[[smtp]]
listen = "127.0.0.1:{after-queue}"
relay = "127.0.0.1:{after-queue-hop}"
[[smtp]]
listen = "127.0.0.1:{before-queue}"
relay = "127.0.0.1:{before-queue-hop}"
before_queue = true
pass_client = "xclient"
[[milter]]
listen = "127.0.0.1:{milter}"
"""


def empty_queue(mta: Postfix) -> None:
    """Return once the queue has been empty twice: one look can miss a message on the move."""

    def is_empty() -> bool:
        # Postfix puts a queue file that it finds locked aside for a minute, unless it is flushed.
        mta.run("postqueue", "-f")
        time.sleep(0.5)
        return not mta.queue()

    wait_for(lambda: is_empty() and is_empty(), lambda: str(mta.queue()[:5]))


def deferred_in_queue(mta: Postfix) -> Counter[int]:
    """How often Postfix had to try each message again."""
    numbers, deferrals = {}, Counter()
    pattern = r"(?m)\]: (\w+): (?:from=(<.*?>)|to=.* status=deferred )"
    for queue_id, sender in re.findall(pattern, mta.log()):
        if sender:
            numbers[queue_id] = number_in(sender.encode())
        else:
            deferrals[numbers[queue_id]] += 1
    return deferrals


class Site:
    def __init__(self, stack: contextlib.ExitStack) -> None:
        self.folder = stack.enter_context(public_folder())
        self.ports = {mode: free_port() for mode in MODES}
        self.kills: list[float] = []
        self._lessons = 0
        self._filters = {mode: free_port() for mode in MODES}
        returns = {mode: free_port() for mode in MODES[:2]}
        self.saboteurs = {mode: stack.enter_context(Saboteur(p)) for mode, p in returns.items()}
        self.postfix = stack.enter_context(postfix(QUICK_RETRIES, self._master(returns)))
        for name in ("state", "spool"):
            stack.enter_context(memory_disk(self.folder / name, "128m"))
        hops = {f"{mode}-hop": saboteur.port for mode, saboteur in self.saboteurs.items()}
        self._settings = self.folder / "postsift.toml"
        self.releasers = Releasers(stack, self._settings, returns["after-queue"])
        hops["release"] = self.releasers.saboteur.port
        self._settings.write_text(
            _SETTINGS.format(patience=NEXT_HOP_SECONDS, **self._filters, **hops) + HOLDING
        )
        shutil.copy(SHIPPED_MODEL, self.folder / "site.model")
        self._log = self.folder / "postsift.log"
        self.daemon = Daemon(self._log.read_text)
        self._start()
        stack.callback(self._kill_all)

    def _master(self, returns: dict[str, int]) -> str:
        milter = deployed("postfix/milter.main.cf", {10027: self._filters["milter"]})
        options = re.findall(r"(?m)^(\w+) = (.+)$", milter)
        parts = {
            mode: deployed(f"postfix/{mode}.master.cf", {10025: self._filters[mode], 10026: port})
            for mode, port in returns.items()
        }
        parts["milter"] = "smtp inet n - n - - smtpd\n"
        parts["milter"] += "".join(f"  -o {{ {name} = {value} }}\n" for name, value in options)
        return "".join(
            re.sub(r"(?m)^smtp(?= +inet)", f"127.0.0.1:{self.ports[mode]}", text)
            for mode, text in parts.items()
        )

    def _start(self) -> None:
        wait_for(lambda: not any(map(is_listening, self._filters.values())))
        with self._log.open("ab") as log, self._log.open("rb") as news:
            news.seek(0, os.SEEK_END)
            self._process = subprocess.Popen(
                [*COMMAND, "serve", "--config", self._settings],
                stderr=log,
                env=os.environ | {"TMPDIR": str(self.folder / "spool")},
                start_new_session=True,
            )
            wait_for(lambda: b" event=ready " in news.read() or self._process.poll() is not None)
        self.require_running()

    def require_running(self) -> None:
        assert self._process.poll() is None, f"postsift ended:\n{self.daemon.log()[-2000:]}"

    def _kill_all(self) -> None:
        self.kills.append(time.monotonic())
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self.kills.append(time.monotonic())
        self._process.wait()

    def _replace_model(self, content: bytes) -> None:
        (self.folder / "new.model").write_bytes(content)
        (self.folder / "new.model").replace(self.folder / "site.model")

    @contextlib.contextmanager
    def _full(self, disk: str) -> Iterator[None]:
        filler = self.folder / disk / "filler"
        with filler.open("wb", buffering=0) as file, contextlib.suppress(OSError):
            while file.write(bytes(1 << 20)):
                pass
        yield
        time.sleep(FULL_DISK_SECONDS)
        filler.unlink()

    def _learn(self) -> int:
        self._lessons += 1
        return learn(self._settings, self._lessons).returncode

    # The faults

    def kill_a_worker(self) -> None:
        children = Path(f"/proc/{self._process.pid}/task/{self._process.pid}/children")
        worker = wait_for(lambda: children.read_text().split())[0]
        self.kills.append(time.monotonic())
        os.kill(int(worker), signal.SIGKILL)
        self.kills.append(time.monotonic())

    def kill_the_main_process(self) -> None:
        self._process.kill()
        self._process.wait()
        self._start()

    def kill_every_process(self) -> None:
        self._kill_all()
        self._start()

    def restart(self) -> None:
        self._process.terminate()
        assert self._process.wait() == 0
        self._start()

    def reload(self) -> None:
        self._process.send_signal(signal.SIGHUP)

    def replace_the_model(self) -> None:
        self._replace_model(SHIPPED_MODEL.read_bytes())

    def reload_a_damaged_model(self) -> None:
        self._replace_model(SHIPPED_MODEL.read_bytes()[:100_000])
        self.reload()
        time.sleep(1)
        self.replace_the_model()

    def learn_a_correction(self) -> None:
        assert self._learn() == 0

    def fill_the_state_disk(self) -> None:
        with self._full("state"):
            self._learn()

    def kill_every_process_on_a_full_state_disk(self) -> None:
        with self._full("state"):
            self.kill_every_process()

    def fill_the_spool_disk(self) -> None:
        with self._full("spool"):
            self.reload()


FAULTS = (
    Site.kill_a_worker,
    Site.kill_the_main_process,
    Site.kill_every_process,
    Site.restart,
    Site.reload,
    Site.replace_the_model,
    Site.reload_a_damaged_model,
    Site.learn_a_correction,
    Site.fill_the_state_disk,
    Site.kill_every_process_on_a_full_state_disk,
    Site.fill_the_spool_disk,
)

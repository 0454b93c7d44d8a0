"""Time what people wait for: the commands, and the console's pages, on a small and a large site.

Commands run as processes of their own, and pages come from `postsift serve` by HTTP.
Run it with `make waits`."""

import argparse
import contextlib
import random
import re
import shutil
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from bench import history as synthetic
from bench import mail
from bench.history import print_table, seconds
from filterlib import corpus
from postsift.store import corrections, history, kept
from postsift.store.sql import transaction
from servers.console import Console
from servers.postsift import COMMAND, as_command, load
from servers.sink import Sink

RUNS = 3
RELEASED_AT_ONCE = 50
BUSIEST_USER = "user1@site.example"

Timings = Iterator[tuple[str, float]]


class Size(NamedTuple):
    history_rows: int
    held: int
    corrections: int
    evaluated: int


SIZES = {
    "small": Size(1_000, 200, 20, 100),
    "large": Size(1_000_000, 50_000, corrections.MAX_CORRECTIONS, 10_000),
}


class Site:
    """A folder with a site's settings and its state."""

    def __init__(self, folder: Path, size: Size, relay: str) -> None:
        self.folder, self.size, self.state = folder, size, folder / "state"
        self.settings = f"""state = "{self.state}"
            release_to = "{relay}"
            history_days = 30
            subject_days = 30
            [[spamd]]
            listen = "127.0.0.1:0"
            [[web]]
            listen = "127.0.0.1:0"
            """
        self.config = load(folder, self.settings)
        entries = [*corpus.from_indexes([mail.DEV])]
        random.Random(0).shuffle(entries)
        self.mail = entries
        # The corrections come from one end of each list, and what is timed from the other.
        self.ham, self.spam = ([e.file for e in entries if e.spam == spam] for spam in (0, 1))

    def fill(self) -> None:
        now, size = time.time(), self.size
        with history.DATABASE.opened(self.state) as db:
            for batch in synthetic.batches(size.history_rows, now):
                with transaction(db):
                    history.append(db, batch)
        contents = [Path(file).read_bytes() for file in self.spam[:500]]
        with kept.DATABASE.opened(self.state) as db:
            for batch in synthetic.batches(size.held, now):
                with transaction(db):
                    for verdict, raw in zip(batch, contents, strict=False):
                        rest = len(raw), False, False, kept.Fate.HELD
                        kept.add(db, kept.NewMessage(verdict, kept.Kind.HELD, [raw], *rest))
        # A few more than fit, since some messages are the same.
        each = size.corrections * 11 // 20
        self.run("learn", "--ham", "--as-is", *self.ham[-each:])
        self.run("learn", "--spam", "--as-is", *self.spam[-each:])
        Console(self.config).add_accounts()

    def run(self, *words: str | Path) -> None:
        command = [*COMMAND, *words, "--config", self.folder / "postsift.toml"]
        if (done := subprocess.run(command, capture_output=True, text=True)).returncode:
            raise RuntimeError(f"{words[0]} failed: {done.stderr}")

    def timed(self, *words: str | Path, runs: int = RUNS) -> float:
        return seconds(partial(self.run, *words), runs)

    def held_ids(self, count: int) -> list[str]:
        with kept.DATABASE.opened(self.state) as db:
            return [message.id for message in kept.list_held(db, kept.HeldSearch(), count)]

    @contextlib.contextmanager
    def keeping_corrections(self) -> Iterator[None]:
        file = self.state / corrections.DATABASE.name
        saved = file.read_bytes()
        yield
        file.write_bytes(saved)


def time_commands(site: Site) -> Timings:
    unlearned = iter(site.ham)
    with site.keeping_corrections():

        def learn(count: int, *flags: str) -> None:
            site.run("learn", "--ham", "--as-is", *flags, *islice(unlearned, count))

        yield "`learn`, 1 message", seconds(partial(learn, 1), RUNS)
        yield "`learn --user`, 1 message", seconds(partial(learn, 1, "--user", BUSIEST_USER), RUNS)
        yield "`learn`, 1,000 messages", seconds(partial(learn, 1000))
    yield "`why ID`", site.timed("why", next(history.find(site.state, history.Search())).id)
    yield "`why --to`, 20 verdicts", site.timed("why", "--to", "site.example")
    yield "`summary`", site.timed("summary")
    yield "`quarantine list --most 50`", site.timed("quarantine", "list", "--most", "50")
    yield "`quarantine list`", site.timed("quarantine", "list", runs=1)
    yield "`quarantine list --json`", site.timed("quarantine", "list", "--json", runs=1)
    held = site.held_ids(RUNS)
    yield (
        "`quarantine release`",
        seconds(lambda: site.run("quarantine", "release", held.pop()), RUNS),
    )
    labelled = site.folder / "labelled"
    labelled.mkdir(exist_ok=True)
    lines = [f"{'spam' if e.spam else 'ham'} {e.file}\n" for e in site.mail[: site.size.evaluated]]
    (labelled / "index").write_text("".join(lines))
    yield "`evaluate`", site.timed("evaluate", labelled, "--report", labelled / "report", runs=1)


class Browser:
    """Keeps cookies and follows redirects. A status other than 200 stops the run."""

    def __init__(self, port: int) -> None:
        self._root, self._page = f"http://127.0.0.1:{port}", ""
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor()
        )

    def open(self, path: str, form: bytes | None = None) -> str:
        with self._opener.open(self._root + path, form, timeout=120) as response:
            self._page = response.read().decode()
        if 'class="notice problem' in self._page:
            raise RuntimeError(f"{path} reports a problem")
        return self._page

    def values(self, field: str) -> list[str]:
        """The values that the last page's forms have for this field."""
        return re.findall(rf'name="{field}" value="([^"]+)"', self._page)

    def post(self, path: str, **fields: str | Sequence[str]) -> None:
        fields["form_token"] = self.values("form_token")[0]
        self.open(path, urlencode(fields, doseq=True).encode())


@contextlib.contextmanager
def visiting(site: Site) -> Iterator[Browser]:
    """Start the daemon, and log in without opening the overview."""
    with site.keeping_corrections(), as_command(site.folder, toml=site.settings) as daemon:
        browser = Browser(daemon.address("web"))
        browser.open(Console(site.config).login_path("admin") + "?next=/password")
        yield browser


def time_overview(site: Site) -> Timings:
    for period, hours, delay in ("a day", 24, 0), ("30 days", 720, 0), ("30 days", 720, 10):
        with visiting(site) as browser:
            time.sleep(delay)
            load_page = partial(browser.open, f"/?hours={hours}")
            yield f"Overview of {period}, first, {delay} s after the start", seconds(load_page)
            if not delay:
                yield f"Overview of {period}, again", seconds(load_page, RUNS)


def time_console(site: Site) -> Timings:
    with visiting(site) as browser:
        user = Console(site.config).user_path(BUSIEST_USER)
        held = site.held_ids(RUNS * (RELEASED_AT_ONCE + 1))
        for name, path in {
            "Messages": "/messages",
            "Messages, by a Subject that none has": "/messages?subject=envoy",
            "One held message": f"/messages/{held[0]}",
            "Quarantine": "/quarantine",
            "Quarantine, by a domain": "/quarantine?recipient=site.example",
            "Quarantine, by a text that none has": "/quarantine?text=envoy",
            "A user's own page": user,
            "Lists": "/lists",
            "Accounts": "/accounts",
            "Audit record": "/audit",
            "Corrections": "/corrections",
        }.items():
            yield name, seconds(partial(browser.open, path), RUNS)

        def check() -> None:
            browser.post("/check", text=Path(site.spam[0]).read_text("utf-8", "replace"))

        def release(count: int) -> None:
            ids = [held.pop() for _ in range(count)]
            browser.post("/quarantine/release", ids=ids, next="/quarantine")

        def teach() -> None:
            browser.post(f"/messages/{held[0]}/teach", label="ham", next=f"/messages/{held[0]}")

        def undo() -> None:
            browser.post(
                "/corrections/undo", number=browser.values("number")[0], next="/corrections"
            )

        steps: list[tuple[str, Callable[[], None], int]] = [
            ("Check a message, first", check, 1),
            ("Check a message, again", check, RUNS),
            ("Teach a message", teach, 1),
            ("Release a message", partial(release, 1), RUNS),
            (f"Release {RELEASED_AT_ONCE} messages", partial(release, RELEASED_AT_ONCE), 1),
        ]
        for name, step, runs in steps:
            yield name, seconds(step, runs)
        browser.open("/corrections")
        yield "Undo a correction", seconds(undo, RUNS)


def time_migration(site: Site) -> Timings:
    old = site.folder / "0.1.0"
    synthetic.fill_old(old, 1, site.size.history_rows)
    why = [*COMMAND, "why", "--to", "site.example", "--state", old]
    run = partial(subprocess.run, why, check=True, capture_output=True)
    yield "The first `why` on a history from 0.1.0", seconds(run)
    shutil.rmtree(old)


PARTS = {
    "commands": time_commands,
    "overview": time_overview,
    "console": time_console,
    "migration": time_migration,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append", help="may be repeated")
    parts = parser.parse_args().only or PARTS
    columns = []
    for size in SIZES.values():
        with tempfile.TemporaryDirectory() as folder, Sink() as sink:
            site = Site(Path(folder), size, sink.address)
            site.fill()
            columns.append({name: took for part in parts for name, took in PARTS[part](site)})
    rows = [[name, *(f"{column[name]:.2f} s" for column in columns)] for name in columns[0]]
    print_table(["Wait", *(f"{name.title()} site" for name in SIZES)], rows)


if __name__ == "__main__":
    main()

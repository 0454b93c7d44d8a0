"""Run a private PostgreSQL on loopback, which can be killed, frozen and started again."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
from pathlib import Path

import psycopg

from postsift.store import postgresql as store
from servers.base import free_port, public_folder, unavailable, wait_for

PASSWORD = "s3cret-of-the-tests"


class Server:
    def __init__(self, programs, folder, durable):
        self.port, self.folder = free_port(), folder
        self._programs, self._durable = programs, durable
        self._numbers = itertools.count()
        self._process = None
        # It refuses to run as root.
        self._account = {"user": "postgres", "group": "postgres"} if os.geteuid() == 0 else {}

    def create(self, data):
        self.data = data
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, data.parent) if self._account else ():
            shutil.chown(path, **self._account)
        command = [self._programs / "initdb", "--no-sync", "--encoding=UTF8", "--locale=C", data]
        command += ["-U", "postsift", "--auth=scram-sha-256", "--pwfile", self.folder / "password"]
        subprocess.run(command, check=True, capture_output=True, cwd=self.folder, **self._account)

    def start(self):
        """After a kill, the first tries may fail while the old processes are still exiting."""
        command = [self._programs / "postgres", "-D", self.data, "-k", "", "-h", "127.0.0.1"]
        command += ["-p", str(self.port), *["-F"] * (not self._durable)]

        def is_up():
            if not self._process or self._process.poll() is not None:
                with (self.folder / "log").open("ab") as log:
                    self._process = subprocess.Popen(
                        command, stdout=log, stderr=log, cwd=self.folder, **self._account
                    )
            with contextlib.suppress(psycopg.OperationalError), self.connect():
                return True

        wait_for(is_up, (self.folder / "log").read_text)

    def url(self, database="postgres"):
        return f"postgresql://postsift:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def connect(self, url=None):
        return psycopg.connect(url or self.url(), autocommit=True)

    def new_database(self):
        """Return the URL of an empty database."""
        # Those of earlier tests would otherwise use up the server's connections.
        for sessions in [*store._idle.values()]:
            while sessions:
                sessions.pop().close()
        name = f"site{next(self._numbers)}"
        with self.connect() as db:
            db.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def pids(self):
        main = self._process.pid
        return [main, *map(int, Path(f"/proc/{main}/task/{main}/children").read_text().split())]

    def _signal(self, number, pids):
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def kill(self):
        self._process.send_signal(signal.SIGSTOP)  # so that it starts no more processes
        self._signal(signal.SIGKILL, self.pids())
        self._process.wait()

    @contextlib.contextmanager
    def frozen(self):
        """The kernel still takes connections and queries, but nothing answers."""
        self._process.send_signal(signal.SIGSTOP)
        self._signal(signal.SIGSTOP, pids := self.pids())
        try:
            yield
        finally:
            self._signal(signal.SIGCONT, pids)

    def stop(self):
        if self._process and self._process.poll() is None:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()


@contextlib.contextmanager
def postgresql(disk=None, durable=False):
    """Yield a running `Server`, with its data on `disk` if that is given."""
    initdb = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not initdb:
        unavailable("PostgreSQL is not installed")
    with public_folder() as folder:
        server = Server(initdb.parent, folder, durable)
        server.create((disk or folder) / "data")
        try:
            server.start()
            yield server
        finally:
            server.stop()

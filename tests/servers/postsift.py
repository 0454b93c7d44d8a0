"""Run postsift: in a thread with an obedient model, or as the real command."""

import argparse
import asyncio
import contextlib
import io
import json
import re
import sys
import threading
import urllib.request

import uvloop
from prometheus_client.parser import text_string_to_metric_families

from postsift.cli.commands import serve
from postsift.process.listeners import ListeningSockets
from postsift.process.server import serving
from postsift.protocols.context import WorkerContext
from postsift.scan.served import Served
from postsift.store.site_key import site_key
from postsift.telemetry.log import Log
from servers.base import running, wait_for
from servers.mail import ObedientModel

COMMAND = [sys.executable, "-m", "postsift"]

_PAIR = re.compile(r'(\w+)=(?:"((?:[^"\\]|\\.)*)"|(\S+))')
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http_get(port, path):
    with _DIRECT.open(f"http://127.0.0.1:{port}{path}", timeout=60) as response:
        return response.read().decode()


def load(folder, toml="", flags=()):
    """The settings that `postsift serve` would start with."""
    path = folder / "postsift.toml"
    path.write_bytes(toml if isinstance(toml, bytes) else toml.encode())
    parser = argparse.ArgumentParser()
    serve.add_arguments(parser)
    return serve.read_settings(parser.parse_args(["--config", str(path), *map(str, flags)]))


def _fields(line):
    if line.startswith("{"):
        return json.loads(line)
    return {key: quoted or bare for key, quoted, bare in _PAIR.findall(line)}


class Daemon:
    """A running postsift, seen through its log and its metrics."""

    def __init__(self, read_log):
        self.log = read_log

    def events(self, event):
        lines = self.log().split("\n")[:-1]
        return [fields for fields in map(_fields, lines) if fields.get("event") == event]

    def workers(self):
        """The pid of each worker that is serving."""
        pids = {e["worker"]: int(e["pid"]) for e in self.events("worker_started")}
        return list(pids.values())

    def logged(self, event="message", count=1):
        """Wait for the `count`th such event and return it."""
        return wait_for(lambda: self.events(event)[count - 1 :], self.log)[0]

    def address(self, frontend):
        """The port, or the socket's path."""
        spelled = next(e["address"] for e in self.events("listening") if e["frontend"] == frontend)
        return spelled[5:] if spelled.startswith("unix:") else int(spelled.rpartition(":")[2])

    def metric(self, name, /, **labels):
        families = text_string_to_metric_families(http_get(self.address("metrics"), "/metrics"))
        samples = [sample for family in families for sample in family.samples]
        return next(s.value for s in samples if s.name == name and s.labels == labels)


@contextlib.contextmanager
def in_thread(settings, model=None):
    """The daemon's `stop` does what SIGTERM does."""
    stream = io.StringIO()
    key = site_key(settings.state) if settings.has_quarantine else b""
    context = WorkerContext(settings, Served(model or ObedientModel(), (), key), Log(stream))
    daemon = Daemon(stream.getvalue)
    stop = threading.Event()
    daemon.stop = stop.set
    unhandled = []

    async def main(sockets):
        asyncio.get_running_loop().set_exception_handler(lambda _, what: unhandled.append(what))
        async with serving(context, sockets):
            context.log("ready")
            await asyncio.to_thread(stop.wait)

    with contextlib.ExitStack() as stack:
        listening = stack.enter_context(contextlib.closing(ListeningSockets([])))
        with listening.changing(settings.listeners):
            pass
        for one in listening.open:
            one.announce(context.log)
        thread = threading.Thread(target=lambda: uvloop.run(main(listening.sockets)), daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(stop.set)
        wait_for(lambda: daemon.events("ready") or not thread.is_alive())
        yield daemon
    assert not unhandled


def patched(code):
    """The command, with some Python run first."""
    main = "import sys\nfrom postsift.cli import main\nsys.exit(main())"
    return [sys.executable, "-c", f"{code}\n{main}"]


@contextlib.contextmanager
def as_command(folder, *flags, toml=None, command=COMMAND, **options):
    """`postsift serve`, with the shipped model."""
    output = folder / "postsift.log"
    output.write_text("")
    if toml is not None:
        (folder / "postsift.toml").write_text(toml)
        flags = ("--config", folder / "postsift.toml", *flags)
    with running([*command, "serve", *map(str, flags)], output, **options) as process:
        daemon = Daemon(output.read_text)
        daemon.process = process
        wait_for(lambda: daemon.events("ready") or process.poll() is not None, daemon.log)
        assert process.poll() is None, daemon.log()
        yield daemon

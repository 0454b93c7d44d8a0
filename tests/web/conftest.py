import os

import pytest
from jinja2 import MemcachedBytecodeCache

from postsift.state import parse_url
from postsift.store import history, kept
from postsift.store.copying import copy_database
from servers.base import free_port
from servers.console import Console, fill, settings
from servers.postsift import load
from servers.sink import Sink


@pytest.fixture(autouse=True)
def quick_and_private(monkeypatch, shipped):
    monkeypatch.setattr("postsift.web.jobs.passwords.METHOD", "scrypt:256:8:1")
    monkeypatch.setattr("postsift.web.installation.Installation.model", lambda _: shipped)
    monkeypatch.setattr("postsift.web.server.POLL_SECONDS", 0.01)
    for name in [name for name in os.environ if name.startswith("POSTSIFT_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def trap_port():
    return free_port()


@pytest.fixture(scope="session")
def filled(tmp_path_factory, shipped, trap_port):
    folder = tmp_path_factory.mktemp("filled")
    return folder / "state", fill(folder, shipped, f"http://127.0.0.1:{trap_port}")


@pytest.fixture
def ids(filled):
    return filled[1]


@pytest.fixture
def sink(stack):
    return stack.enter_context(Sink())


@pytest.fixture(scope="session")
def templates():
    """Compiling the templates takes longer than most tests, so all consoles share the result."""

    class Store(dict):
        set = dict.__setitem__

    return MemcachedBytecodeCache(Store())


@pytest.fixture
def start(tmp_path, filled, sink, templates):
    """Make a console on a copy of the sample mail. With `is_new=False`, join an earlier one."""

    def make(state=tmp_path / "state", is_new=True, has_mail=True, relay=sink.address, **more):
        for database in [history.DATABASE, kept.DATABASE] * (is_new and has_mail):
            copy_database(database, filled[0], parse_url(str(state)) or tmp_path / "state")
        console = Console(load(tmp_path, settings(state, relay, **more)))
        console.app.jinja_env.bytecode_cache = templates
        if is_new:
            console.add_accounts()
        return console

    return make


@pytest.fixture
def console(start):
    return start(top='web_url = "http://localhost"\ndigest_hours = 0')


@pytest.fixture
def any_console(start, state_setting):
    """On SQLite, and then on PostgreSQL."""
    return start(state_setting)

"""Several daemons share one PostgreSQL, and mail flows whatever becomes of it."""

import contextlib
import json
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from lessons import campaign
from postsift.cli import main
from postsift.state import parse_url
from postsift.store import history, list_entries
from postsift.store.backup import DATABASES
from postsift.store.errors import UnavailableError
from servers.base import ROOT, free_port, public_folder, wait_for
from servers.client import send
from servers.disks import filled, memory_disk
from servers.mail import HAM, SPAM, message
from servers.postgresql import PASSWORD, postgresql
from servers.postsift import as_command
from servers.sink import Sink

MISSED = campaign(1)


@pytest.fixture
def run(capsys):
    def run(state, *args):
        return main([*map(str, args), "--state", str(state)]), *capsys.readouterr()

    return run


@pytest.fixture
def sink(stack):
    return stack.enter_context(Sink())


@pytest.fixture
def start(stack, tmp_path_factory, sink):
    def start(url):
        flags = ["--smtp=127.0.0.1:0", "--metrics=127.0.0.1:0", "--workers=1", "--hold-at=500"]
        flags += [f"--relay={sink.address}", f"--release-to={sink.address}", f"--state={url}"]
        return stack.enter_context(as_command(tmp_path_factory.mktemp("daemon"), *flags))

    return start


def action(daemon, raw):
    count = len(daemon.events("message"))
    send(daemon.address("smtp"), raw + b"\r\n")
    return daemon.logged(count=count + 1)["action"]


def teach(run, state, folder, raw=MISSED):
    (folder / "spam.eml").write_bytes(raw)
    assert run(state, "learn", "--spam", folder / "spam.eml")[0] == 0


def remembered(url):
    return sorted(verdict.id for verdict in history.find(parse_url(url), history.Search()))


def logged(*daemons):
    return sorted(line["id"] for daemon in daemons for line in daemon.events("message"))


def test_two_daemons_are_one_filter(database_server, start, run, tmp_path, sink):
    url = database_server.new_database()
    with ThreadPoolExecutor() as pool:
        daemons = [*pool.map(start, [url, url])]
    assert [action(daemon, MISSED) for daemon in daemons] == ["accept"] * 2
    teach(run, url, tmp_path)
    list_entries.put(parse_url(url), "pest.example", False, "", "root")
    for daemon in daemons:
        wait_for(lambda daemon=daemon: action(daemon, MISSED) == "tag")
        wait_for(lambda daemon=daemon: action(daemon, message(sender="a@pest.example")) == "tag")
        assert action(daemon, SPAM) == "hold"
    held = [
        json.loads(line)["id"] for line in run(url, "quarantine", "list", "--json")[1].splitlines()
    ]
    # What one host held and a third released passes the other.
    release_to = f"--release-to=127.0.0.1:{daemons[1].address('smtp')}"
    assert run(url, "quarantine", "release", held[0], release_to)[0] == 0
    wait_for(lambda: daemons[1].events("message")[-1]["reason"] == "released")
    wait_for(lambda: remembered(url) == logged(*daemons))
    assert not any(daemon.events("error") for daemon in daemons)


def test_processes_that_start_together_migrate_once(database_server):
    state = parse_url(database_server.new_database())
    with ThreadPoolExecutor(12) as pool:
        opened = pool.map(lambda database: database.connect(state, 30), [*DATABASES] * 4)
        versions = [(db.version(), db.close())[0] for db in opened]
    assert versions == [database.version for database in DATABASES] * 4


@contextlib.contextmanager
def killed(server, disk):
    server.kill()
    yield
    server.start()


@contextlib.contextmanager
def full(server, disk):
    with filled(disk):
        yield
    server.start()  # It stops if it cannot write its own log.


@pytest.mark.parametrize("fault", [killed, lambda server, _: server.frozen(), full])
def test_mail_flows_through_an_outage_and_all_recovers(stack, start, run, tmp_path_factory, fault):
    folder = stack.enter_context(public_folder())
    disk = stack.enter_context(memory_disk(folder / "disk", "200m"))
    server = stack.enter_context(postgresql(disk))
    teach(run, url := server.url(), folder)
    daemon = start(url)
    assert action(daemon, SPAM) == "hold"
    with fault(server, disk):
        assert (
            action(daemon, SPAM + random.randbytes(100_000).hex().encode() + b"\r\n") == "tempfail"
        )
        assert [action(daemon, raw) for raw in [HAM, MISSED] * 20] == ["accept", "tag"] * 20
        wait_for(lambda: daemon.metric("postsift_errors_total", frontend="none", kind="state"))
    wait_for(lambda: action(daemon, SPAM) == "hold")
    wait_for(lambda: remembered(url) == logged(daemon))
    teach(run, url, folder, campaign(2))
    wait_for(lambda: action(daemon, campaign(2)) == "tag")
    assert PASSWORD not in daemon.log()
    assert not daemon.events("worker_lost")


def test_a_lock_that_lasts_leaves_no_connection_waiting(database_server):
    history.DATABASE.connect(state := parse_url(url := database_server.new_database()), 5).close()
    with database_server.connect(url) as other, other.transaction():
        other.execute("LOCK TABLE postsift_versions")
        with pytest.raises(UnavailableError):
            history.DATABASE.connect(state, 0)
        assert other.execute("SELECT count(*) FROM pg_locks WHERE NOT granted").fetchone() == (0,)


def test_a_daemon_starts_without_its_database(stack, start, run, tmp_path):
    server = stack.enter_context(postgresql())
    teach(run, server.url(), tmp_path)
    server.kill()
    daemon = start(server.url())
    assert action(daemon, MISSED) == "accept"
    server.start()
    wait_for(lambda: action(daemon, MISSED) == "tag")


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://postsift:hunter2@{host}/postgres", "password authentication failed"),
        ("POSTGRES://postsift@{host}/postgres?password=hunter2", "password authentication failed"),
        ("postgresql://postsift:hunter2@127.0.0.1:{closed}/postgres", "Connection refused"),
        ("postgresql://postsift:hunter2%zz@{host}/postgres", "written as %25"),
        ("postgresql://postsift:hunter2@{host}/postgres?nosuch=1", "unknown parameter"),
        ("postgresql://postsift:a@hunter2@{host}/postgres", "write @ as %40"),
        ("postgresql://postsift:hunter2/a@{host}/postgres", "write @ as %40"),
        ("mysql://postsift:hunter2@{host}/postgres", "expected a folder, or postgresql"),
        ('"postgresql://postsift:hunter2@{host}/postgres"', "expected a folder, or postgresql"),
        ("postgresql//postsift:hunter2@{host}/postgres", "expected a folder, or postgresql"),
        ("postgresql://postsift@{host}/postgres&password=hunter2", "expected a folder, or"),
        ("host=127.0.0.1 password=hunter2", "expected a folder, or postgresql"),
    ],
)
def test_errors_name_the_cause_and_never_the_password(database_server, run, url, cause):
    url = url.format(host=f"127.0.0.1:{database_server.port}", closed=free_port())
    for command in ["why", "--since=1h"], ["doctor", "--spamd=127.0.0.1:0"]:
        status, *texts = run(url, *command)
        said = " ".join("".join(texts).split())
        assert (bool(status), cause in said, "hunter2" in said) == (True, True, False)


def test_without_the_driver_the_error_says_what_to_install():
    code = (
        "import sys; sys.modules['psycopg'] = None; from postsift.cli import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", code, "serve", "--state=postgresql:///postsift"]
    assert "[postgresql]" in subprocess.run(command, capture_output=True, text=True).stderr


def contents(state):
    """Every row of every table."""
    found = {}
    for database in DATABASES:
        with (
            database.opened(state) as db,
            contextlib.closing(database.blank(database.version)) as blank,
        ):
            for table, columns in blank.tables().items():
                rows = db.execute(f"""SELECT "{'", "'.join(columns)}" FROM {table}""").fetchall()
                found[table] = sorted(map(repr, rows))
    return found


def test_a_released_site_moves_to_postgresql_and_back_whole(database_server, run, tmp_path, sink):
    folder = shutil.copytree(ROOT / "tests/released/0.1.0/state", tmp_path / "state")
    flags = "--smtp=127.0.0.1:0", f"--relay={sink.address}", "--hold-at=500", "--workers=1"
    long_enough = "history_days = 3650\nreply_days = 3650"
    with as_command(tmp_path, *flags, f"--state={folder}", toml=long_enough) as daemon:
        assert action(daemon, SPAM + b"\0\xff\r\n") == "hold"
    url, archive = database_server.new_database(), tmp_path / "backup"
    for source, target in (folder, url), (url, tmp_path / "back"):
        assert run(source, "backup", archive)[0] == 0
        assert run(target, "restore", archive)[0] == 0
    before = contents(folder)
    assert all(before[table] for table in ("journal", "messages", "traces", "kept_chunks"))
    assert contents(parse_url(url)) == before == contents(tmp_path / "back")
    assert "--yes" in run(url, "restore", archive)[2]
    teach(run, url, tmp_path, campaign(7))
    assert run(url, "corrections", "rollback", "--last=1")[1] == "undid 1\n"
    assert contents(parse_url(url))["journal"] == before["journal"]

"""`backup`, `restore`, and the repair of a damaged database."""

import io
import os
import sqlite3
import subprocess
import zipfile
from contextlib import closing

import pytest

from lessons import WORK, campaign
from servers.base import wait_for
from servers.postsift import COMMAND, as_command
from servers.spamd import exchange, request


@pytest.fixture
def saved(site):
    site.learn("spam", campaign(1), "--user", "bob")
    site.say("backup", site.folder / "saved")
    return site.folder / "saved"


def test_a_backup_is_private_even_over_a_public_file(site, saved):
    saved.chmod(0o644)
    mask = os.umask(0)
    try:
        site.say("backup", saved)
    finally:
        os.umask(mask)
    assert saved.stat().st_mode & 0o777 == 0o600


def test_a_running_daemon_is_backed_up_and_restored(any_site):
    def check(raw):
        return exchange(daemon.address("spamd"), request("CHECK", raw))

    def verdicts():
        return any_site.run("why", "--json", "--since", "1h")[1].count("\n")

    any_site.learn("spam", campaign(1))
    with as_command(any_site.folder, "--spamd", "127.0.0.1:0", "--state", any_site.state) as daemon:
        assert b"True" in check(campaign(1))
        wait_for(verdicts)
        archive = subprocess.check_output([*COMMAND, "backup", "--state", any_site.state, "-"])
        check(WORK)
        wait_for(lambda: verdicts() == 2)
        any_site.say("corrections", "reset", "--yes")
        daemon.logged("reloaded")
        restore = [*COMMAND, "restore", "--yes", "--state", any_site.state, "-"]
        subprocess.run(restore, input=archive, check=True)
        assert verdicts() == 1
        daemon.logged("reloaded", 2)
        assert b"True" in check(campaign(1))
        wait_for(lambda: verdicts() == 2)


def test_restoring_asks_before_it_replaces_anything(site, saved):
    site.learn("ham", WORK, "--user", "carol")
    assert "--yes" in site.run("restore", saved)[2]
    assert len(site.stored()) == 2
    site.state = site.folder / "new"
    site.say("restore", saved)
    assert site.stored() == [("bob", "spam")]
    assert [path.stat().st_mode & 0o777 for path in site.state.iterdir()] == [0o600]


def archive_of(name, content):
    with zipfile.ZipFile(data := io.BytesIO(), "w") as archive:
        archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda whole: whole[:-30], "not a whole postsift backup"),
        (lambda whole: whole[:99] + bytes(9) + whole[108:], "not a whole postsift backup"),
        (lambda _: archive_of("../elsewhere.db", "x"), "not a backup"),
        (lambda _: archive_of("corrections.db", "junk" * 1000), "the backup's corrections.db"),
    ],
)
def test_a_bad_backup_changes_nothing(site, saved, spoil, cause):
    before = site.on_disk()
    assert cause in site.run("restore", "--yes", site.file(spoil(saved.read_bytes())))[2]
    assert site.on_disk() == before


def overwrite_header(path):
    path.write_bytes(b"junk" * 1000)


def overwrite_a_page(path):
    data = path.read_bytes()
    path.write_bytes(data[:4096] + b"\xff" * 4096 + data[8192:])


def drop_the_table(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("DROP TABLE journal")


@pytest.mark.parametrize("damage", [overwrite_header, overwrite_a_page, drop_the_table])
def test_a_damaged_database_is_named_and_can_be_restored_or_reset(site, saved, damage):
    whole = saved.read_bytes()
    damage(site.state / "corrections.db")
    assert site.run("backup", saved)[0] == 2
    assert saved.read_bytes() == whole
    status, out, _ = site.run("doctor", "--spamd", "127.0.0.1:0")
    assert (status, "corrections reset" in out) == (1, True)
    site.say("restore", "--yes", saved)
    assert site.stored() == [("bob", "spam")]
    damage(site.state / "corrections.db")
    site.say("corrections", "reset", "--yes")
    assert site.learn("spam", WORK) == "learned 1 as spam"
    assert "corrections.db is sound" in site.say("doctor", "--spamd", "127.0.0.1:0")


def test_reset_leaves_a_newer_database_alone(site, saved):
    with closing(sqlite3.connect(site.state / "corrections.db")) as db:
        db.execute("PRAGMA user_version = 99")
    before = site.on_disk()
    assert "upgrade postsift" in site.run("corrections", "reset", "--yes")[2]
    assert site.on_disk() == before


def test_a_damaged_history_does_not_keep_the_corrections_from_being_saved(site, saved):
    overwrite_header(site.state / "history.db")
    status, out, errors = site.run("backup", saved)
    assert (status, "saved corrections.db" in out, "history.db" in errors) == (2, True, True)

"""Models and databases that a released version wrote still open whole, with their scores."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import filterlib
from filterlib.features import RECIPES, recipe_named, structure
from filterlib.features.default import DefaultRecipe
from filterlib.features.recipe import FRAME_BIT, Features, keys_of
from postsift.cli import main
from postsift.store import corrections, history
from servers.postsift import COMMAND

RELEASE = Path(__file__).parent / "0.1.0"
EXPECTED = json.loads((RELEASE / "expected.json").read_text("utf-8"))


@pytest.fixture
def state(tmp_path):
    return shutil.copytree(RELEASE / "state", tmp_path / "state")


@pytest.fixture
def records(capsys):
    def run(*args):
        assert main([*map(str, args)]) == 0
        return [json.loads(line) for line in capsys.readouterr().out.splitlines()]

    return run


def scores(records, *flags):
    found = records("check", "--json", RELEASE / "mail", *flags)
    return {Path(record["path"]).name: record["score"] for record in found}


def without(record, *keys):
    return {key: value for key, value in record.items() if key not in keys}


@pytest.mark.parametrize("name", ["default.model", "paper.model", "published.model"])
def test_a_model_gives_its_scores(records, name):
    found = scores(records, "--model", RELEASE / name)
    assert found == pytest.approx(EXPECTED["scores"][name], abs=0.001)


def test_corrections_and_sent_mail_give_their_scores(records, state):
    (settings := state.with_name("as-released.toml")).write_text("policy.points.REPLY = -3")
    flags = "--model", RELEASE / "default.model", "--state", state, "--config", settings
    assert scores(records, *flags) == pytest.approx(EXPECTED["scores"]["state"], abs=0.001)


def test_every_correction_is_there(records, state):
    found = records("corrections", "export", "--state", state)
    for new, old in zip(found, EXPECTED["corrections"], strict=True):
        # Times are shown in the local zone.
        assert new.items() >= without(old, "time", "message").items()
        assert new["message"].items() >= old["message"].items()


def test_replaced_corrections_can_still_be_brought_back(records, state, capsys):
    assert main(["corrections", "rollback", "--last", "4", "--state", str(state)]) == 0
    capsys.readouterr()
    last = records("corrections", "export", "--state", state)[-1]
    assert (last["number"], last["user"], last["label"]) == (4, "bob@example.org", "spam")


def test_every_verdict_is_there(records, state):
    found = records("why", "--json", "--since", "2000-01-01", "--state", state)
    for new, old in zip(found, EXPECTED["history"], strict=True):
        assert new.items() >= without(old, "rule").items()  # the rule is worded when it is shown


@pytest.mark.parametrize("recipe", RECIPES)
def test_every_released_term_keeps_its_key(recipe):
    released = np.load(RELEASE / "keys.npz")
    for path in (RELEASE / "mail").iterdir():
        keys = recipe_named(recipe).extract(filterlib.read(path.read_bytes())).keys
        assert set(released[f"{recipe} {path.name}"].tolist()) <= set(keys.tolist()), path.name


def test_a_model_keeps_its_scores_when_features_are_added(records, monkeypatch):
    extract = DefaultRecipe.extract

    def extract_more(recipe, message):
        keys, measures, opening, bounds = extract(recipe, message)
        new = keys_of(["a new term"]) | np.uint64(FRAME_BIT)  # The frame's keys come first.
        keys, bounds = np.append(new, keys), [end + 1 for end in bounds]
        return Features(keys, [*measures, 7.0], opening + 1, bounds)

    monkeypatch.setattr(DefaultRecipe, "extract", extract_more)
    monkeypatch.setattr(DefaultRecipe, "newest_version", DefaultRecipe.newest_version + 1)
    monkeypatch.setattr(structure, "NAMES", (*structure.NAMES, "a new measure"))
    found = scores(records, "--model", RELEASE / "default.model")
    assert found == pytest.approx(EXPECTED["scores"]["default.model"], abs=0.001)


# With the smallest cache, SQLite writes to the file before the transaction ends.
KILLED_IN_A_MIGRATION = """
import os, sys
from pathlib import Path
from postsift.store.backup import DATABASES
database = next(one for one in DATABASES if one.name == sys.argv[2])
*earlier, last = database.migrations
steps = ("PRAGMA cache_size = 1", *last[: int(sys.argv[3])], lambda db: os.kill(os.getpid(), 9))
database._replace(migrations=(*earlier, steps)).connect(Path(sys.argv[1]), 1)
"""


@pytest.mark.parametrize("database", [corrections.DATABASE, history.DATABASE], ids=lambda d: d.name)
@pytest.mark.parametrize("steps", [1, 3, 99])
def test_a_migration_that_is_killed_loses_nothing(records, state, database, steps):
    command = [sys.executable, "-c", KILLED_IN_A_MIGRATION, state, database.name, str(steps)]
    assert subprocess.run(command).returncode == -9
    with database.opened(state, migrate=False) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,)
    test_every_correction_is_there(records, state)
    test_every_verdict_is_there(records, state)


def test_processes_that_start_together_migrate_once(state):
    command = [*COMMAND, "why", "--json", "--since", "2000-01-01", "--state", state]
    processes = [subprocess.Popen(command, stdout=subprocess.PIPE) for _ in range(4)]
    counts = [process.communicate()[0].count(b"\n") for process in processes]
    assert counts == [len(EXPECTED["history"])] * 4


@pytest.mark.parametrize(
    ("search", "count"),
    [("4f2a61c0", 1), ("42", 2), ("--from=denied.example", 1), ("--to=carol@例子.example", 3)],
)
def test_migrated_verdicts_are_indexed(records, state, search, count):
    assert len(records("why", "--json", search, "--state", state)) == count


def test_a_copy_of_the_corrections_is_a_backup(records, tmp_path, capsys):
    state = tmp_path / "new"
    assert main(["restore", str(RELEASE / "state/corrections.db"), "--state", str(state)]) == 0
    capsys.readouterr()
    test_every_correction_is_there(records, state)


def test_a_user_can_withdraw_what_she_said_before_the_upgrade(state, capsys):
    mail = str(RELEASE / "mail/ham-en-order.eml")
    main(["learn", "--forget", mail, "--user", "carol@example.org", "--state", str(state)])
    assert capsys.readouterr().out == "forgot 1\n"

"""The weights that a daemon keeps between starts."""

import dataclasses

import pytest

import filterlib
from lessons import campaign, newsletter
from postsift.policy import Policy, Thresholds
from postsift.store import corrections, fit_cache


@pytest.fixture
def fits(monkeypatch):
    """One entry for each fit that is made."""
    made, adapt = [], filterlib.adapt
    monkeypatch.setattr(filterlib, "adapt", lambda *args: made.append(1) or adapt(*args))
    return made


@pytest.fixture
def kept(site, shipped):
    """The model as a daemon has fitted it."""
    site.learn("spam", campaign(1))
    site.learn("ham", newsletter("tent", 10), "--user", "bob")
    return corrections.adapted(shipped, site.state, Policy(), keep_fit=True)


def scores(model):
    return [model.classify(raw, ["bob"]) for raw in (campaign(1), newsletter("stove", 20))]


def test_kept_weights_give_the_same_scores_without_a_fit(site, shipped, kept, fits):
    assert scores(corrections.adapted(shipped, site.state, Policy())) == scores(kept)
    assert scores(kept) != scores(shipped) and not fits
    assert (site.state / fit_cache.NAME).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("change", ["correction", "model", "threshold", "code"])
def test_any_change_is_fitted_afresh(site, shipped, kept, fits, monkeypatch, change):
    model, policy = shipped, Policy()
    if change == "correction":
        site.learn("forget", campaign(1))
    elif change == "model":
        model = dataclasses.replace(shipped, id="another")
    elif change == "threshold":
        policy = Policy(thresholds=Thresholds(tag_at=7))
    else:
        monkeypatch.setattr(fit_cache, "_code_digest", lambda: b"upgraded")
    corrections.adapted(model, site.state, policy)
    assert len(fits) == 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[:-30], lambda data: data[:1000] + bytes(8) + data[1008:]]
)
def test_a_damaged_file_is_replaced(site, shipped, kept, fits, damage):
    file = site.state / fit_cache.NAME
    file.write_bytes(damage(file.read_bytes()))
    for _ in range(2):
        assert scores(corrections.adapted(shipped, site.state, Policy(), True)) == scores(kept)
    assert len(fits) == 1


def test_a_file_that_cannot_be_written_costs_only_the_fit(site, shipped, kept):
    (file := site.state / fit_cache.NAME).unlink()
    file.mkdir()
    assert scores(corrections.adapted(shipped, site.state, Policy(), True)) == scores(kept)


def test_purging_a_user_deletes_the_file_and_commands_do_not_write_it(site, kept):
    site.say("corrections", "purge", "--user", "bob")
    site.check(campaign(1))
    assert not (site.state / fit_cache.NAME).exists()


def test_restoring_a_backup_deletes_the_file(site, shipped):
    site.learn("spam", campaign(1))
    site.say("backup", site.folder / "backup.zip")
    site.learn("ham", newsletter("tent", 10), "--user", "bob")
    corrections.adapted(shipped, site.state, Policy(), keep_fit=True)
    site.say("restore", site.folder / "backup.zip", "--yes")
    assert len(site.stored()) == 1
    assert not (site.state / fit_cache.NAME).exists()


def test_a_user_who_is_purged_during_a_fit_is_not_kept(site, shipped, monkeypatch):
    site.learn("ham", campaign(1), "--user", "bob")
    adapt = filterlib.adapt
    monkeypatch.setattr(
        filterlib, "adapt", lambda *args: corrections.purge(site.state, "bob") and adapt(*args)
    )
    assert corrections.adapted(shipped, site.state, Policy(), keep_fit=True).site.has_user("bob")
    assert not (site.state / fit_cache.NAME).exists()


def test_a_new_list_of_public_suffixes_is_fitted_afresh(site, shipped, kept, fits, monkeypatch):
    """The list decides which organisation a reported message came from."""
    monkeypatch.setattr("publicsuffixlist.PSLFILE", str(site.file(b"com\n", "suffixes.dat")))
    monkeypatch.setattr(fit_cache, "_code_digest", fit_cache._code_digest.__wrapped__)
    corrections.adapted(shipped, site.state, Policy())
    assert len(fits) == 1

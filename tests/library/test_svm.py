"""Fitting a working set of rows gives the SVM of all the rows."""

import numpy as np
import pytest
from scipy import sparse

from filterlib.training import svm
from filterlib.training.settings import SETTINGS


@pytest.mark.parametrize(("noise", "spam_from"), [(0.02, 0), (0.5, 0), (0.02, 2)])
def test_chunking_gives_the_same_scores(noise, spam_from, monkeypatch):
    chance = np.random.default_rng(0)
    matrix = sparse.csr_array(chance.normal(size=(3000, 30)) * (chance.random((3000, 30)) < 0.3))
    spam = matrix @ chance.normal(size=30) / 3 + chance.normal(0, noise, 3000) > spam_from
    matrix, asked = matrix / 3, []

    def vectors(rows):
        asked.append(len(rows))
        return matrix[rows]

    problem = np.diff(matrix.indptr), spam, chance.uniform(0.1, 2, 3000), SETTINGS["default"]
    whole = svm.fit(vectors, *problem)[0].decision_function(matrix)
    assert asked == [3000]

    asked.clear()
    monkeypatch.setattr(svm, "MAX_ENTRIES_AT_ONCE", 1000)
    monkeypatch.setattr(svm, "BATCH_ROWS", 100)
    assert svm.fit(vectors, *problem)[0].decision_function(matrix) == pytest.approx(whole, abs=0.1)
    assert max(asked) < 3000
    wrong_guesses = chance.normal(2, 1, 3000)
    guided, _ = svm.fit(vectors, *problem, wrong_guesses)
    assert guided.decision_function(matrix) == pytest.approx(whole, abs=0.1)


def test_the_papers_loss_gives_the_same_scores_on_a_large_corpus(monkeypatch):
    """Each row has 6 terms of its class and 34 of any. A few rows have the wrong label."""
    chance = np.random.default_rng(0)
    spam, columns = chance.random(3000) < 0.5, chance.integers(0, 1000, (3000, 40))
    columns[:, :6] = chance.integers(0, 60, (3000, 6)) + 60 * spam[:, None]
    matrix = np.zeros((3000, 1000))
    np.put_along_axis(matrix, columns, 40**-0.5, axis=1)
    spam ^= chance.random(3000) < 0.03
    problem = matrix.__getitem__, np.full(3000, 40), spam, np.ones(3000), SETTINGS["paper"]
    whole = svm.fit(*problem)[0].decision_function(matrix)
    monkeypatch.setattr(svm, "MAX_ENTRIES_AT_ONCE", 1000)
    assert svm.fit(*problem)[0].decision_function(matrix) == pytest.approx(whole, abs=0.1)


def test_a_working_set_that_does_not_settle_is_not_used(monkeypatch):
    chance = np.random.default_rng(0)
    matrix, spam = sparse.csr_array(chance.normal(size=(400, 30)) / 5), chance.random(400) < 0.5
    problem = matrix.__getitem__, np.diff(matrix.indptr), spam, np.ones(400), SETTINGS["default"]
    whole = svm.fit(*problem)[0].coef_
    monkeypatch.setattr(svm, "MAX_ENTRIES_AT_ONCE", 1000)
    monkeypatch.setattr(svm, "MAX_ROUNDS", 1)
    assert svm.fit(*problem)[0].coef_ == pytest.approx(whole)

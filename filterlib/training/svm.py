"""Fit scikit-learn's linear SVM to more rows than it could hold in memory at once.

Only the support vectors, the rows with a margin under 1, bear on the result. So the SVM is fitted
to a working set of rows, which is then chosen again by their margins, until no row outside it is a
support vector. This is known as chunking, and gives the same SVM as fitting all the rows would."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import LinearSVC

from filterlib.features.recipe import Floats, Indices
from filterlib.training.dataset import Flags
from filterlib.training.settings import Settings
from filterlib.training.vectorizer import BATCH_ROWS

TOLERANCE = 0.05  # Of margins.
# `LinearSVC` takes 28 bytes for each entry of its matrix. Up to this many are fitted in one go.
MAX_ENTRIES_AT_ONCE = 10_000_000
# The working set has this share of all entries, or this many times those of its support vectors.
WORKING_SHARE, MIN_GROWTH = 0.3, 1.2
MAX_ROUNDS = 15  # If the working set has not settled by then, all rows are fitted.

# Makes the matrix of these rows.
Vectors = Callable[[Indices], Any]


def fit(
    vectors: Vectors,
    sizes: Indices,
    spam: Flags,
    weights: Floats,
    settings: Settings,
    guesses: Floats | None = None,
) -> tuple[Any, Floats | None]:
    """Return a `LinearSVC`, and each row's margin if that was needed.

    `sizes` is about how many entries each row has. `guesses` of the margins only save time."""
    svm = LinearSVC(C=settings.cost, loss=settings.loss, dual=True, tol=TOLERANCE, random_state=0)
    # With the plain hinge loss, many support vectors have a margin of just 1. They cannot be told
    # from the other rows within `TOLERANCE`, so the working set would never settle.
    if sizes.sum() > MAX_ENTRIES_AT_ONCE and settings.loss != "hinge":
        working = (
            _sample(spam) if guesses is None else _next_working_set(guesses < 1, guesses, sizes)
        )
        for _ in range(MAX_ROUNDS):
            _fit_rows(svm, vectors(np.flatnonzero(working)), spam[working], weights[working])
            margins = _scores(svm, vectors, len(spam)) * np.where(spam, 1, -1)
            if (margins[~working] >= 1 - TOLERANCE / 2).all():
                return svm, margins
            working = _next_working_set(working, margins, sizes)
    _fit_rows(svm, vectors(np.arange(len(spam))), spam, weights)
    return svm, None


def _fit_rows(svm: Any, matrix: Any, spam: Flags, weights: Floats) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # Calibration measures the result.
        svm.fit(matrix, spam, weights)


def _sample(spam: Flags) -> Flags:
    chosen = np.zeros(len(spam), bool)
    for label in spam, ~spam:
        chosen[np.flatnonzero(label)[::4]] = True
    return chosen


def _scores(svm: Any, vectors: Vectors, count: int) -> Floats:
    batches = np.array_split(np.arange(count), count // BATCH_ROWS + 1)
    return np.concatenate([svm.decision_function(vectors(batch)) for batch in batches])


def _next_working_set(working: Flags, margins: Floats, sizes: Indices) -> Flags:
    """The present support vectors, and as many of the rows with the least margins as fit."""
    is_support = working & (margins < 1)
    room = max(WORKING_SHARE * sizes.sum(), MIN_GROWTH * sizes[is_support].sum())
    order = np.argsort(np.where(is_support, -np.inf, margins), kind="stable")
    chosen = np.zeros(len(working), bool)
    chosen[order[sizes[order].cumsum() <= room]] = True
    return chosen

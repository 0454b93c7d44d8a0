"""Train a model, and calibrate it on held-out folds."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from filterlib.corpus import LabelledFile
from filterlib.errors import CorpusError
from filterlib.features import recipe_named
from filterlib.features.domains import NO_DOMAINS, Domains
from filterlib.features.recipe import Floats, Indices
from filterlib.model import Model
from filterlib.training import folds, svm
from filterlib.training.balance import document_weights
from filterlib.training.calibration import FLAGGED_AT_TAG, calibrate, learning_unit
from filterlib.training.dataset import Dataset, Flags, tabulate
from filterlib.training.documents import read_documents
from filterlib.training.progress import Track, silently
from filterlib.training.settings import SETTINGS, Settings
from filterlib.training.vectorizer import Vectorizer

MIN_OF_EACH_LABEL = 8


class Trained(NamedTuple):
    model: Model
    # For each message that is not dated: its score from a model that never saw it, and its label.
    held_out: Floats
    spam: Flags


def train(
    entries: Sequence[LabelledFile],
    recipe: str = "default",
    track: Track = silently,
    *,
    domains: Domains = NO_DOMAINS,
    dated: Collection[str] = (),
    flagged_at_tag: float = FLAGGED_AT_TAG,
) -> Trained:
    """The sets named in `dated` are learned from, but do not set the scale.

    Raises `CorpusError` if the mail cannot be read or is too little."""
    if unknown := set(dated).difference(entry.set for entry in entries):
        raise CorpusError(f"no set is named {min(unknown)}")
    settings, features = SETTINGS[recipe], recipe_named(recipe, None, domains)
    documents = read_documents(entries, features, track)
    labels = [entry.spam for _, entry in documents if entry.set not in dated]
    if min(spam := sum(labels), ham := len(labels) - spam) < MIN_OF_EACH_LABEL:
        raise CorpusError(
            f"training needs at least {MIN_OF_EACH_LABEL} ham and {MIN_OF_EACH_LABEL} spam"
            f"{' that are not dated' if dated else ''}; found {ham} ham and {spam} spam"
        )
    data = tabulate(documents, features, settings, dated, track)
    weights, fold_of = document_weights(data, settings), folds.assign(documents)
    is_current = np.array([entry.set not in dated for _, entry in documents])
    margins = np.zeros(len(documents))
    model, guesses = _fit(data, np.arange(len(data.spam)), weights, settings, None)
    # Folds are fitted in turn, since each takes much memory.
    for fold in track(range(folds.FOLDS), folds.FOLDS, "Cross-validating"):
        rows = np.flatnonzero(fold_of[data.sources] != fold)
        without_fold, _ = _fit(data, rows, weights, settings, guesses)
        for at in np.flatnonzero((fold_of == fold) & is_current):
            margins[at] = without_fold.assess(documents[at].message).score
    is_spam = data.spam[: len(documents)]
    slope, offset = calibrate(ham_margins := margins[is_current & ~is_spam], flagged_at_tag)
    model = replace(
        model,
        coefficients=model.coefficients * slope,
        structure_coefficients=model.structure_coefficients * slope,
        intercept=model.intercept * slope + offset,
        window_handicap=model.window_handicap * slope,
        learning_unit=learning_unit(ham_margins * slope + offset),
        training={"ham": int((~is_spam).sum()), "spam": int(is_spam.sum())},
    )
    return Trained(model, margins[is_current] * slope + offset, is_spam[is_current])


def fit(data: Dataset, rows: Indices, weights: Floats, settings: Settings) -> Model:
    """Return a model whose scores are the SVM's margins. `weights` are the documents'."""
    return _fit(data, rows, weights, settings, None)[0]


def _fit(
    data: Dataset, rows: Indices, weights: Floats, settings: Settings, guesses: Floats | None
) -> tuple[Model, Floats | None]:
    """Also return the rows' margins, if known. `guesses` are those of all the dataset's rows."""
    if data.spam[rows].all() or not data.spam[rows].any():
        raise CorpusError("the sets are too small to hold some mail out; join them into fewer")
    weights = weights[data.sources[rows]] * data.shares[rows]
    weights *= np.count_nonzero(rows < len(data.documents)) / weights.sum()
    vectorizer = Vectorizer.fit(data, rows, weights, settings)
    sizes = np.diff(data.counts.indptr)[rows] + data.structure.shape[1]
    fitted, margins = svm.fit(
        lambda some: vectorizer.transform(data, rows[some]),
        sizes,
        data.spam[rows],
        weights,
        settings,
        None if guesses is None else guesses[rows],
    )
    terms, structure = np.split(np.ascontiguousarray(fitted.coef_[0]), [len(vectorizer.columns)])
    model = Model(
        features=data.recipe,
        vocabulary=vectorizer.vocabulary,
        idf=vectorizer.idf,
        coefficients=terms,
        structure_mean=vectorizer.structure_mean,
        structure_coefficients=structure * vectorizer.structure_scale,
        intercept=float(fitted.intercept_[0]),
        window_blocks=settings.window_blocks,
        window_handicap=settings.window_handicap,
    )
    return model, margins

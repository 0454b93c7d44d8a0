"""Select and weight features on some rows, then turn any rows into vectors."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import sparse

from filterlib.errors import CorpusError
from filterlib.features.recipe import Floats, Indices
from filterlib.training import formulas
from filterlib.training.dataset import Dataset
from filterlib.training.settings import Settings
from filterlib.vocabulary import Vocabulary

RATIO_SMOOTHING = 0.3
# Leaves some weight to a term that is as common in ham as in spam.
RATIO_FLOOR = 0.5
MIN_LANGUAGE_ROWS = 100
BATCH_ROWS = 2000


@dataclass(frozen=True)
class Vectorizer:
    columns: Indices  # Of the dataset, ascending.
    vocabulary: Vocabulary
    idf: Floats
    structure_mean: Floats
    structure_scale: Floats

    @classmethod
    def fit(cls, data: Dataset, rows: Indices, weights: Floats, settings: Settings) -> Self:
        spam, languages = data.spam[rows], data.languages[data.sources[rows]]
        holding, in_spam, in_ham, highest_share = np.zeros((4, len(data.keys)))
        for language, size in enumerate(np.bincount(languages)):
            if not size:
                continue
            in_language = np.zeros(len(data.keys))
            for at in np.flatnonzero(languages == language):
                present = data.row(rows[at])[0]
                in_language[present] += 1
                (in_spam if spam[at] else in_ham)[present] += weights[at]
            holding += in_language
            if size >= MIN_LANGUAGE_ROWS:
                np.maximum(
                    highest_share, in_language / (size + MIN_LANGUAGE_ROWS), out=highest_share
                )
        ranks = formulas.chi_squared(in_spam, in_ham, weights[spam].sum(), weights[~spam].sum())
        eligible = np.flatnonzero(holding >= min(settings.min_messages, 2))
        if not len(eligible):
            raise CorpusError("too few words recur in this mail to learn from; give more")
        best = np.argsort(-ranks[eligible], kind="stable")[: settings.max_terms]
        columns = np.sort(eligible[best])

        # A common Spanish word is rare in the corpus, which would make it seem telling. So a term's
        # frequency is taken halfway to its frequency in the language that uses it most.
        frequency = np.sqrt(holding * np.maximum(holding, highest_share * len(rows)))
        idf = formulas.idf(frequency[columns], len(rows)) ** settings.idf_power
        if settings.ratio_power:
            ratio = formulas.log_count_ratio(in_spam[columns], in_ham[columns], RATIO_SMOOTHING)
            idf *= (np.abs(ratio) + RATIO_FLOOR) ** settings.ratio_power
            # A typical occurrence weighs 1, which is the unit of `Recipe.length_prior`.
            idf /= np.sqrt(np.average(idf**2, weights=holding[columns])) or 1.0
        spread = data.structure[rows].std(axis=0)
        scale = settings.structure_spread / np.where(spread > 1e-9, spread, np.inf)
        return cls(
            columns, Vocabulary(data.keys[columns]), idf, data.structure[rows].mean(axis=0), scale
        )

    def transform(self, data: Dataset, rows: Indices) -> Any:
        """Return a CSR array: the selected terms, then the structural features."""
        width = len(self.structure_mean)
        # Pages that are never written take no memory, so it is enough to bound the size.
        most = int(np.diff(data.counts.indptr)[rows].sum()) + width * len(rows)
        values, columns, starts = np.empty(most), np.empty(most, np.int32), [0]
        for first in range(0, len(rows), BATCH_ROWS):
            batch, at = self._batch(data, rows[first : first + BATCH_ROWS]), starts[-1]
            values[at : at + batch.nnz], columns[at : at + batch.nnz] = batch.data, batch.indices
            starts += (batch.indptr[1:] + at).tolist()
        parts = values[: starts[-1]], columns[: starts[-1]], np.array(starts, np.int32)
        return sparse.csr_array(parts, shape=(len(rows), len(self.columns) + width))

    def _batch(self, data: Dataset, rows: Indices) -> Any:
        terms = data.counts[rows][:, self.columns]
        owners = np.repeat(np.arange(len(rows)), np.diff(terms.indptr))
        terms.data = self.vocabulary.weigh(data.recipe, self.idf, terms.indices, terms.data, owners)
        shapes = (data.structure[rows] - self.structure_mean) * self.structure_scale
        return sparse.hstack([terms, sparse.csr_array(shapes)], format="csr")

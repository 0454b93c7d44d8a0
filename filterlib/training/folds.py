"""Split mail for cross-validation so that each fold is new mail to the others."""

from collections import Counter

import numpy as np

from filterlib.features.recipe import Indices
from filterlib.training.dataset import Dataset

FOLDS = 4


def assign(data: Dataset) -> Indices:
    """Cut each set's ham, and its spam, into consecutive runs, then keep each sender together.

    Corpora and mailboxes are in order of time or of source, so a run is a period or a product.
    A sender goes to the fold of their first message, unless they sent so much of the set that
    the address is a placeholder or the folds would be lopsided.
    """
    folds = np.zeros(len(data.spam), np.intp)
    for name in np.unique(data.sets):
        for spam in False, True:
            rows = np.flatnonzero((data.sets == name) & (data.spam == spam)).tolist()
            sent = Counter(data.senders[row] for row in rows)
            first: dict[str, int] = {}
            for place, row in enumerate(rows):
                folds[row] = place * FOLDS // len(rows)
                if sent[sender := data.senders[row]] * 2 * FOLDS <= len(rows):
                    folds[row] = first.setdefault(sender, folds[row])
    return folds

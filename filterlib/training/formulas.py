"""The statistics that rank and weight terms."""

import numpy as np

from filterlib.features.recipe import Floats


def chi_squared(in_spam: Floats, in_ham: Floats, spam: float, ham: float) -> Floats:
    """χ² of each term, from the numbers of messages that hold it.

    The paper averages χ²(w, c) over the classes, weighted by P(c). With two classes the two
    values are equal, so one is the average. scikit-learn's `chi2` is another statistic.
    """
    a, b, c, d = in_spam, in_ham, spam - in_spam, ham - in_ham
    denominator = (a + b) * (b + d) * (a + c) * (c + d)
    numerator = (spam + ham) * (a * d - c * b) ** 2
    return np.divide(numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0)


def idf(holding: Floats, messages: int) -> Floats:
    """log(N / nₜ + 0.01)."""
    return np.log(messages / holding + 0.01)


def log_count_ratio(in_spam: Floats, in_ham: Floats, smoothing: float) -> Floats:
    """The log of how much likelier each term is in spam than in ham."""
    spam, ham = in_spam + smoothing, in_ham + smoothing
    return np.asarray(np.log(spam / spam.sum()) - np.log(ham / ham.sum()))

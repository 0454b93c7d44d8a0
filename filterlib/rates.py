"""Error rates, with the uncertainty that their counts leave."""

import math
from typing import NamedTuple

import numpy as np

from filterlib.features.recipe import Floats


class Rate(NamedTuple):
    errors: int
    total: int

    def upper_bound(self, confidence: float = 0.95) -> float:
        """One-sided and exact (Clopper-Pearson)."""
        from scipy.special import betaincinv  # Absent where postsift only serves.

        if self.errors == self.total:
            return 1.0
        return float(betaincinv(self.errors + 1, self.total - self.errors, confidence))

    def interval(self) -> tuple[float, float]:
        """Two-sided, 95%."""
        correct = Rate(self.total - self.errors, self.total)
        return 1 - correct.upper_bound(0.975), self.upper_bound(0.975)

    def __str__(self) -> str:
        if not self.total:
            return "-"
        low, high = self.interval()
        share = self.errors / self.total
        return f"{self.errors}/{self.total} = {share:.2%} ({100 * low:.2f}-{high:.2%})"


def flagged(ham: Floats, threshold: float) -> Rate:
    return Rate(int((ham >= threshold).sum()), len(ham))


def missed(spam: Floats, threshold: float) -> Rate:
    return Rate(int((spam < threshold).sum()), len(spam))


def threshold_for(ham: Floats, share: float) -> float:
    """The lowest threshold that flags at most `share` of this ham."""
    return math.nextafter(np.sort(ham)[-1 - int(len(ham) * share)], math.inf)

"""Whether a difference in score is beyond the luck of which questions were asked."""

from typing import NamedTuple

import numpy as np

RESAMPLES = 2000


class Difference(NamedTuple):
    mean: float
    low: float  # of the 95% interval
    high: float

    @property
    def beyond_chance(self) -> bool:
        return self.low > 0 or self.high < 0

    def __str__(self) -> str:
        return f"{self.mean:+.2f} [{self.low:+.2f}, {self.high:+.2f}]"


def paired_bootstrap(scores: np.ndarray, baseline: np.ndarray) -> Difference:
    """Both hold one score for each question, and each resample draws the same ones from both."""
    differences, random = scores - baseline, np.random.default_rng(0)
    means = [random.choice(differences, len(differences)).mean() for _ in range(RESAMPLES)]
    return Difference(float(differences.mean()), *np.percentile(means, [2.5, 97.5]).tolist())

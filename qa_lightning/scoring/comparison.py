"""Whether a difference in score is beyond the luck of the seeds and of the questions asked.

`qa report` and the verdicts on the papers' claims both use it.
"""

from typing import Literal, NamedTuple

import numpy as np

RESAMPLES, DRAWS = 2000, 100_000
NEGLIGIBLE = 1.0  # points of F1; a claim of no effect allows this much either way

Claimed = Literal["higher", "lower", "no effect"]
Verdict = Literal["supported", "contradicted", "undecided"]


class Difference(NamedTuple):
    mean: float
    low: float  # of the 95% interval
    high: float
    covers_seeds: bool = False

    @property
    def beyond_chance(self) -> bool:
        return self.low > 0 or self.high < 0

    def verdict(self, claimed: Claimed) -> Verdict:
        if claimed == "no effect":
            if self.low >= -NEGLIGIBLE and self.high <= NEGLIGIBLE:
                return "supported"
            outside = self.low > NEGLIGIBLE or self.high < -NEGLIGIBLE
            return "contradicted" if outside else "undecided"
        if not self.beyond_chance:
            return "undecided"
        return "supported" if (self.low > 0) == (claimed == "higher") else "contradicted"

    def __str__(self) -> str:
        return f"{self.mean:+.2f} [{self.low:+.2f}, {self.high:+.2f}]"


def compare(
    scores: np.ndarray,
    baseline: np.ndarray,
    *,
    other_seeds: np.ndarray | None = None,
    paired: bool = True,
) -> Difference:
    """`scores` less `baseline`. Each is (seeds, questions), on the same questions if `paired`.

    The questions are resampled. Each side's mean over its seeds also has an error, which follows
    Student's t, since a few seeds tell their variance only roughly. A side with one seed takes the
    variance of `other_seeds`, the scores of a similar model. Without those, the interval covers the
    questions alone.
    """
    random = np.random.default_rng(0)
    ours, theirs = scores.mean(0), baseline.mean(0)
    if paired:
        draws = _resampled(ours - theirs, random)
    else:
        draws = _resampled(ours, random) - _resampled(theirs, random)
    covers_seeds = other_seeds is not None or min(len(scores), len(baseline)) > 1
    if covers_seeds:
        draws = np.resize(draws, DRAWS)
        for side in (scores, baseline):
            seeds = other_seeds if len(side) == 1 and other_seeds is not None else side.mean(1)
            error = seeds.std(ddof=1) / np.sqrt(len(side))
            draws += error * random.standard_t(len(seeds) - 1, DRAWS)
    low, high = np.percentile(draws, [2.5, 97.5]).tolist()
    return Difference(float(ours.mean() - theirs.mean()), low, high, covers_seeds)


def _resampled(values: np.ndarray, random: np.random.Generator) -> np.ndarray:
    return np.array([random.choice(values, len(values)).mean() for _ in range(RESAMPLES)])

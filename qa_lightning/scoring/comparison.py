"""Whether a difference in score is beyond the luck of the seeds and of the questions asked.

`qa report` and the verdicts on the papers' claims both use it. Scores are in percent.
"""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

DRAWS, FEWEST_DRAWS = 50_000, 4000
WEIGHTS = 2_000_000  # to draw in all, so questions with many distinct scores get fewer draws
NEGLIGIBLE = 1.0  # points of F1; a claim of no effect allows this much either way
SEEDS_TRIED = (3, 4, 5, 6, 8, 10, 15, 20, 30, 50, 100)

Claimed = Literal["higher", "lower", "no effect"]
Verdict = Literal["supported", "contradicted", "undecided"]


class Difference(NamedTuple):
    mean: float
    low: float  # of the 95% interval
    high: float
    covers_seeds: bool = False
    # Within chance: the seeds a side that would put it beyond, if its size and spread stayed.
    seeds_needed: int | None = None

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


class _Spread(NamedTuple):
    """Of one side's score over its seeds."""

    deviation: float
    measured_on: int  # seeds
    averaged: int  # seeds


def compare(
    scores: np.ndarray,
    baseline: np.ndarray,
    *,
    other_seeds: np.ndarray | None = None,
    paired: bool = True,
    same_checkpoints: bool = False,
) -> Difference:
    """`scores` less `baseline`. Each is (seeds, questions), on the same questions if `paired`.

    The questions are reweighted at random. Each side's mean over its seeds also has an error, which
    follows Student's t, since a few seeds tell their variance only roughly. A side with one seed
    takes the variance of `other_seeds`, the scores of a similar model. Without those, the interval
    covers the questions alone.

    With `same_checkpoints`, row n of both sides comes from one model, so only each model's own
    difference varies with the seed. `other_seeds` are then such differences of similar models.
    """
    random = np.random.default_rng(0)
    ours, theirs = scores.mean(0), baseline.mean(0)
    if paired:
        bounds = _reweighted(ours - theirs, (-100, 100), random)
    else:
        bounds = _reweighted(ours, (0, 100), random) - _reweighted(theirs, (100, 0), random)

    sides = [scores.mean(1), baseline.mean(1)]
    if same_checkpoints:
        sides = [np.array([a - b for a, b in zip(*sides, strict=True)])]
    measured = [other_seeds if len(s) == 1 and other_seeds is not None else s for s in sides]
    spreads = []
    if min(map(len, measured)) > 1:
        pairs = zip(measured, sides, strict=True)
        spreads = [_Spread(seeds.std(ddof=1), len(seeds), len(side)) for seeds, side in pairs]

    def with_seeds(spreads: Sequence[_Spread]) -> Difference:
        noise = sum(
            each.deviation / np.sqrt(each.averaged) * random.standard_t(each.measured_on - 1, DRAWS)
            for each in spreads
        )
        low = max(np.percentile(bounds[0] + noise, 2.5).item(), -100.0)
        high = min(np.percentile(bounds[1] + noise, 97.5).item(), 100.0)
        return Difference(float(ours.mean() - theirs.mean()), low, high, bool(spreads))

    found = with_seeds(spreads)
    if not found.beyond_chance and spreads and with_seeds([]).beyond_chance:
        for n in SEEDS_TRIED:
            more = [
                _Spread(s.deviation, max(n, s.measured_on), max(n, s.averaged)) for s in spreads
            ]
            if more != spreads and with_seeds(more).beyond_chance:
                return found._replace(seeds_needed=n)
    return found


def _reweighted(
    values: np.ndarray, extremes: tuple[int, int], random: np.random.Generator
) -> np.ndarray:
    """(2, DRAWS): means under random weights, with one more question that scores each extreme.

    This is Gaffke's bound for the mean of a bounded score. The added question stands for what a
    small sample may have missed, which a plain bootstrap takes to be nothing. For scores that are
    only right or wrong, it gives the exact sign test.
    """
    distinct, counts = np.unique(values, return_counts=True)
    draws = np.clip(WEIGHTS // len(distinct), FEWEST_DRAWS, DRAWS)
    weights = random.dirichlet([*counts, 1], draws)
    means = weights[:, :-1] @ distinct + np.outer(extremes, weights[:, -1])
    return means[:, np.arange(DRAWS) % draws]

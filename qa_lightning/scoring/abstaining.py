"""When a model gives no answer."""

import math
from collections.abc import Sequence

import numpy as np

from qa_lightning.scoring.steps import Steps


def mean_odds(members: Sequence[Steps]) -> list[float | None]:
    """Each example's log-odds of an answer, averaged over the members that can abstain."""
    odds = [member.odds for member in members if member.odds is not None]
    return np.mean(odds, 0).tolist() if odds else [None] * len(members[0].start)


def whereabouts(
    odds: Sequence[float | None], priors: Sequence[float] = (0.0,)
) -> tuple[list[float], float]:
    """The probability that each passage holds the answer, and that none does.

    `priors` are the passages' log-probabilities before they are read.
    """
    weights = [prior + (each or 0) for prior, each in zip(priors, odds, strict=True)]
    none = -math.inf if all(each is None for each in odds) else 0.0
    total = np.logaddexp.reduce([*weights, none])
    return [math.exp(weight - total) for weight in weights], math.exp(none - total)


def abstains(best: float, none: float, bias: float) -> bool:
    """Whether "no answer" is more than exp(`bias`) times as probable as the best span."""
    return none * math.exp(-bias) > best

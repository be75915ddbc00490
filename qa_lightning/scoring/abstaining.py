"""When a model gives no answer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from qa_lightning.config import Config
from qa_lightning.scoring.steps import Steps


def mean_odds(members: Sequence[Steps]) -> list[float | None]:
    """Each example's log-odds of an answer, averaged over the members that can abstain."""
    odds = [member.odds for member in members if member.odds is not None]
    return np.mean(odds, 0).tolist() if odds else [None] * len(members[0].start)


def whereabouts(
    odds: Sequence[float | None], priors: Sequence[float] = (0.0,)
) -> tuple[list[float], float]:
    """The probability that each passage holds the answer, and that none does.

    `priors` are the passages' log-odds before they are read.
    """
    weights = [prior + (each or 0) for prior, each in zip(priors, odds, strict=True)]
    none = -math.inf if all(each is None for each in odds) else 0.0
    total = np.logaddexp.reduce([*weights, none])
    return [math.exp(weight - total) for weight in weights], math.exp(none - total)


@dataclass(frozen=True)
class Rule:
    """The keys `answer_bias` and `abstain_above`. The second, if it is set, decides alone."""

    bias: float = 0.0
    above: float | None = None

    @classmethod
    def of(cls, configs: Sequence[Config]) -> "Rule":
        """An ensemble takes the mean of its members that can abstain."""
        biases = [config.answer_bias for config in configs if config.no_answer]
        limits = [c.abstain_above for c in configs if c.no_answer and c.abstain_above is not None]
        return cls(fmean(biases) if biases else 0.0, fmean(limits) if limits else None)

    def on_documents(self) -> "Rule":
        """A saved rule suits one paragraph, which its user has reason to think relevant."""
        return self if self.above == 1 else Rule(above=0.5)

    def abstains(self, best: float, none: float) -> bool:
        """From the probabilities of the best span and of there being no answer."""
        if self.above is not None:
            return none > self.above
        return none * math.exp(-self.bias) > best


NEVER = Rule(bias=math.inf)

"""Log-probabilities as NumPy arrays, which is how torch and ONNX hand them to the search."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qa_lightning.errors import QAError

# The log-probability of padding. It is finite, so that no gradient becomes NaN, and small
# enough in size that a sum of many stays within float32.
IMPOSSIBLE = -1e30
LONGEST_SEQUENCE = 30  # the sequence decoder trains on, and greedily emits, at most these tokens
NO_SPAN = (0, -1)  # the first and last token of the empty answer


class Spans(NamedTuple):
    """Each example's answers, best first."""

    start: np.ndarray  # (B, top)
    end: np.ndarray  # (B, top), inclusive
    score: np.ndarray  # (B, top), a log-probability given that there is an answer


@dataclass
class BoundarySteps:
    start: np.ndarray  # (B, P)
    end: np.ndarray  # (B, P)
    odds: np.ndarray | None = None  # (B,) the log-odds of an answer, if the model can abstain

    def span_scores(self, K: int) -> np.ndarray:
        """(B, P, K): at [b, s, k], the log-probability of the span from s to s + k."""
        return self.start[:, :, None] + _ahead(self.end, K)

    def greedy(self) -> Spans:
        score = self.start.max(1) + self.end.max(1)
        return _in_order(self.start.argmax(1), self.end.argmax(1), score)


@dataclass
class TokenSteps:
    """One step for each answer token, over P positions and a last one that means stop."""

    first: Callable[[int], np.ndarray]  # gives that many steps, (B, steps, P + 1), or all it has
    odds: np.ndarray | None = None

    @property
    def start(self) -> np.ndarray:
        return self.first(1)[:, 0, :-1]

    def span_scores(self, K: int) -> np.ndarray:
        steps = self.first(K + 1)
        if (longest := steps.shape[1] - 1) < K:
            raise QAError(f"max_tokens: this model's answers have at most {longest} tokens")
        tokens = [_ahead(steps[:, k, :-1], K)[:, :, k] for k in range(K)]
        return np.stack(tokens, 2).cumsum(2) + steps[:, None, 1:, -1]

    def greedy(self) -> Spans:
        """From the first position emitted to the last one before the stop."""
        steps = self.first(LONGEST_SEQUENCE + 1)
        rows, position, stop = np.arange(len(steps)), steps.argmax(2), steps.shape[2] - 1
        count = (position != stop).cumprod(1).sum(1).clip(max=LONGEST_SEQUENCE)
        score = steps.max(2).cumsum(1)[rows, count]
        spans = _in_order(position[:, 0], position[rows, count - 1], score)
        spans.start[count == 0], spans.end[count == 0] = NO_SPAN
        return spans


Steps = BoundarySteps | TokenSteps


def _in_order(start: np.ndarray, end: np.ndarray, score: np.ndarray) -> Spans:
    """An end before its start is swapped with it, as in Wang and Jiang's code."""
    return Spans(np.minimum(start, end)[:, None], np.maximum(start, end)[:, None], score[:, None])


def _ahead(scores: np.ndarray, K: int) -> np.ndarray:
    """(B, P, K): at [b, s, k], the score of position s + k."""
    beyond = np.full((len(scores), K - 1), IMPOSSIBLE, scores.dtype)
    return sliding_window_view(np.hstack([scores, beyond]), K, 1)

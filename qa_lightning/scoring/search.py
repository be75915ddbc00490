"""The search for the best spans, in NumPy. It knows nothing of the decoder, nor of torch."""

from collections.abc import Sequence
from typing import Annotated, Literal, NamedTuple, Protocol

import msgspec
import numpy as np

from qa_lightning.batch import Array
from qa_lightning.errors import QAError

Positive = Annotated[int, msgspec.Meta(ge=1)]
SearchName = Literal["greedy", "beam", "global"]

# The log-probability of padding. It is finite, so that no gradient becomes NaN, and small
# enough in size that a sum of many stays within float32.
IMPOSSIBLE = -1e30
LONGEST_SEQUENCE = 30  # the sequence decoder trains on, and greedily emits, at most these tokens
MOST_SPANS = 50_000_000  # of one context; each takes a few floats


class Spans(NamedTuple):
    """Each example's answers, best first. An end before its start is the empty answer."""

    start: Array  # (B, top)
    end: Array  # (B, top), inclusive
    score: Array  # (B, top), a log-probability


class Pointed(Protocol):
    """What a search reads of one model's pointers, as log-probabilities given an answer."""

    odds: np.ndarray | None  # (B,) the log-odds of an answer, if the model can abstain

    def starts(self) -> np.ndarray: ...
    def span_scores(self, K: int) -> np.ndarray: ...
    def greedy(self) -> Spans: ...


def odds_of(members: Sequence[Pointed]) -> np.ndarray | None:
    """The mean over the members that can abstain."""
    odds = [member.odds for member in members if member.odds is not None]
    return np.mean(odds, 0) if odds else None


def or_none(best: Spans, odds: np.ndarray | None, bias: float) -> Spans:
    """The one best span, or the empty one where its log-probability leads by more than `bias`."""
    if odds is None:
        return best
    yes, no = (-np.logaddexp(0, sign * odds[:, None]) for sign in (-1, 1))
    none = no > best.score + yes + bias
    return Spans(*map(np.where, [none] * 3, (0, -1, no), (best.start, best.end, best.score + yes)))


class Search(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: SearchName = "global"
    max_tokens: Positive = 15  # beam and global
    width: Positive = 5  # beam

    def longest_span(self, P: int) -> int:
        """K, for contexts of P tokens."""
        if P * min(self.max_tokens, P) > MOST_SPANS:
            raise QAError(
                f"max_tokens={self.max_tokens}: too many spans to search in a context of {P:,} "
                f"tokens; the most there is {MOST_SPANS // P:,}"
            )
        return min(self.max_tokens, P)

    def find(self, members: Sequence[Pointed], top: int = 1, distinct: bool = False) -> Spans:
        """Of one model or an ensemble. `greedy` gives one span of one model."""
        if self.name == "greedy":
            (member,) = members
            start, end, score = member.greedy()
            # As in Wang and Jiang's code. An end of -1 is a sequence that stops at once.
            swap = (end < start) & (end >= 0)
            return Spans(np.where(swap, end, start), np.where(swap, start, end), score)
        starts = [member.starts() for member in members]
        K = self.longest_span(starts[0].shape[1])
        return self.best([member.span_scores(K) for member in members], starts, top, distinct)

    def best(
        self,
        spans: Sequence[np.ndarray],
        starts: Sequence[np.ndarray],
        top: int = 1,
        distinct: bool = False,
    ) -> Spans:
        """The best by the product of the members' probabilities, scored by their geometric mean.

        Each member gives log-probabilities of its spans, (B, P, K), and of its starts, (B, P).
        `distinct` spans share no token. Places past the last possible span score `IMPOSSIBLE`.
        """
        scores = sum(spans[1:], spans[0]) / len(spans)
        B, P, K = scores.shape
        if self.name == "beam":
            ranked = np.argsort(-sum(starts[1:], starts[0]), kind="stable")
            scores[np.arange(B)[:, None], ranked[:, self.width :]] = IMPOSSIBLE
        # Ties go to the earlier span, whatever the padding.
        if distinct:
            at, score = _one_by_one(scores, min(top, P))
        else:
            flat = scores.reshape(B, P * K)
            at = flat.argmax(1)[:, None] if top == 1 else np.stack([_best(x, top) for x in flat])
            score = np.take_along_axis(flat, at, 1)
        score = np.where(score * len(spans) > IMPOSSIBLE / 2, score, IMPOSSIBLE)
        return Spans(at // K, at // K + at % K, score)


def _best(scores: np.ndarray, top: int) -> np.ndarray:
    top = min(top, len(scores))
    (good,) = np.nonzero(scores >= np.partition(scores, -top)[-top])
    return good[np.argsort(-scores[good], kind="stable")[:top]]


def _one_by_one(scores: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
    """Take the best span, strike out all that touch it, and repeat."""
    B, P, K = scores.shape
    at, score = np.zeros((B, top), np.int64), np.full((B, top), IMPOSSIBLE)
    for row, left in enumerate(scores):
        for place in range(top):
            first, length = divmod(best := int(left.argmax()), K)
            if left[first, length] <= IMPOSSIBLE:
                break
            at[row, place], score[row, place] = best, left[first, length]
            near = np.arange(max(0, first - K + 1), min(P, first + length + 1))
            left[near] = np.where(near[:, None] + np.arange(K) < first, left[near], IMPOSSIBLE)
    return at, score

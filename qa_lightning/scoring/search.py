"""The search for the best spans. It knows nothing of the decoder, nor of the back end."""

from collections.abc import Sequence

import numpy as np

from qa_lightning.config import Search
from qa_lightning.errors import QAError
from qa_lightning.scoring.steps import IMPOSSIBLE, LONGEST_SEQUENCE, Spans, Steps

MOST_SPANS = 50_000_000  # of one context; each takes a few floats


def find_spans(
    search: Search,
    members: Sequence[Steps],
    top: int = 1,
    distinct: bool = False,
    reach: Sequence[np.ndarray] = (),
) -> Spans:
    """The best by the product of the members' probabilities, scored by their geometric mean.

    `distinct` spans share no token. Places past the last possible span score `IMPOSSIBLE`.
    `reach` has, for each token of each example, the most tokens of a span that starts there.
    Greedy search gives one span of one model, whatever its reach.
    """
    if search.name == "greedy":
        (member,) = members
        return member.greedy()
    B, P = members[0].start.shape
    K = min(search.max_tokens, P)
    if P * K > MOST_SPANS:
        raise QAError(
            f"max_tokens={search.max_tokens}: too many spans to search in a context of {P:,} "
            f"tokens; the most there is {MOST_SPANS // P:,}"
        )
    scores = members[0].span_scores(K)  # (B, P, K)
    for member in members[1:]:
        scores += member.span_scores(K)
    scores /= len(members)
    for own, most in zip(scores, reach, strict=False):
        own[: len(most)][np.arange(K) >= most[:, None]] = IMPOSSIBLE
    if search.name == "beam":
        starts = np.sum([member.start for member in members], 0)
        starts[scores.max(2) < IMPOSSIBLE / 2] = IMPOSSIBLE
        ranked = np.argsort(-starts, kind="stable")
        scores[np.arange(B)[:, None], ranked[:, search.width :]] = IMPOSSIBLE
    # Ties go to the earlier span, whatever the padding.
    if distinct:
        at, score = _one_by_one(scores, min(top, P))
    else:
        flat = scores.reshape(B, P * K)
        at = flat.argmax(1)[:, None] if top == 1 else np.stack([_best(x, top) for x in flat])
        score = np.take_along_axis(flat, at, 1)
    score = np.where(score * len(members) > IMPOSSIBLE / 2, score, IMPOSSIBLE)
    return Spans(at // K, at // K + at % K, score)


def steps_needed(search: Search, P: int) -> int:
    """How many steps of a sequence decoder the search reads, in contexts of `P` tokens."""
    return 1 + (LONGEST_SEQUENCE if search.name == "greedy" else min(search.max_tokens, P))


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

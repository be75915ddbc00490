"""From pointer distributions to spans. A search knows nothing of the decoder."""

from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
import torch

from qa_lightning.model.masking import IMPOSSIBLE
from qa_lightning.model.pointers import Pointers, Spans

Positive = Annotated[int, msgspec.Meta(ge=1)]


class Search(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    name: Literal["greedy", "beam", "global"] = "global"
    max_tokens: Positive = 15  # beam and global
    width: Positive = 5  # beam

    def __call__(self, members: Sequence[Pointers], top: int = 1) -> Spans:
        """The best spans of one model, or of an ensemble by the product of its probabilities.

        An ensemble's score is their geometric mean. `greedy` gives one span of one model.
        """
        if self.name == "greedy":
            (pointers,) = members
            return pointers.greedy()
        scores = members[0].span_scores(self.max_tokens)  # (B, P, K)
        for other in members[1:]:
            scores = scores + other.span_scores(self.max_tokens)
        _, P, K = scores.shape
        if self.name == "beam":
            start = torch.cat([pointers.steps(1) for pointers in members], 1).sum(1)  # (B, P)
            best = start.topk(min(self.width, P)).indices
            dropped = torch.ones_like(start, dtype=torch.bool).scatter(1, best, False)
            scores = scores.masked_fill(dropped[:, :, None], IMPOSSIBLE)
        flat = scores.flatten(1)
        # Unlike topk, max breaks ties the same way whatever the padding.
        score, at = flat.max(1, keepdim=True) if top == 1 else flat.topk(min(top, P * K))
        return Spans(at // K, at // K + at % K, score / len(members))

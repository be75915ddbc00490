"""The Match-LSTM recurrence as CUDA graphs, one for each bucket of shapes.

On a GPU the recurrence waits on thousands of small kernel launches; a graph replays them as one.
It is off unless `encoder.cuda_graphs=true`.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.model.fast import in_torch
from qa_lightning.model.fast.terms import MatchTerms

# Rounding up to these gives SQuAD a few dozen shapes.
ROWS, CONTEXT_TOKENS, QUESTION_TOKENS = 16, 32, 32


def to_bucket(terms: MatchTerms) -> MatchTerms:
    """Pad to a bucket's shape. Added rows have one token, so that their softmax is defined."""
    (B, P, _), Q = terms.x.shape, terms.keys.shape[1]
    rows, context, question = -B % ROWS, -P % CONTEXT_TOKENS, -Q % QUESTION_TOKENS
    return terms._replace(
        x=pad(terms.x, (0, 0, 0, context, 0, rows)),
        keys=pad(terms.keys, (0, 0, 0, question, 0, rows)),
        values=pad(terms.values, (0, 0, 0, question, 0, rows)),
        recurrent=terms.recurrent.to(terms.x.dtype),
        w=terms.w.to(terms.x.dtype),
        lengths=pad(terms.lengths, (0, rows), value=1),
        question_lengths=pad(terms.question_lengths, (0, rows), value=1),
    )


class GraphedMatch:
    """The graphs share one pool of memory for their activations, and each reuses its buffers.

    So each call's backward pass must come before the next call. The order of the buckets is free,
    since a graph reads nothing from the pool that it has not written in the same call.
    """

    def __init__(self) -> None:
        self.graphs: dict[tuple[object, ...], Callable[..., Any]] = {}
        self.pool: Any = None

    def __call__(self, terms: MatchTerms) -> tuple[Tensor, Tensor]:
        (B, P, _), Q = terms.x.shape, terms.keys.shape[1]
        bucket = to_bucket(terms)
        padded = [x for x in bucket if x is not None]
        # A gradient that stayed in the graph's buffer would be overwritten as it accumulates.
        for x in padded:
            if x.requires_grad:
                x.register_hook(torch.clone)
        key = (bucket.x.shape, bucket.keys.shape, bucket.x.dtype)
        # Capture refuses autocast's weight cache, and `to_bucket` has already made the casts.
        with torch.autocast("cuda", enabled=False):
            if key not in self.graphs:
                sample = tuple(x.detach().clone().requires_grad_(x.requires_grad) for x in padded)
                self.pool = self.pool or torch.cuda.graph_pool_handle()
                self.graphs[key] = torch.cuda.make_graphed_callables(
                    lambda *x: in_torch.recur(MatchTerms(*x)), sample, pool=self.pool
                )
            H, alpha = self.graphs[key](*padded)
        return H[:B, :P], alpha[:B, :P, :, :Q]

"""From a decoder's pointers to spans."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qa_lightning.model.pointers import Pointers
from qa_lightning.spans import Search, Spans


@torch.no_grad()
def find_spans(
    search: Search, members: Sequence[Pointers], top: int = 1, distinct: bool = False
) -> Spans:
    """Of one model or an ensemble, as NumPy arrays. `greedy` gives one span of one model."""
    if search.name == "greedy":
        (pointers,) = members
        return Spans(*map(_array, pointers.greedy()))
    starts = [_array(pointers.steps(1)[:, 0]) for pointers in members]
    K = search.longest_span(starts[0].shape[1])
    return search.best([_array(each.span_scores(K)) for each in members], starts, top, distinct)


def _array(x: Tensor) -> np.ndarray:
    return x.numpy(force=True)

"""From a decoder's pointers to spans."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from qa_lightning.model.pointers import Pointers
from qa_lightning.scoring.search import Search, Spans


class InNumPy:
    def __init__(self, pointers: Pointers) -> None:
        self.pointers = pointers
        self.odds = None if pointers.odds is None else _array(pointers.odds)

    @torch.no_grad()
    def starts(self) -> np.ndarray:
        return _array(self.pointers.steps(1)[:, 0])

    @torch.no_grad()
    def span_scores(self, K: int) -> np.ndarray:
        return _array(self.pointers.span_scores(K))

    @torch.no_grad()
    def greedy(self) -> Spans:
        return Spans(*map(_array, self.pointers.greedy()))


def find_spans(
    search: Search, members: Sequence[Pointers], top: int = 1, distinct: bool = False
) -> Spans:
    """Given that there is an answer, as NumPy arrays."""
    return search.find(list(map(InNumPy, members)), top, distinct)


def _array(x: Tensor) -> np.ndarray:
    return x.numpy(force=True)

"""What a decoder returns: distributions over positions that know their loss and span scores."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.batch import Gold
from qa_lightning.scoring.steps import (
    LONGEST_SEQUENCE,
    BoundarySteps,
    Steps,
    TokenSteps,
)


class Pointers(ABC):
    odds: Tensor | None = None  # (B,) the log-odds of an answer, if the model can abstain

    @abstractmethod
    def loss(self, gold: Gold) -> Tensor:
        """(B,) negative log-likelihoods."""

    def start_loss(self, gold: Gold) -> Tensor:
        """(B,) the first step's part of the loss."""
        return -self.steps(1)[:, 0].gather(1, gold.start[:, None])[:, 0]

    @abstractmethod
    def steps(self, count: int) -> Tensor:
        """(B, at most `count`, P) log-probabilities of the first steps. Step 0 is the start."""

    @abstractmethod
    def for_search(self) -> Steps:
        """The same distributions in NumPy, where they give their spans' scores."""


class Boundary(Pointers):
    """One distribution for the start and one for the end, each (B, P) log-probabilities."""

    def __init__(self, start: Tensor, end: Tensor) -> None:
        self.start, self.end = start, end

    def loss(self, gold: Gold) -> Tensor:
        chosen = self.start.gather(1, gold.start[:, None]) + self.end.gather(1, gold.end[:, None])
        return -chosen[:, 0]

    def steps(self, count: int) -> Tensor:
        return torch.stack([self.start, self.end][:count], 1)

    def for_search(self) -> Steps:
        return BoundarySteps(self.start.numpy(force=True), self.end.numpy(force=True))


class Iterated(Boundary):
    """The last of several estimates. The loss sums over those that each example took part in."""

    def __init__(self, last: Boundary, rounds: Sequence[tuple[Boundary, Tensor]]) -> None:
        super().__init__(last.start, last.end)
        self.rounds = rounds

    def loss(self, gold: Gold) -> Tensor:
        return torch.stack([each.loss(gold) * active for each, active in self.rounds]).sum(0)


class TokenSequence(Pointers):
    """One distribution for each answer token, over P positions and a last one that means stop.

    `walk()` yields them, (B, P + 1) each, without end. `walk(order, counts)` puts the rows in that
    order, and computes step k for the first `counts[k]` of them only.
    """

    def __init__(self, walk: Callable[..., Iterator[Tensor]]) -> None:
        self._walk, self._stream = walk, walk()
        self._taken: list[Tensor] = []

    def with_stop(self, count: int) -> Tensor:
        self._taken.extend(islice(self._stream, max(0, count - len(self._taken))))
        return torch.stack(self._taken[:count], 1)  # (B, count, P + 1)

    def loss(self, gold: Gold) -> Tensor:
        """The longest answers come first, so a row is dropped as soon as it has stopped."""
        lengths = [min(length, LONGEST_SEQUENCE) for length in gold.lengths]
        counts = [sum(length >= k for length in lengths) for k in range(max(lengths) + 1)]
        length, order = (
            (gold.end - gold.start + 1).clamp(max=LONGEST_SEQUENCE).sort(descending=True)
        )
        start, terms = gold.start[order], []
        for k, log_beta in enumerate(self._walk(order, counts)):
            going, stop = counts[k], log_beta.shape[1] - 1
            target = torch.where(k < length, start + k, stop)[:going, None]
            terms.append(pad(log_beta.gather(1, target)[:, 0], (0, len(lengths) - going)))
        return -torch.stack(terms).sum(0)[order.argsort()]

    def steps(self, count: int) -> Tensor:
        return self.with_stop(count)[:, :, :-1]

    def for_search(self) -> Steps:
        @torch.no_grad()
        def first(count: int) -> np.ndarray:
            return self.with_stop(count).numpy(force=True)

        return TokenSteps(first)

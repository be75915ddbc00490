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

# The cost, (B,), of one step's log-probabilities, (B, N), given its gold positions, (B,).
Criterion = Callable[[Tensor, Tensor], Tensor]


def negative_log_likelihood(log_p: Tensor, target: Tensor) -> Tensor:
    return -log_p.gather(1, target[:, None])[:, 0]


class Pointers(ABC):
    odds: Tensor | None = None  # (B,) the log-odds of an answer, if the model can abstain

    @abstractmethod
    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        """(B,) the sum of `criterion` over the steps that the decoder is trained on."""

    def start_only(self) -> "Pointers":
        """The same pointers, with the loss of the first step alone."""
        return _StartOnly(self)

    @abstractmethod
    def steps(self, count: int) -> Tensor:
        """(B, at most `count`, P) log-probabilities of the first steps. Step 0 is the start."""

    def boundaries(self) -> Tensor:
        """(B, 1 or 2, P) log-probabilities of the start, and of the end if a step points at it."""
        return self.steps(1)

    @abstractmethod
    def for_search(self) -> Steps:
        """The same distributions in NumPy, where they give their spans' scores."""

    def for_later_search(self, count: int) -> Callable[[], Steps]:
        """`for_search` of at most `count` steps, which waits for the device only when called."""
        steps = self.for_search()
        return lambda: steps


class _StartOnly(Pointers):
    def __init__(self, whole: Pointers) -> None:
        self.whole = whole

    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        return criterion(self.steps(1)[:, 0], gold.start)

    def steps(self, count: int) -> Tensor:
        return self.whole.steps(count)

    def for_search(self) -> Steps:
        return self.whole.for_search()


class Boundary(Pointers):
    """One distribution for the start and one for the end, each (B, P) log-probabilities."""

    def __init__(self, start: Tensor, end: Tensor) -> None:
        self.start, self.end = start, end

    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        return criterion(self.start, gold.start) + criterion(self.end, gold.end)

    def steps(self, count: int) -> Tensor:
        return torch.stack([self.start, self.end][:count], 1)

    def boundaries(self) -> Tensor:
        return self.steps(2)

    def for_search(self) -> Steps:
        return BoundarySteps(self.start.numpy(force=True), self.end.numpy(force=True))

    def for_later_search(self, count: int) -> Callable[[], Steps]:
        return self.for_search


class Iterated(Boundary):
    """The last of several estimates. The loss sums over those that each example took part in."""

    def __init__(self, last: Boundary, rounds: Sequence[tuple[Boundary, Tensor]]) -> None:
        super().__init__(last.start, last.end)
        self.rounds = rounds

    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        losses = [each.loss(gold, criterion).where(active, 0) for each, active in self.rounds]
        return torch.stack(losses).sum(0)


class TokenSequence(Pointers):
    """One distribution for each answer token, over P positions and a last one that means stop.

    `walk()` yields them, (B, P + 1) each, without end. `walk(order, counts)` puts the rows in that
    order, and computes step k for the first `counts[k]` of them only. With `mean_loss`, an answer's
    loss is the mean over its steps, and not their sum.
    """

    def __init__(self, walk: Callable[..., Iterator[Tensor]], mean_loss: bool = False) -> None:
        self._walk, self._stream, self._mean_loss = walk, walk(), mean_loss
        self._taken: list[Tensor] = []

    def with_stop(self, count: int) -> Tensor:
        self._taken.extend(islice(self._stream, max(0, count - len(self._taken))))
        return torch.stack(self._taken[:count], 1)  # (B, count, P + 1)

    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        """The longest answers come first, so a row is dropped as soon as it has stopped."""
        lengths = [min(length, LONGEST_SEQUENCE) for length in gold.lengths]
        counts = [sum(length >= k for length in lengths) for k in range(max(lengths) + 1)]
        length, order = (
            (gold.end - gold.start + 1).clamp(max=LONGEST_SEQUENCE).sort(descending=True)
        )
        start, terms = gold.start[order], []
        for k, log_beta in enumerate(self._walk(order, counts)):
            going, stop = counts[k], log_beta.shape[1] - 1
            target = torch.where(k < length, start + k, stop)[:going]
            terms.append(pad(criterion(log_beta, target), (0, len(lengths) - going)))
        total = torch.stack(terms).sum(0)
        return (total / (length + 1) if self._mean_loss else total)[order.argsort()]

    def steps(self, count: int) -> Tensor:
        return self.with_stop(count)[:, :, :-1]

    def for_search(self) -> Steps:
        @torch.no_grad()
        def first(count: int) -> np.ndarray:
            return self.with_stop(count).numpy(force=True)

        return TokenSteps(first)

    def for_later_search(self, count: int) -> Callable[[], Steps]:
        taken = self.with_stop(count)
        return lambda: TokenSteps(lambda count: taken[:, :count].numpy(force=True))

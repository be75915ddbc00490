"""The "no answer" outcome. It stands beside the decoder, so every decoder has it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from qa_lightning.batch import Gold
from qa_lightning.model.contracts import Sequences
from qa_lightning.model.pointers import Criterion, Pointers, negative_log_likelihood
from qa_lightning.scoring.steps import Steps


class Abstention(nn.Module):
    """The log-odds that the context holds an answer, after Clark and Gardner (2018).

    It sees the states that the first two pointers rest on, how sure those are, and the largest of
    each feature over the context and over the question.
    """

    def __init__(self, context_size: int, question_size: int | None, l: int) -> None:
        super().__init__()
        self.reads_question = question_size is not None
        self.hidden = nn.Linear(3 * context_size + 2 + (question_size or 0), l)
        self.odds = nn.Linear(l, 1)

    def forward(self, H: Sequences, question: Sequences, pointers: Pointers) -> Tensor:
        beta = pointers.steps(2).detach().exp().to(H.states.dtype)  # (B, 2, P)
        seen = [(beta @ H.states).flatten(1), beta.amax(2), _largest(H)]
        if self.reads_question:
            seen.append(_largest(question))
        return self.odds(self.hidden(torch.cat(seen, 1)).tanh())[:, 0]


class ByFirstSubword(nn.Module):
    """As readers trained on SQuAD 2.0 abstain, by pointing at a row's first subword.

    A `relative` transformer gives that subword a score of zero, so the odds are the spans' sum.
    """

    def __init__(self, decoder: nn.Module) -> None:
        super().__init__()
        self.maps: list[Any] = [decoder.start, decoder.end]  # a list, as they stay the decoder's

    def forward(self, H: Sequences, question: Sequences, pointers: Pointers) -> Tensor:
        scores = torch.cat([each(H.states) for each in self.maps], 2).float()
        scores = scores.masked_fill(~H.mask[:, :, None], -1e4)
        return scores.logsumexp(1).sum(1)


def _largest(text: Sequences) -> Tensor:
    return text.states.masked_fill(~text.mask[:, :, None], -1e4).max(1).values


class Abstaining(Pointers):
    """A decoder's pointers, which hold given that there is an answer, and the odds of that."""

    odds: Tensor

    def __init__(self, given: Pointers, odds: Tensor) -> None:
        self.given, self.odds = given, odds.to(torch.promote_types(odds.dtype, torch.float32))

    def loss(self, gold: Gold, criterion: Criterion = negative_log_likelihood) -> Tensor:
        """`criterion` is for the positions. Whether there is an answer costs its cross-entropy."""
        target = gold.answerable.to(self.odds.dtype)
        whether = binary_cross_entropy_with_logits(self.odds, target, reduction="none")
        return whether + self.given.loss(gold, criterion).where(gold.answerable, 0)

    def start_only(self) -> Pointers:
        return Abstaining(self.given.start_only(), self.odds)

    def steps(self, count: int) -> Tensor:
        return self.given.steps(count)

    def boundaries(self) -> Tensor:
        return self.given.boundaries()

    def for_search(self) -> Steps:
        return replace(self.given.for_search(), odds=self.odds.numpy(force=True))

    def for_later_search(self, count: int) -> Callable[[], Steps]:
        given, odds = self.given.for_later_search(count), self.odds
        return lambda: replace(given(), odds=odds.numpy(force=True))

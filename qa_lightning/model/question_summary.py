"""The decoder's first state under `question_start`."""

import torch
from torch import Tensor, nn

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.masking import masked_softmax


class QuestionSummary(nn.Module):
    """A recurrent pointer's h_0, from an attention-weighted average of the question's states."""

    def __init__(self, width: int, l: int) -> None:
        super().__init__()
        self.weigh = nn.Linear(width, 1, bias=False)
        self.project = nn.Linear(width, l)

    def forward(self, question: Sequences) -> Tensor:
        weights = masked_softmax(self.weigh(question.states).mT, question.mask[:, None])
        return torch.tanh(self.project((weights @ question.states)[:, 0]))

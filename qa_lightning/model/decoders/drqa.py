"""DrQA's question encoder and prediction layer: https://arxiv.org/abs/1704.00051"""

import torch
from torch import Tensor, nn

from qa_lightning.model import (
    Boundary,
    QuestionDecoder,
    Sequences,
    StackedLSTM,
    masked_log_softmax,
    masked_softmax,
    register_decoder,
)
from qa_lightning.model.encoders.drqa import LAYERS


@register_decoder("drqa")
class DrQADecoder(QuestionDecoder):
    """P_start(i) ∝ exp(p_i W_s q) and P_end(i) ∝ exp(p_i W_e q), where q pools the question."""

    capturable = True

    def __init__(
        self, input_size: int, hidden_size: int, question_size: int, dropout: float
    ) -> None:
        super().__init__()
        width = LAYERS * 2 * hidden_size
        self.lstm = StackedLSTM(question_size, hidden_size, LAYERS, dropout)
        self.w = nn.Linear(width, 1, bias=False)
        self.W_s = nn.Linear(width, input_size, bias=False)
        self.W_e = nn.Linear(width, input_size, bias=False)

    def forward(self, H: Sequences, positions: Tensor, question: Sequences) -> Boundary:
        q_j = torch.cat(self.lstm(question), 2)  # (B, Q, 6l)
        b = masked_softmax(self.w(q_j).mT, question.mask[:, None])  # (B, 1, Q)
        q = b @ q_j  # (B, 1, 6l)
        start, end = ((W(q) @ H.states.mT)[:, 0] for W in (self.W_s, self.W_e))  # (B, P)
        return Boundary(masked_log_softmax(start, H.mask), masked_log_softmax(end, H.mask))

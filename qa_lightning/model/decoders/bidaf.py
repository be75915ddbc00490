"""BiDAF's output layer: https://arxiv.org/abs/1611.01603"""

import torch
from torch import Tensor, nn

from qa_lightning.model import (
    LSTM,
    Boundary,
    Decoder,
    Sequences,
    masked_log_softmax,
    register_decoder,
)


@register_decoder("bidaf")
class BiDAFDecoder(Decoder):
    """p¹ = softmax(w_p1 · [G; M]) and p² = softmax(w_p2 · [G; M²]), where M² = BiLSTM(M).

    M is the last 2l features of H, and G is whatever comes before them.
    """

    capturable = True

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        self.G_size = max(0, input_size - 2 * hidden_size)
        self.lstm = LSTM(input_size - self.G_size, hidden_size, bidirectional=True)
        self.w_p1 = nn.Linear(input_size, 1, bias=False)
        self.w_p2 = nn.Linear(self.G_size + 2 * hidden_size, 1, bias=False)

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        G, M = H.states[:, :, : self.G_size], H.states[:, :, self.G_size :]
        M2 = self.lstm(Sequences(M, H.lengths))  # (B, P, 2l)
        start, end = self.w_p1(H.states)[:, :, 0], self.w_p2(torch.cat([G, M2], 2))[:, :, 0]
        return Boundary(masked_log_softmax(start, H.mask), masked_log_softmax(end, H.mask))

"""QANet's output layer: https://arxiv.org/abs/1804.09541"""

import torch
from torch import Tensor, nn

from qa_lightning.model import Boundary, Decoder, Sequences, masked_log_softmax, register_decoder


@register_decoder("qanet")
class QANetDecoder(Decoder):
    """p¹ = softmax(W_1 [M_0; M_1]) and p² = softmax(W_2 [M_0; M_2]). The M are H's thirds."""

    capturable = True

    def __init__(self, input_size: int, hidden_size: int) -> None:
        super().__init__()
        third = input_size // 3
        self.widths = [input_size - 2 * third, third, third]
        self.W_1 = nn.Linear(input_size - third, 1, bias=False)
        self.W_2 = nn.Linear(input_size - third, 1, bias=False)

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        M_0, M_1, M_2 = H.states.split(self.widths, 2)
        start = self.W_1(torch.cat([M_0, M_1], 2))[:, :, 0]  # (B, P)
        end = self.W_2(torch.cat([M_0, M_2], 2))[:, :, 0]
        return Boundary(masked_log_softmax(start, H.mask), masked_log_softmax(end, H.mask))

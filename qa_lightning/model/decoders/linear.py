"""The two baselines of Hong, Hou and Zhao, which score positions by linear maps.

The maps have no bias, since a number added to every position cancels in the softmax.
"""

import torch
from torch import Tensor, nn

from qa_lightning.config import Positive
from qa_lightning.model import LSTM
from qa_lightning.model.contracts import Decoder, Sequences
from qa_lightning.model.masking import masked_log_softmax
from qa_lightning.model.pointers import Boundary
from qa_lightning.model.registry import register_decoder


class LinearDecoder(Decoder):
    """The start is a linear map of h_j, and the end a linear map of `end_states`."""

    def __init__(self, input_size: int, end_size: int, max_context: int | None) -> None:
        super().__init__()
        self.max_context = max_context
        self.rows = nn.Parameter(torch.zeros(max_context, input_size)) if max_context else None
        self.start = nn.Linear(input_size, 1, bias=False)
        self.end = nn.Linear(end_size, 1, bias=False)

    def end_states(self, H: Sequences) -> Tensor:
        return H.states

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        if self.rows is not None:
            H = Sequences(H.states + nn.functional.embedding(positions, self.rows), H.lengths)
        start, end = self.start(H.states)[:, :, 0], self.end(self.end_states(H))[:, :, 0]
        return Boundary(masked_log_softmax(start, H.mask), masked_log_softmax(end, H.mask))


@register_decoder("affine")
class AffineDecoder(LinearDecoder):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        position_bias: bool = False,
        max_context: Positive = 1000,
    ) -> None:
        super().__init__(input_size, input_size, max_context if position_bias else None)


@register_decoder("lstm")
class LSTMDecoder(LinearDecoder):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        position_bias: bool = False,
        max_context: Positive = 1000,
    ) -> None:
        super().__init__(input_size, hidden_size, max_context if position_bias else None)
        self.lstm = LSTM(input_size, hidden_size)

    def end_states(self, H: Sequences) -> Tensor:
        return self.lstm(H)

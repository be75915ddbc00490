"""The two baselines of Hong, Hou and Zhao: https://web.stanford.edu/class/cs224n/reports/2761042.pdf

Their linear maps have no bias, since a number added to every position cancels in the softmax.
"""

import torch
from torch import Tensor, nn

from qa_lightning.config import Positive
from qa_lightning.model import LSTM, Boundary, Decoder, Sequences, register_decoder
from qa_lightning.model.layers import masked_log_softmax


@register_decoder("affine")
class AffineDecoder(Decoder):
    """The scores of the start and of the end are each a linear map of h_j."""

    capturable = True
    lstm_before_end = False

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        *,
        position_bias: bool = False,
        max_context: Positive = 1000,
    ) -> None:
        super().__init__()
        self.max_context = max_context if position_bias else None
        self.rows = nn.Parameter(torch.zeros(max_context, input_size)) if position_bias else None
        self.start = nn.Linear(input_size, 1, bias=False)
        self.end = nn.Linear(hidden_size if self.lstm_before_end else input_size, 1, bias=False)
        self.lstm = LSTM(input_size, hidden_size) if self.lstm_before_end else None

    def forward(self, H: Sequences, positions: Tensor, initial: Tensor | None = None) -> Boundary:
        if self.rows is not None:
            H = Sequences(H.states + nn.functional.embedding(positions, self.rows), H.lengths)
        start = self.start(H.states)[:, :, 0]  # (B, P)
        end = self.end(H.states if self.lstm is None else self.lstm(H))[:, :, 0]  # (B, P)
        return Boundary(masked_log_softmax(start, H.mask), masked_log_softmax(end, H.mask))


@register_decoder("lstm")
class LSTMDecoder(AffineDecoder):
    """The end is scored from the states of a further LSTM over H."""

    capturable = True
    lstm_before_end = True

"""R-Net, of Wang, Yang, Wei, Chang and Zhou (2017): https://aclanthology.org/P17-1018"""

import torch
from torch import Tensor

from qa_lightning.model import (
    LSTM,
    Dropout,
    Encoder,
    Encoding,
    Linear,
    Sequences,
    StackedLSTM,
    register_encoder,
    self_attention,
)
from qa_lightning.model.encoders.match_lstm import MatchLayer

LAYERS = 3


@register_encoder("r_net")
class RNet(Encoder):
    """Self-matching uses scaled dot products, as the paper's sum would take P × P × l floats."""

    capturable = True

    def __init__(
        self, input_size: int, hidden_size: int, dropout: float, *, gate: bool = True
    ) -> None:
        super().__init__()
        width = self.output_size = self.question_size = 2 * hidden_size
        self.preprocess = StackedLSTM(input_size, hidden_size, LAYERS, dropout)
        self.match = MatchLayer(width, hidden_size, gate=gate)
        self.W_query, self.W_key = Linear(width, width), Linear(width, width, bias=False)
        self.W_g = Linear(2 * width, 2 * width) if gate else None
        self.self_match = LSTM(2 * width, hidden_size, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        u_P, u_Q = self._read(context), self._read(question)  # (B, P, 2l), (B, Q, 2l)
        v_P, a = self.match(u_P, u_Q)
        h_P = self._match_itself(Sequences(self.dropout(v_P), context.lengths))  # (B, P, 2l)
        return Encoding(self.dropout(h_P), u_Q.states, a.mean(2))

    def _read(self, text: Sequences) -> Sequences:
        """The layers' sum, so that the words reach the attention without passing all three."""
        return Sequences(torch.stack(self.preprocess(text)).sum(0), text.lengths)

    def _match_itself(self, v_P: Sequences) -> Tensor:
        v = v_P.states[:, None]  # (B, 1, P, 2l): one head
        c = self_attention(self.W_query(v), self.W_key(v), v, v_P.mask)[:, 0]  # (B, P, 2l)
        x = torch.cat([v_P.states, c], 2)
        if self.W_g is not None:
            x = self.W_g(x).sigmoid() * x  # [v_t; c_t]* = g_t ∘ [v_t; c_t]
        return self.self_match(Sequences(x, v_P.lengths))

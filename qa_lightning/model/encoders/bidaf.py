"""BiDAF, of Seo, Kembhavi, Farhadi and Hajishirzi (2016): https://arxiv.org/abs/1611.01603"""

import torch
from torch import nn

from qa_lightning.model import (
    LSTM,
    Dropout,
    Encoder,
    Encoding,
    Highway,
    Sequences,
    Similarity,
    StackedLSTM,
    masked_softmax,
    register_encoder,
)


@register_encoder("bidaf")
class BiDAF(Encoder):
    """Gives [G; M]. The paper's d is l, and its tokens are columns where ours are rows."""

    capturable = True

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size, self.question_size = 10 * hidden_size, 2 * hidden_size
        self.highways = nn.Sequential(Highway(input_size), Highway(input_size))
        self.contextual = LSTM(input_size, hidden_size, bidirectional=True)
        self.similarity = Similarity(2 * hidden_size)
        self.modeling = StackedLSTM(8 * hidden_size, hidden_size, 2, dropout)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H = self.contextual(Sequences(self.highways(context.states), context.lengths))  # (B, P, 2l)
        U = self.contextual(Sequences(self.highways(question.states), question.lengths))
        S = self.similarity(H, U)  # (B, P, Q)

        a = masked_softmax(S, question.mask[:, None])  # context to query
        U_tilde = a @ U  # (B, P, 2l)
        best = S.masked_fill(~question.mask[:, None], -torch.inf).max(2).values  # (B, P)
        b = masked_softmax(best, context.mask)  # query to context
        h_tilde = b[:, None] @ H  # (B, 1, 2l)

        G = self.dropout(torch.cat([H, U_tilde, H * U_tilde, H * h_tilde], 2))  # (B, P, 8l)
        M = self.modeling(Sequences(G, context.lengths))[-1]  # (B, P, 2l)
        return Encoding(torch.cat([G, M], 2), U, a)

"""The baselines without attention. `lstm` stands for that of Hong, Hou and Zhao, who do not
define it: https://web.stanford.edu/class/cs224n/reports/2761042.pdf
"""

import torch
from torch import Tensor

from qa_lightning.model import LSTM, Dropout, Encoder, Encoding, Sequences, register_encoder


def _final_states(H_q: Tensor, lengths: Tensor) -> Tensor:
    """The final state of each direction of a BiLSTM, (B, 2, l)."""
    rightward, leftward = H_q.chunk(2, dim=2)
    rows = torch.arange(H_q.shape[0], device=H_q.device)
    return torch.stack([rightward[rows, lengths - 1], leftward[:, 0]], 1)


@register_encoder("lstm")
class LSTMEncoder(Encoder):
    """A BiLSTM reads the question, and its final states initialise a BiLSTM over the context."""

    capturable = True

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size = self.question_size = 2 * hidden_size
        self.question_lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.context_lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H_q = self.question_lstm(question)  # (B, Q, 2l)
        final = _final_states(H_q, question.lengths)
        return Encoding(self.dropout(self.context_lstm(context, initial=final)), H_q)


@register_encoder("lstm_summary")
class SummaryEncoder(Encoder):
    """The question's final states are concatenated to every context word, so they cannot fade."""

    capturable = True

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size = self.question_size = 2 * hidden_size
        self.question_lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.context_lstm = LSTM(input_size + 2 * hidden_size, hidden_size, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H_q = self.question_lstm(question)  # (B, Q, 2l)
        summary = _final_states(H_q, question.lengths).flatten(1)[:, None]  # (B, 1, 2l)
        everywhere = torch.ones_like(context.states[:, :, :1], dtype=summary.dtype)  # (B, P, 1)
        H = self.context_lstm(context, attended=(everywhere, summary))
        return Encoding(self.dropout(H), H_q)

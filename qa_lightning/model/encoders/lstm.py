"""The baseline without attention."""

import torch

from qa_lightning.model import LSTM, Dropout, Encoder, Encoding, Sequences, register_encoder


@register_encoder("lstm")
class LSTMEncoder(Encoder):
    """A BiLSTM reads the question, and its final hidden states start one over the context."""

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size = self.question_size = 2 * hidden_size
        self.question_lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.context_lstm = LSTM(input_size, hidden_size, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H_q = self.question_lstm(question)  # (B, Q, 2l)
        rightward, leftward = H_q.chunk(2, dim=2)
        rows = torch.arange(H_q.shape[0], device=H_q.device)
        final = torch.stack([rightward[rows, question.lengths - 1], leftward[:, 0]], 1)  # (B, 2, l)
        return Encoding(self.dropout(self.context_lstm(context, initial=final)), H_q)

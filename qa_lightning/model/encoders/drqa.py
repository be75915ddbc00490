"""DrQA's reader, of Chen, Fisch, Weston and Bordes (2017): https://arxiv.org/abs/1704.00051"""

import torch

from qa_lightning.model import (
    Encoder,
    Encoding,
    Linear,
    Sequences,
    StackedLSTM,
    masked_softmax,
    register_encoder,
)

LAYERS = 3


@register_encoder("drqa")
class DrQA(Encoder):
    """The paragraph encoder. Its match and token features come from `embedding.features`.

    The question's LSTMs are in the decoder `drqa`, as no other decoder would train them.
    """

    capturable = True

    def __init__(self, input_size: int, hidden_size: int, dropout: float) -> None:
        super().__init__()
        self.output_size, self.question_size = LAYERS * 2 * hidden_size, input_size
        self.alpha = Linear(input_size, input_size)
        self.lstm = StackedLSTM(2 * input_size, hidden_size, LAYERS, dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        # a_ij = softmax_j(α(E(p_i)) · α(E(q_j)))
        scores = self.alpha(context.states).relu() @ self.alpha(question.states).relu().mT
        a = masked_softmax(scores, question.mask[:, None])  # (B, P, Q)
        # Each word is read with its aligned question embedding, f_align(p_i) = Σ_j a_ij E(q_j).
        p = torch.cat(self.lstm(context, attended=(a, question.states)), 2)  # (B, P, 6l)
        return Encoding(p, question.states, a)

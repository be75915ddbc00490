"""The coattention encoder of Xiong, Zhong and Socher (2016): https://arxiv.org/abs/1611.01604

It follows Hong, Hou and Zhao: https://web.stanford.edu/class/cs224n/reports/2761042.pdf
"""

import torch
from torch import nn

from qa_lightning.model import LSTM, Dropout, Encoder, Encoding, Sequences, register_encoder
from qa_lightning.model.layers import masked_softmax


@register_encoder("coattention")
class Coattention(Encoder):
    """Tokens are rows here and columns in the paper, so each product is the paper's, transposed."""

    capturable = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        dropout: float,
        *,
        bidirectional: bool = False,
        sentinel: bool = True,
    ) -> None:
        super().__init__()
        self.output_size = 2 * hidden_size
        self.preprocess = LSTM(input_size, hidden_size, bidirectional=bidirectional)
        width = self.question_size = self.preprocess.output_size
        self.sentinels = nn.Parameter(0.1 * torch.randn(2, width)) if sentinel else None
        self.W_Q = nn.Linear(width, width)
        nn.init.eye_(self.W_Q.weight)  # so that L starts as the similarity of two words' states
        self.fusion = LSTM(3 * width, hidden_size, bidirectional=True)
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        c = Sequences(self.dropout(self.preprocess.once_each(context)), context.lengths)
        H_q = self.dropout(self.preprocess(question))
        q = Sequences(H_q, question.lengths)
        read = c  # the fusion LSTM reads the context without its sentinel
        if self.sentinels is not None:
            c, q = c.append(self.sentinels[0]), q.append(self.sentinels[1])

        C = c.states  # (B, P + 1, l)
        Q = torch.tanh(self.W_Q(q.states))  # (B, Q + 1, l)
        L = Q @ C.mT  # (B, Q + 1, P + 1)
        A_Q = masked_softmax(L, c.mask[:, None, :], dim=2)  # each question word, over the context
        A_C = masked_softmax(L, q.mask[:, :, None], dim=1)  # each context word, over the question
        M_Q = A_Q @ C  # (B, Q + 1, l)

        # H = BiLSTM([c_t; m^C_t]), with M^C = [Q; M^Q] A^C given as its two factors.
        weights = A_C.mT[:, : read.states.shape[1]]  # (B, P, Q + 1)
        H = self.fusion(read, attended=(weights, torch.cat([Q, M_Q], 2)))  # (B, P, 2l)
        maps = {"context_to_question": A_C.mT, "question_to_context": A_Q.mT}
        without_sentinels = {name: A[:, : H.shape[1], : H_q.shape[1]] for name, A in maps.items()}
        return Encoding(self.dropout(H), H_q, without_sentinels)

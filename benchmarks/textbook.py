"""The baseline: both models as they are usually written.

Packed `nn.LSTM`s, a Python loop for each direction of the Match-LSTM with its projections inside,
and (see `steps.py`) shuffled batches padded to their longest. Nothing is slowed on purpose.
"""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from qa_lightning.batch import Batch
from qa_lightning.model import Sequences, masked_softmax


def packed(lstm: nn.LSTM, text: Sequences) -> Tensor:
    rows = pack_padded_sequence(text.states, text.lengths.cpu(), True, enforce_sorted=False)
    return pad_packed_sequence(lstm(rows)[0], batch_first=True)[0]


class MatchLayer(nn.Module):
    def __init__(self, l: int) -> None:
        super().__init__()
        self.W_q = nn.Linear(l, l, bias=False)
        self.W_p = nn.Linear(l, l)
        self.W_m = nn.Linear(l, l, bias=False)
        self.w = nn.Linear(l, 1, bias=False)
        self.cell = nn.LSTMCell(2 * l, l)

    def forward(self, H_p: Sequences, H_q: Sequences) -> Tensor:
        steps = range(H_p.states.shape[1])
        return torch.cat([self.read(H_p, H_q, steps), self.read(H_p, H_q, steps[::-1]).flip(1)], 2)

    def read(self, H_p: Sequences, H_q: Sequences, steps: range) -> Tensor:
        h = c = torch.zeros_like(H_p.states[:, 0])
        context_mask, question_mask, states = H_p.mask, H_q.mask, []
        for i in steps:
            h_p, real = H_p.states[:, i], context_mask[:, i, None]
            G = torch.tanh(self.W_q(H_q.states) + (self.W_p(h_p) + self.W_m(h))[:, None])
            alpha = masked_softmax(self.w(G)[:, :, 0], question_mask)
            h, c = self.cell(torch.cat([h_p, (alpha[:, None] @ H_q.states)[:, 0]], 1), (h, c))
            h, c = h * real, c * real
            states.append(h)
        return torch.stack(states, 1)


class Coattention(nn.Module):
    def __init__(self, l: int) -> None:
        super().__init__()
        self.sentinels = nn.Parameter(torch.randn(2, l))
        self.W_Q = nn.Linear(l, l)
        self.fusion = nn.LSTM(3 * l, l, batch_first=True, bidirectional=True)

    def forward(self, context: Sequences, question: Sequences) -> Tensor:
        c, q = context.append(self.sentinels[0]), question.append(self.sentinels[1])
        Q = torch.tanh(self.W_Q(q.states))
        L = c.states @ Q.mT
        M_Q = masked_softmax(L.mT, c.mask[:, None]) @ c.states
        M_C = masked_softmax(L, q.mask[:, None]) @ torch.cat([Q, M_Q], 2)
        return packed(self.fusion, Sequences(torch.cat([c.states, M_C], 2), context.lengths))


class Reader(nn.Module):
    """`encoder` with the boundary Answer Pointer. It returns the loss."""

    def __init__(self, encoder: str, table: Tensor, l: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(table)
        self.preprocess = nn.LSTM(table.shape[1], l, batch_first=True)
        self.encoder = MatchLayer(l) if encoder == "match_lstm" else Coattention(l)
        self.first_dropout = nn.Dropout(0.0 if encoder == "match_lstm" else 0.2)
        self.dropout = nn.Dropout(0.2)
        self.V, self.W_a, self.v = nn.Linear(2 * l, l), nn.Linear(l, l), nn.Linear(l, 1)
        self.cell = nn.LSTMCell(2 * l, l)

    def forward(self, batch: Batch) -> Tensor:
        texts = []
        for words, lengths in (batch.context, batch.question):
            vectors = Sequences(self.embedding(batch.words.rows[words]), lengths)
            texts.append(Sequences(self.first_dropout(packed(self.preprocess, vectors)), lengths))
        H = self.dropout(self.encoder(*texts))
        VH, h = self.V(H), H.new_zeros(len(H), self.cell.hidden_size)
        c, losses = h, []
        for gold in (batch.gold.start, batch.gold.end):
            logits = self.v(torch.tanh(VH + self.W_a(h)[:, None]))[:, :, 0]
            logits = logits.masked_fill(~texts[0].mask, -torch.inf)
            losses.append(nn.functional.cross_entropy(logits, gold))
            h, c = self.cell((logits.softmax(1)[:, None] @ H)[:, 0], (h, c))
        return losses[0] + losses[1]

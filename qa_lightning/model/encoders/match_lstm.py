"""The Match-LSTM encoder of Wang and Jiang (2016)."""

import torch
from torch import Tensor, nn

from qa_lightning.model import LSTM, Dropout, Encoder, Encoding, Sequences, register_encoder
from qa_lightning.model.fast import match
from qa_lightning.model.fast.cuda_graphs import GraphedMatch
from qa_lightning.model.fast.products import linear
from qa_lightning.model.lstm import widen


class MatchLayer(nn.Module):
    """In both directions, with the same parameters:

        e_ij  = w · tanh(W^q h^q_j + W^p h^p_i + b^p + W^m h^m_{i-1})
        a_i   = Σ_j softmax(e_i)_j h^q_j
        h^m_i = LSTM([h^p_i; a_i], h^m_{i-1})

    The paper's scalar b is left out: it would raise every e_ij alike, which a softmax ignores.
    """

    def __init__(
        self, input_size: int, l: int, *, attention_bias: bool = True, cuda_graphs: bool = False
    ) -> None:
        super().__init__()
        self.W_q = nn.Linear(input_size, l, bias=False)
        self.W_p = nn.Linear(input_size, l, bias=attention_bias)
        self.W_m = nn.Linear(l, l, bias=False)
        self.w = nn.Linear(l, 1, bias=False)
        self.cell = nn.LSTMCell(2 * input_size, l)
        self.graphs = GraphedMatch() if cuda_graphs else None
        self._initialise()

    @torch.no_grad()
    def _initialise(self) -> None:
        """Start with attention that favours the question words most like the context word.

        Where tanh is nearly linear, α does not depend on i at all. So the projections start
        large and equal, and b^p puts each unit where w · tanh curves upward: there, two terms
        that agree score higher than two that differ.
        """
        widen(self.cell.weight_ih)
        self.W_p.weight.copy_(nn.init.orthogonal_(self.W_q.weight, gain=3))
        w = nn.init.normal_(self.w.weight, std=3 / self.w.in_features**0.5)[0]
        if self.W_p.bias is not None:
            self.W_p.bias.copy_(-0.7 * w.sign())

    def forward(self, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
        """H, (B, P, 2l), and α, (B, P, 2, Q)."""
        terms = self.terms(H_p, H_q)
        if self.graphs is not None and self.training and terms.context.is_cuda:
            return self.graphs(terms)
        return match.recur(terms)

    def terms(self, H_p: Sequences, H_q: Sequences) -> match.Terms:
        # All that does not depend on h^m is multiplied once, ahead of the recurrence. That
        # includes the gates' share of a_i, since W Σ_j α_j h^q_j = Σ_j α_j W h^q_j.
        cell = self.cell
        from_p, from_a = cell.weight_ih.chunk(2, dim=1)
        b_p = torch.zeros_like(self.w.weight[0]) if self.W_p.bias is None else self.W_p.bias
        return match.Terms(
            context=linear(
                H_p.states,
                torch.cat([from_p, self.W_p.weight]),
                torch.cat([cell.bias_ih + cell.bias_hh, b_p]),
            ),
            keys=self.W_q(H_q.states),
            values=linear(H_q.states, from_a),
            recurrent=torch.cat([cell.weight_hh, self.W_m.weight]),
            w=self.w.weight[0],
            context_lengths=H_p.lengths,
            question_lengths=H_q.lengths,
        )


@register_encoder("match_lstm")
class MatchLSTM(Encoder):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        dropout: float,
        *,
        bidirectional: bool = False,
        attention_bias: bool = True,
        cuda_graphs: bool = False,
    ) -> None:
        super().__init__()
        self.output_size = 2 * hidden_size
        self.preprocess = LSTM(input_size, hidden_size, bidirectional=bidirectional)
        self.question_size = self.preprocess.output_size
        self.match = MatchLayer(
            self.preprocess.output_size,
            hidden_size,
            attention_bias=attention_bias,
            cuda_graphs=cuda_graphs,
        )
        self.dropout = Dropout(dropout)

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H_p = Sequences(self.preprocess.once_each(context), context.lengths)  # (B, P, l)
        H_q = Sequences(self.preprocess(question), question.lengths)  # (B, Q, l)
        H, alpha = self.match(H_p, H_q)
        return Encoding(self.dropout(H), H_q.states, alpha.mean(2))

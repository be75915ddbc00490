"""The Match-LSTM encoder of Wang and Jiang (2016): https://arxiv.org/abs/1608.07905"""

import math

import torch
from torch import Tensor, nn

from qa_lightning.model import LSTM, Dropout, Encoder, Encoding, Sequences, register_encoder
from qa_lightning.model.fast import backends
from qa_lightning.model.fast.terms import reverse
from qa_lightning.model.layers import masked_softmax
from qa_lightning.model.lstm import widen


class MatchLayer(backends.Recurrent):
    """Reads the context in both directions with the same weights, attending over the question.

    `plain` is the paper's equations. A faster back end computes the same, unless you change them:
    then they run as you wrote them.

    `gate` adds R-Net's gate on the LSTM's input.
    """

    attends = True

    def __init__(self, input_size: int, l: int, *, gate: bool = False) -> None:
        super().__init__(input_size, l)
        self.W_q = nn.Linear(input_size, l, bias=False)
        self.W_p = nn.Linear(input_size, l)  # its bias is b^p
        self.W_m = nn.Linear(l, l, bias=False)
        self.w = nn.Linear(l, 1, bias=False)  # the paper's scalar b would cancel in the softmax
        self.cell = nn.LSTMCell(2 * input_size, l)
        self.W_g = nn.Linear(2 * input_size, 2 * input_size) if gate else None
        self._initialise()

    def plain(self, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
        """The states H^m, (B, P, 2l), and each direction's attention α, (B, P, 2, Q)."""
        H_right, alpha_right = self._left_to_right(H_p.states, H_q)
        leftward = self._left_to_right(reverse(*H_p), H_q)
        H_left, alpha_left = (reverse(each, H_p.lengths) for each in leftward)
        return torch.cat([H_right, H_left], 2), torch.stack([alpha_right, alpha_left], 2)

    def _left_to_right(self, H_p: Tensor, H_q: Sequences) -> tuple[Tensor, Tensor]:
        h_m = c = H_p.new_zeros(len(H_p), self.cell.hidden_size)  # (B, l)
        states, attention = [], []
        for h_p in H_p.unbind(1):
            # e_ij = w · tanh(W^q h^q_j + W^p h^p_i + b^p + W^m h^m_{i-1})
            G = torch.tanh(self.W_q(H_q.states) + (self.W_p(h_p) + self.W_m(h_m))[:, None])
            e = self.w(G)[:, :, 0]  # (B, Q)
            alpha = masked_softmax(e, H_q.mask)  # α_ij = softmax_j(e_ij)
            a = (alpha[:, :, None] * H_q.states).sum(1)  # a_i = Σ_j α_ij h^q_j
            x = torch.cat([h_p, a], 1)
            if self.W_g is not None:
                x = torch.sigmoid(self.W_g(x)) * x  # g_i ∘ [h^p_i; a_i]
            h_m, c = self.cell(x, (h_m, c))  # h^m_i = LSTM([h^p_i; a_i], h^m_{i-1})
            states.append(h_m)
            attention.append(alpha)
        return torch.stack(states, 1), torch.stack(attention, 1)

    def forward(self, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
        return backends.run(self, H_p, H_q)

    @torch.no_grad()
    def _initialise(self) -> None:
        """Start with attention that favours the question words most like the context word.

        Where tanh is nearly linear, α does not depend on i at all. So the projections start
        large and equal, and b^p shifts each unit to where w · tanh is convex: there, two terms
        that agree score higher than two that differ.
        """
        widen(self.cell.weight_ih)
        self.W_p.weight.copy_(nn.init.orthogonal_(self.W_q.weight, gain=3))
        w = nn.init.normal_(self.w.weight, std=3 / self.w.in_features**0.5)[0]
        self.W_p.bias.copy_(-0.7 * w.sign())


@register_encoder("match_lstm")
class MatchLSTM(Encoder):
    capturable = True

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        dropout: float,
        *,
        bidirectional: bool = False,
        attention_bias: bool = True,
    ) -> None:
        super().__init__()
        self.output_size = 2 * hidden_size
        self.preprocess = LSTM(input_size, hidden_size, bidirectional=bidirectional)
        self.question_size = self.preprocess.output_size
        self.match = MatchLayer(self.question_size, hidden_size)
        self.dropout = Dropout(dropout)
        if not attention_bias:
            self._remove_attention_bias()

    def forward(self, context: Sequences, question: Sequences) -> Encoding:
        H_p = Sequences(self.preprocess.once_each(context), context.lengths)  # (B, P, l)
        H_q = Sequences(self.preprocess(question), question.lengths)  # (B, Q, l)
        H, alpha = self.match(H_p, H_q)
        maps = {"left_to_right": alpha[:, :, 0], "right_to_left": alpha[:, :, 1]}
        return Encoding(self.dropout(H), H_q.states, maps)

    @torch.no_grad()
    def _remove_attention_bias(self) -> None:
        """Remove b^p, but start from nearly the same function, so that the ablation is fair.

        Unit 0 of the preprocessing LSTM starts constant, and its column of W^p holds b^p's values.
        """
        layer, lstm = self.match, self.preprocess.directions[0]
        W_x, W_h, b_x, b_h = (each.unflatten(0, (4, -1)) for each in lstm.parameters())
        # With its forget gate shut and the other three saturated, the unit's output is tanh(1).
        W_x[:, 0] = W_h[:, 0] = b_h[:, 0] = 0
        b_x[:, 0] = b_x.new_tensor([4, -4, 4, 4])
        layer.W_p.weight[:, 0] = layer.W_p.bias / math.tanh(1)
        layer.W_p.register_parameter("bias", None)
        # No other weight reads the unit at first. The cell would read it in h^p_i and in a_i.
        W_h[:, :, 0] = layer.W_q.weight[:, 0] = layer.cell.weight_ih[:, :: self.question_size] = 0

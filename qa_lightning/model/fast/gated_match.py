"""`MatchLayer.plain` with its gate, with the products that do not depend on h^m out of the loop.

The gate scales a_i before the LSTM's input weights read it. So that product stays in the loop.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast import compiled
from qa_lightning.model.fast.products import linear
from qa_lightning.model.fast.steps import in_reading_order, reverse


class GatedTerms(NamedTuple):
    """d is the width of h^p_i and of h^q_j."""

    steps: Tensor  # (P, B, 2, l + 2d + d) for each direction: W^p h^p_i, its term in g_i, and h^p_i
    keys: Tensor  # (B, 1, Q, l) W^q h^q_j
    values: Tensor  # (B, Q, 2d + d) the term in g_i if all attention were on j, and h^q_j
    recurrent: Tensor  # (l, 4l + l) the weights of h^m_{i-1}, in the LSTM and in the attention
    bias: Tensor  # (4l + l,) the LSTM's, and zeros
    W_x: Tensor  # (2d, 4l) the LSTM's input weights
    w: Tensor  # (l,)


def hoist(layer: Any, H_p: Sequences, H_q: Sequences) -> GatedTerms:
    cell, p, q = layer.cell, H_p.states, H_q.states
    from_p, from_a = layer.W_g.weight.chunk(2, dim=1)
    in_gate = linear(p, from_p, layer.W_g.bias)
    dtype = in_gate.dtype  # autocast would cast the weights again at every step
    context = torch.cat([layer.W_p(p), in_gate, p.to(dtype)], 2)
    return GatedTerms(
        torch.stack([context, reverse(context, H_p.lengths)], 2).transpose(0, 1),
        layer.W_q(q)[:, None],
        torch.cat([linear(q, from_a), q.to(dtype)], 2),
        torch.cat([cell.weight_hh, layer.W_m.weight]).t().to(dtype),
        pad(cell.bias_ih + cell.bias_hh, (0, cell.hidden_size)).to(dtype),
        cell.weight_ih.t().to(dtype),
        layer.w.weight[0].to(dtype),
    )


def recur(layer: Any, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
    """As `match.recur`."""
    return (_in_kernel if compiled.handles(H_p.states) else _in_torch)(layer, H_p, H_q)


def _in_kernel(layer: Any, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
    """A step sums the LSTM's gates, the query, g_i and [h^p_i; a_i], from these terms."""
    cell, p, q = layer.cell, H_p.states, H_q.states
    from_p, from_a = layer.W_g.weight.chunk(2, dim=1)
    in_gate = linear(p, from_p, layer.W_g.bias)
    p, q, bias = (each.to(in_gate.dtype) for each in (p, q, cell.bias_ih + cell.bias_hh))
    context = [bias.expand(*p.shape[:2], -1), layer.W_p(p), in_gate, p, torch.zeros_like(p)]
    values = [linear(q, from_a), torch.zeros_like(q), q]
    return compiled.match(
        torch.cat(context, 2),
        layer.W_q(q),
        torch.cat(values, 2),
        torch.cat([cell.weight_hh, layer.W_m.weight]),
        layer.w.weight[0],
        H_p.lengths,
        H_q.lengths,
        of_gated=cell.weight_ih,
    )


def _in_torch(layer: Any, H_p: Sequences, H_q: Sequences) -> tuple[Tensor, Tensor]:
    """Both directions advance together, as two rows for each example."""
    steps, keys, values, recurrent, bias, W_x, w = hoist(layer, H_p, H_q)
    l, d = len(w), H_p.states.shape[2]
    padding = ~H_q.mask[:, None]  # (B, 1, Q)
    h = c = steps.new_zeros(len(keys), 2, l)
    states, alphas = [], []
    for step in steps.unbind():
        query_of_p, gate_of_p, h_p = step.split([l, 2 * d, d], 2)
        gates_of_h, query_of_h = (h @ recurrent + bias).split([4 * l, l], 2)
        e = (keys + (query_of_p + query_of_h)[:, :, None]).tanh_() @ w  # (B, 2, Q)
        alpha = e.masked_fill(padding, -torch.inf).softmax(2)
        gate_of_a, a = torch.bmm(alpha, values).split([2 * d, d], 2)
        x = (gate_of_p + gate_of_a).sigmoid_() * torch.cat([h_p, a], 2)
        i, f, g, o = (gates_of_h + x @ W_x).chunk(4, 2)
        c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())
        h = o.sigmoid() * c.tanh()
        states.append(h)
        alphas.append(alpha.detach())
    H, alpha = (in_reading_order(torch.stack(each, 1), H_p.lengths) for each in (states, alphas))
    return H.flatten(2), alpha

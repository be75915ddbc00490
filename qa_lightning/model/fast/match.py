"""`MatchLayer.plain`, with every product that does not depend on h^m moved out of the loop."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast import compiled
from qa_lightning.model.fast.products import linear
from qa_lightning.model.fast.steps import in_reading_order, reverse, weight_gradients


class Terms(NamedTuple):
    """Where a width is 5l, it holds the four gates and then the attention's query."""

    context: Tensor  # (B, P, 5l) the terms in h^p_i, with the biases
    keys: Tensor  # (B, Q, l) W^q h^q_j
    values: Tensor  # (B, Q, 4l) the gates' input if all attention were on j
    recurrent: Tensor  # (5l, l) the weights of h^m_{i-1}
    w: Tensor  # (l,)
    context_lengths: Tensor
    question_lengths: Tensor


def hoist(layer: Any, H_p: Sequences, H_q: Sequences) -> Terms:
    """A `MatchLayer`'s terms. The gates' term in a_i is one, as W Σ_j α_j h_j = Σ_j α_j W h_j."""
    cell, W_p, w = layer.cell, layer.W_p, layer.w.weight[0]
    from_p, from_a = cell.weight_ih.chunk(2, dim=1)
    b_p = torch.zeros_like(w) if W_p.bias is None else W_p.bias
    biases = torch.cat([cell.bias_ih + cell.bias_hh, b_p])
    context = linear(H_p.states, torch.cat([from_p, W_p.weight]), biases)
    keys, values = layer.W_q(H_q.states), linear(H_q.states, from_a)
    recurrent = torch.cat([cell.weight_hh, layer.W_m.weight])
    return Terms(context, keys, values, recurrent, w, H_p.lengths, H_q.lengths)


def recur(terms: Terms) -> tuple[Tensor, Tensor]:
    """H, (B, P, 2l), and α, (B, P, 2, Q), which is for display and carries no gradient."""
    return compiled.match(*terms) if compiled.handles(terms.context) else in_torch(*terms)


def in_torch(
    context: Tensor,
    keys: Tensor,
    values: Tensor,
    recurrent: Tensor,
    w: Tensor,
    context_lengths: Tensor,
    question_lengths: Tensor,
) -> tuple[Tensor, Tensor]:
    """Both directions advance together, as two rows for each example."""
    B, _, l = keys.shape
    padding = ~Sequences(keys, question_lengths).mask[:, None]  # (B, 1, Q)
    keys = keys[:, None]  # (B, 1, Q, l)
    inputs = torch.stack([context, reverse(context, context_lengths)], 2)  # (B, P, 2, 5l)
    h = c = context.new_zeros(B, 2, l)
    states: list[Tensor] = []
    alphas: list[Tensor] = []
    history: list[Tensor] = []
    inputs = _GradientsAtTheEnd.apply(inputs, recurrent, values, history)
    recurrent, values = recurrent.detach(), values.detach()
    # With inputs[:, i], autograd would fill a gradient of the full size at every step.
    for x in inputs.unbind(1):
        gates, query = (x + h @ recurrent.T).split([4 * l, l], dim=2)
        e = (keys + query[:, :, None]).tanh_() @ w  # (B, 2, Q)
        alpha = e.masked_fill(padding, -torch.inf).softmax(2)
        i, f, g, o = torch.baddbmm(gates, alpha, values).chunk(4, dim=2)
        c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())
        h = o.sigmoid() * c.tanh()
        states.append(h)
        alphas.append(alpha.detach())

    H, alpha = torch.stack(states, 1), torch.stack(alphas, 1)
    history += [H.detach(), alpha]
    return in_reading_order(H, context_lengths).flatten(2), in_reading_order(alpha, context_lengths)


class _GradientsAtTheEnd(torch.autograd.Function):
    """Passes `inputs` through, and gives `recurrent` and `values` their gradients.

    Their products are added to `inputs` at every step, so they have the same gradient as it.
    One large product at the end then replaces a small one, and a sum, at every step.
    """

    @staticmethod
    def forward(
        ctx: Any, inputs: Tensor, recurrent: Tensor, values: Tensor, history: Any
    ) -> Tensor:
        ctx.history = history  # h^m and α, once the loop has run
        return inputs.view_as(inputs)

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        H, alpha = (each.to(d.dtype) for each in ctx.history)
        previous = pad(H, (0, 0, 0, 0, 1, -1))
        return d, *weight_gradients(d, previous, alpha), None

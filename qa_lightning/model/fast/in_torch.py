"""The torch back end of Match-LSTM: a Python loop over its hoisted terms, on any device."""

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast.terms import MatchTerms, in_reading_order, match_gradients, reverse


def recur(terms: MatchTerms) -> tuple[Tensor, Tensor]:
    """H, (B, P, 2l), and α, (B, P, 2, Q), which is for display and carries no gradient.

    Both directions advance together, as two rows for each example.
    """
    x, keys, values, recurrent, w, lengths, question_lengths, of_gated = terms
    B, _, l = keys.shape
    padding = ~Sequences(keys, question_lengths).mask[:, None]  # (B, 1, Q)
    keys = keys[:, None]  # (B, 1, Q, l)
    inputs = torch.stack([x, reverse(x, lengths)], 2)  # (B, P, 2, 5l + 2G)
    history: list[Tensor] = []
    inputs = _GradientsAtTheEnd.apply(inputs, recurrent, values, of_gated, history)
    # Cast here, as autocast would do it again at every step.
    values, from_h = values.detach(), recurrent.detach().T.to(x.dtype)
    from_gated = None if of_gated is None else of_gated.detach().T.to(x.dtype)
    h = c = x.new_zeros(B, 2, l)
    gated, steps = x.new_empty(B, 2, 0), []
    # With inputs[:, i], autograd would fill a gradient of the full size at every step.
    for step in inputs.unbind(1):
        if from_gated is not None:
            step, joined = step.tensor_split([5 * l], dim=2)
        gates, query = (step + h @ from_h).split([4 * l, l], dim=2)
        e = (keys + query[:, :, None]).tanh_() @ w  # (B, 2, Q)
        alpha = e.masked_fill(padding, -torch.inf).softmax(2)
        if from_gated is None:
            gates = torch.baddbmm(gates, alpha, values)
        else:
            gate, joined = torch.baddbmm(joined, alpha, values).chunk(2, dim=2)
            gated = gate.sigmoid() * joined
            gates = gates + gated @ from_gated
        i, f, g, o = gates.chunk(4, dim=2)
        c = torch.addcmul(f.sigmoid() * c, i.sigmoid(), g.tanh())
        h = o.sigmoid() * c.tanh()
        steps.append((h, alpha.detach(), gated.detach()))

    H, alpha, gated = (torch.stack(each, 1) for each in zip(*steps, strict=True))
    history += [H.detach(), alpha, gated]
    return in_reading_order(H, lengths).flatten(2), in_reading_order(alpha, lengths)


class _GradientsAtTheEnd(torch.autograd.Function):
    """Passes `inputs` through, and gives `recurrent`, `values` and `of_gated` their gradients.

    Their products are added to `inputs` at every step, so they have the same gradient as it.
    One large product at the end then replaces a small one, and a sum, at every step.
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, *others: Any) -> Tensor:
        ctx.history = others[-1]  # h^m, α and the gated input, once the loop has run
        return inputs.view_as(inputs)

    @staticmethod
    def backward(ctx: Any, d: Tensor) -> tuple[Tensor | None, ...]:
        H, alpha, gated = (each.to(d.dtype) for each in ctx.history)
        found = match_gradients(d, pad(H, (0, 0, 0, 0, 1, -1)), alpha, gated)
        return d, found["recurrent"], found["values"], found.get("of_gated"), None

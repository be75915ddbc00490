"""What every fast back end reads: a layer's products that do not depend on its state, hoisted out
of the loop over tokens. The weights' gradients are hoisted out of the backward loop likewise.

    l  the hidden size        D  the number of directions
    G  the width of the input that R-Net's gate scales, [h^p_i; a_i], or 0 without the gate
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from qa_lightning.model.contracts import Sequences
from qa_lightning.model.fast.products import linear, product

# The terms of both kinds of layer, in the order that the kernels take them.
INPUTS = (
    *("lengths", "question_lengths", "x", "recurrent", "initial"),
    *("keys", "values", "w", "of_gated"),
)


class LSTMTerms(NamedTuple):
    x: Tensor  # (B, T, D·4l) the input's term in every gate, with the biases
    recurrent: Tensor  # (D, 4l, l)
    initial: Tensor | None  # (B, D, l)
    lengths: Tensor


class MatchTerms(NamedTuple):
    """A step sums the LSTM's four gates (4l), the attention's query (l), and then R-Net's gate and
    its input (2G). Attention adds to the LSTM's gates, or with R-Net's gate to those 2G.
    """

    x: Tensor  # (B, P, 5l + 2G) the terms in h^p_i, with the biases
    keys: Tensor  # (B, Q, l) W^q h^q_j
    values: Tensor  # (B, Q, 4l or 2G) what attention would add if all of it were on j
    recurrent: Tensor  # (5l, l) the weights of h^m_{i-1}
    w: Tensor  # (l,)
    lengths: Tensor
    question_lengths: Tensor
    of_gated: Tensor | None = None  # (4l, G) the LSTM's weights of the gated input


def of_lstm(
    layer: Any, text: Sequences, initial: Tensor | None, attended: tuple[Tensor, Tensor] | None
) -> LSTMTerms:
    def each(name: str) -> list[Tensor]:
        return [lstm.get_parameter(name) for lstm in layer.directions]

    W = torch.cat(each("weight_ih_l0"))
    # Summed before they are joined: otherwise the two get one gradient in shared memory, which
    # clipping then scales twice.
    b = torch.cat(list(map(torch.add, each("bias_ih_l0"), each("bias_hh_l0"))))
    if attended is None:
        x = linear(text.states, W, b)
    else:  # there are ten times fewer values than tokens, so W is applied before they are mixed
        weights, values = attended
        from_x, from_values = W.split([text.states.shape[2], values.shape[2]], dim=1)
        x = linear(text.states, from_x, b)
        x.baddbmm_(weights.to(x.dtype), linear(values, from_values))
    return LSTMTerms(x, torch.stack(each("weight_hh_l0")), initial, text.lengths)


def of_match(layer: Any, H_p: Sequences, H_q: Sequences) -> MatchTerms:
    """A product with a_i leaves the loop too, as W Σ_j α_j h_j = Σ_j α_j W h_j.

    R-Net's gate scales a_i before the LSTM reads it, so that one product stays in the loop.
    """
    cell, W_p, w, p, q = layer.cell, layer.W_p, layer.w.weight[0], H_p.states, H_q.states
    if layer.W_g is None:
        from_p, from_a = cell.weight_ih.chunk(2, dim=1)
        b_p = torch.zeros_like(w) if W_p.bias is None else W_p.bias
        biases = torch.cat([cell.bias_ih + cell.bias_hh, b_p])
        x = linear(p, torch.cat([from_p, W_p.weight]), biases)
        keys, values, of_gated = layer.W_q(q), linear(q, from_a), None
    else:
        from_p, from_a = layer.W_g.weight.chunk(2, dim=1)
        in_gate = linear(p, from_p, layer.W_g.bias)
        p, q, bias = (each.to(in_gate.dtype) for each in (p, q, cell.bias_ih + cell.bias_hh))
        x = torch.cat([bias.expand(*p.shape[:2], -1), W_p(p), in_gate, p, torch.zeros_like(p)], 2)
        values = torch.cat([linear(q, from_a), torch.zeros_like(q), q], 2)
        keys, of_gated = layer.W_q(q), cell.weight_ih
    recurrent = torch.cat([cell.weight_hh, layer.W_m.weight])
    return MatchTerms(x, keys, values, recurrent, w, H_p.lengths, H_q.lengths, of_gated)


def lstm_gradients(d_sums: Tensor, previous: Tensor) -> dict[str, Tensor]:
    """By the terms' names, from the gradient of each step's sums and the h that it started from.

    Both are (B, T, D, width).
    """
    each = zip(d_sums.flatten(0, 1).unbind(1), previous.flatten(0, 1).unbind(1), strict=True)
    return {"x": d_sums.flatten(2), "recurrent": torch.stack([product(d.T, h) for d, h in each])}


def match_gradients(
    d_sums: Tensor, previous: Tensor, alpha: Tensor, gated: Tensor
) -> dict[str, Tensor]:
    """Of the terms that a step multiplies by: h^m_{i-1}, α_i, and the gated input of width G."""
    l, d_rows = previous.shape[3], d_sums.flatten(0, 2)
    by_token = alpha.to(d_sums.dtype).flatten(1, 2).mT
    found = {"recurrent": product(d_rows[:, : 5 * l].T, previous.flatten(0, 2))}
    if not gated.shape[3]:
        return found | {"values": (by_token @ d_sums.flatten(1, 2))[:, :, : 4 * l]}
    return found | {
        "values": by_token @ d_sums.flatten(1, 2)[:, :, 5 * l :],
        "of_gated": product(d_rows[:, : 4 * l].T, gated.flatten(0, 2)),
    }


def reverse(x: Tensor, lengths: Tensor) -> Tensor:
    """Reverse each row of (B, T, width) within its own length. Padding stays where it is."""
    B, T, width = x.shape
    t = torch.arange(T, device=x.device)
    source = torch.where(t < lengths[:, None], lengths[:, None] - 1 - t, t)
    source = source + T * torch.arange(B, device=x.device)[:, None]
    return x.reshape(B * T, width).index_select(0, source.flatten()).view(B, T, width)


def in_reading_order(steps: Tensor, lengths: Tensor) -> Tensor:
    """(B, P, 2, width), whose second direction ran over reversed rows, with that undone."""
    rightward, leftward = steps.unbind(2)
    return torch.stack([rightward, reverse(leftward, lengths)], 2)

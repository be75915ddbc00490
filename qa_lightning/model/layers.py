"""Small pieces that several models share: masked softmaxes, dropout, highways and attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from qa_lightning.model.fast import narrow_heads
from qa_lightning.model.fast.products import Linear
from qa_lightning.scoring.steps import IMPOSSIBLE


def masked_softmax(scores: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    """A softmax over the positions where `mask`, broadcast to `scores`, is true."""
    return scores.masked_fill(~mask, torch.finfo(scores.dtype).min).softmax(dim)


def masked_log_softmax(scores: Tensor, mask: Tensor) -> Tensor:
    """Over the last dimension, in at least float32."""
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    return scores.masked_fill(~mask, IMPOSSIBLE).log_softmax(-1)


class Dropout(nn.Dropout):
    """Cuts each 64 random bits into four draws. torch's own makes one draw for each element,
    which is a tenth of a training step on a CPU.
    """

    variational = False  # one mask for all of a text's tokens

    def forward(self, x: Tensor) -> Tensor:
        if self.variational and self.training and x.dim() == 3:
            return x * super().forward(torch.ones_like(x[:, :1]))
        if not (self.training and self.p and x.is_cpu):
            return super().forward(x)
        bits = torch.empty((x.numel() + 3) // 4, dtype=torch.int64).random_(-(2**63), None)
        draws = bits.view(torch.int16)[: x.numel()].view(x.shape)
        kept = draws >= int(self.p * 2**16) - 2**15
        return x * kept.view(torch.uint8).to(x.dtype).mul_(1 / (1 - self.p))


class Highway(nn.Module):
    """y = t ∘ relu(W_H x + b_H) + (1 − t) ∘ x, with the gate t = sigmoid(W_T x + b_T).

    After Srivastava, Greff and Schmidhuber (2015).
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        self.W_H, self.W_T = Linear(width, width), Linear(width, width)
        nn.init.constant_(self.W_T.bias, -2)  # so that it starts by passing most of x on

    def forward(self, x: Tensor) -> Tensor:
        return x + self.W_T(x).sigmoid() * (self.W_H(x).relu() - x)


class Similarity(nn.Module):
    """S_ij = w · [c_i; q_j; c_i ∘ q_j], without building that concatenation.

    It starts as the dot product times `scale`, so attention favours similar words at once.
    """

    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.w = nn.Parameter(torch.cat([torch.zeros(2 * width), torch.full((width,), scale)]))

    def forward(self, C: Tensor, Q: Tensor) -> Tensor:
        """(B, P, Q), from (B, P, width) and (B, Q, width)."""
        w_c, w_q, w_cq = self.w.view(3, -1).unbind()
        return C @ (w_c + w_cq * Q).mT + (Q @ w_q)[:, None]


def self_attention(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor) -> Tensor:
    """Scaled dot-product attention over the positions where `mask`, (B, T), is true.

    The other arguments and the result are (B, heads, T, width). The T × T weights are never held
    at once.
    """
    if queries.is_cpu and torch.is_autocast_enabled("cpu"):
        with torch.autocast("cpu", enabled=False):  # a CPU is slow at its gradient in bfloat16
            return self_attention(queries.float(), keys.float(), values.float(), mask)
    if narrow_heads.handles(queries, keys, values, mask):
        return narrow_heads.attend(queries, keys, values, mask)
    return scaled_dot_product_attention(queries, keys, values, mask[:, None, None])
